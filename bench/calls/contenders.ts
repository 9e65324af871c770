import { programPath } from '../../test/support/opa.js';
import { installedVersion, installPeers } from '../peers/install.js';
import { findPostgres } from '../peers/postgres.js';
import { findRedis } from '../peers/redis.js';
import type { ServerProgram } from '../peers/server-program.js';
import type { Contender, Store } from './contender.js';

const orders = (store: Store) =>
  ({
    unit: 'orders',
    inFlight: [64, 256, 1024, 4096],
    needsJetStream: store === 'jetstream',
    start: async (surroundings) => (await import('./orders.js')).start(surroundings, store),
  }) satisfies Partial<Contender>;

const events = (store: Store) =>
  ({
    unit: 'events',
    measures: ['rate'],
    inFlight: [2500, 10_000, 20_000],
    needsJetStream: store === 'jetstream',
    start: async (surroundings) => (await import('./plain-events.js')).start(surroundings, store),
  }) satisfies Partial<Contender>;

/** The peers are JavaScript, and named only at run time, so that the types check without their packages. */
const peer = (name: string, packageName: string, findServer: () => Promise<ServerProgram>) =>
  ({
    name,
    unit: 'orders',
    isPeer: true,
    async prepare() {
      installPeers();
      const { path, version } = await findServer();
      return { program: path, versions: `${packageName} ${installedVersion(packageName)} on ${version}` };
    },
    start: async (surroundings) => (await import(`../peers/${name}.js`)).start(surroundings),
  }) satisfies Partial<Contender>;

/** In the order in which they take turns, which puts those that are compared close together. */
export const CALL_CONTENDERS: Contender[] = [
  {
    ...events('embedded'),
    name: 'events-embedded',
    description: 'plain events through system.send, on the embedded store',
  },
  {
    ...orders('embedded'),
    name: 'orders-embedded',
    description: 'orders on the embedded store, with a function as the policy',
    measures: ['rate', 'quiet', 'loaded'],
  },
  {
    ...peer('bullmq', 'bullmq', findRedis),
    description: 'orders as BullMQ jobs that save their data after each step, on Redis with appendfsync always',
    measures: ['rate'],
    inFlight: [64, 256, 1024, 4096],
  },
  {
    ...orders('embedded'),
    name: 'orders-rego',
    description: 'as orders-embedded, with the same policy as compiled Rego',
    measures: ['rate'],
    prepare: async () => ({ program: await programPath('opa') }),
  },
  {
    ...peer('dbos', '@dbos-inc/dbos-sdk', findPostgres),
    description: 'orders as DBOS workflows of three steps, on Postgres',
    measures: ['rate', 'quiet'],
    inFlight: [4, 16, 64, 256],
  },
  {
    ...orders('jetstream'),
    name: 'orders-jetstream',
    description: 'as orders-embedded, on JetStream',
    measures: ['rate', 'quiet', 'loaded'],
  },
  {
    ...events('jetstream'),
    name: 'events-jetstream',
    description: 'as events-embedded, on JetStream',
  },
];

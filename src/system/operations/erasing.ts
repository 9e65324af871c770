import { checkKey } from '../../agent/keys.js';
import type { Backend } from '../node/backend.js';
import { ACTING, ACTOR } from './arguments.js';
import type { Table } from './operation.js';
import { partitionFor } from './routing.js';

async function purge(backend: Backend, agent: string, key: string, caller: string | undefined): Promise<void> {
  const { sender, input, program } = backend;
  checkKey(agent, key);
  const isKnown = program.releases.all.some(({ agents }) => agents.some(({ name }) => name === agent));
  // An agent that no release has any more may still have actors.
  if (!isKnown && !(await hasActors(backend, agent))) sender.checkActor(agent, key);
  const home = partitionFor(backend, key);
  const others = program.partitions.filter((partition) => partition !== home);
  // All are sent at once, so that the purge comes before any event that is sent after the call.
  await Promise.all([
    ...others.map((partition) => input.run(partition, { op: 'purge', agent, key })),
    input.run(home, { op: 'purge', agent, key, caller }),
  ]);
  await Promise.all(program.partitions.map((partition) => input.run(partition, { op: 'awaitPurges' })));
}

async function hasActors({ input, program }: Backend, agent: string): Promise<boolean> {
  const counts = await Promise.all(program.partitions.map((one) => input.run(one, { op: 'countActors', agent })));
  return counts.flat().length > 0;
}

/** The operations that erase an actor: its records, and then their bytes. */
export const ERASING_OPERATIONS: Table<'purge' | 'compact'> = {
  purge: {
    params: ACTOR,
    options: ACTING,
    effect: 'changes',
    waits: true,
    right: 'operate',
    http: 'POST /api/purge',
    run: (backend, agent, key, { caller } = {}) => purge(backend, agent, key, caller),
  },
  compact: {
    effect: 'changes',
    waits: true,
    right: 'operate',
    http: 'POST /api/compact',
    async run({ input, program }) {
      await Promise.all(program.partitions.map((partition) => input.run(partition, { op: 'compact' })));
      await input.dropAllStaleCaches?.();
    },
  },
};

import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { NatsConnection } from '@nats-io/transport-node';
import { CallboardError, messageOf } from '../../base/errors.js';
import { loadDependency } from '../../base/lazy.js';
import type { Logger } from '../../base/log.js';
import { Names } from '../../cluster/names.js';
import { connectToNats } from '../../nats/connection.js';
import type { NatsLink } from '../../nats/link.js';
import { withoutVerifying } from '../../shard/host/credentials.js';
import { Assembly } from '../../system/assembly.js';
import { clusterSetup } from '../../system/cluster-setup.js';
import { localSetup } from '../../system/local-setup.js';
import type { System } from '../../system/operations/system.js';
import { type ResolvedOptions, resolveOptions, type SystemOptions } from '../../system/options.js';
import { loadRuntime, type Runtime } from '../../system/runtime.js';
import type { Setup } from '../../system/start-node.js';
import { startNode } from '../../system/start-node.js';
import { startThreads } from '../../system/start-threads.js';
import { warn } from '../output.js';
import { coreEntrance, type Entrance, embeddedEntrance, jetStreamEntrance } from './entrance.js';
import { type FailureGroup, tallyFailures } from './failures.js';
import { ScratchBroker } from './scratch-broker.js';
import { unattended } from './unattended.js';

export type StoreKind = 'embedded' | 'memory' | 'jetstream' | 'core';

export interface Scratch {
  system: System;
  entrance: Entrance;
  store: StoreKind;
  workers: number;
  failures(): FailureGroup[];
  /** Ends it at once, and removes all that it made. */
  close(): Promise<void>;
}

export type ScratchOptions = Omit<SystemOptions, 'name' | 'dataDir' | 'shadow' | 'services' | 'logger'> & {
  agents: string;
  logger: Logger;
  /** Where the embedded store's folder is made. */
  scratchDir?: string | undefined;
};

/** A real system that runs no tool, under a name and in a store that nothing else has. */
export async function openScratch({ scratchDir = tmpdir(), ...given }: ScratchOptions): Promise<Scratch> {
  const options = resolveOptions({ ...given, name: `bench-${randomBytes(8).toString('hex')}`, shadow: true });
  const { durable } = options;
  const assembly = new Assembly(given.logger);
  const { closers } = assembly;

  return assembly.orClose(async () => {
    if (durable) {
      const folder = await scratchFolder(scratchDir);
      options.dataDir = folder;
      closers.push(() => rm(folder, { recursive: true, force: true }));
    }
    const runtime = await loadRuntime(options, startThreads(options, given.agents, assembly.logger), assembly);
    // A load test gives recorded events new ids, which no signature would bear out.
    const trusting: Runtime['trusting'] = (launch) => withoutVerifying(launch, runtime.agents, runtime.gate.agentId);
    const link = options.nats === undefined ? undefined : await assembly.link(options.nats);
    const setup = link
      ? await siteOnNats(options, assembly, runtime, link)
      : await localSetup(options, runtime, assembly);
    const { node, system: attended } = await startNode(options, assembly, { ...runtime, trusting }, setup);
    const system = unattended(node, attended);
    const { sender } = node;
    const common = {
      system,
      workers: node.shards.length,
      failures: tallyFailures(node),
      close: () => assembly.close(),
    };
    if (!link) return { ...common, store: durable ? 'embedded' : 'memory', entrance: embeddedEntrance(sender) };
    if (durable) return { ...common, store: 'jetstream', entrance: jetStreamEntrance(system, sender) };
    const producer = await connectToNats(options.nats!);
    closers.push(() => producer.close());
    return { ...common, store: 'core', entrance: await coreEntrance(system, node, link, producer) };
  });
}

/** The server may also have a real system that runs the same agents, so this one takes none of their subjects. */
async function siteOnNats(
  options: ResolvedOptions,
  assembly: Assembly,
  runtime: Runtime,
  link: NatsLink,
): Promise<Setup> {
  const broker: Setup['broker'] = (program) => new ScratchBroker(link, program);
  if (!options.durable) return { ...(await localSetup(options, runtime, assembly)), broker };
  assembly.closers.push(() => removeStreams(options));
  return { ...(await clusterSetup(options, runtime, link, assembly, { capturesSubjects: false })), broker };
}

function scratchFolder(parent: string): Promise<string> {
  return mkdtemp(join(parent, 'callboard-scratch-')).catch((cause) => {
    const problem = `cannot make a scratch store in ${parent}: ${messageOf(cause)}`;
    throw new CallboardError('STORE_FAILED', `${problem}. Give --scratch-dir a folder that exists.`, { cause });
  });
}

/** On a connection of its own, since the node closes its own as it ends. */
async function removeStreams({ nats, name, jetstream: { domain } = {} }: ResolvedOptions): Promise<void> {
  const { jetstreamManager } = loadDependency<typeof import('@nats-io/jetstream')>('@nats-io/jetstream');
  const prefix = new Names(name).stream('');
  let connection: NatsConnection | undefined;
  try {
    connection = await connectToNats(nats!);
    const { streams } = await jetstreamManager(connection, { ...(domain && { domain }) });
    const own: string[] = [];
    for await (const stream of streams.names()) if (stream.startsWith(prefix)) own.push(stream);
    await Promise.all(own.map((stream) => streams.delete(stream)));
  } catch (error) {
    if ((error as Error).name === 'JetStreamNotEnabled') return;
    warn(`Could not remove the streams whose names begin with ${prefix}: ${messageOf(error)}`);
  } finally {
    await connection?.close();
  }
}

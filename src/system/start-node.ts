import { realClock } from '../base/clock.js';
import type { NatsLink } from '../nats/link.js';
import type { CrashMarkers } from '../shard/host/crash-markers.js';
import { piscinaShards } from '../shard/host/piscina-shard.js';
import type { Assembly } from './assembly.js';
import { deliverUnread } from './carried-input.js';
import { AskServer } from './node/ask-server.js';
import { Node, type NodeDeps } from './node/node.js';
import type { System } from './operations/system.js';
import { type ResolvedOptions, shardSettings } from './options.js';
import type { Runtime } from './runtime.js';

/** What differs between the modes: a node's input and store, and what follows from them. */
export interface Setup extends Pick<NodeDeps, 'input' | 'store' | 'broker' | 'blame' | 'releases'> {
  partitions: number;
  markers?: CrashMarkers | undefined;
  /** Partition 0's outputs up to this number were imported from a backup, and go ahead of all others. */
  carried?: number | undefined;
  /** The blocks of unread input that an import left, if any. */
  unread?: AsyncIterable<string> | undefined;
  /** The connection on which the node takes asks. */
  link?: NatsLink | undefined;
  /** Lets other processes on this machine reach the system. */
  serve?(system: System): void;
}

/** The one place where a node on worker threads is wired. Resolves when it is ready for events. */
export async function startNode(
  options: ResolvedOptions,
  assembly: Assembly,
  { agents, pools, gate, trusting }: Runtime,
  { input, store, broker, blame, releases, partitions, markers, carried, unread, link, serve }: Setup,
): Promise<{ node: Node; system: System }> {
  const { logger, closers } = assembly;
  const node = new Node({
    name: options.name,
    agents,
    settings: shardSettings({ ...options, shardHeapMb: pools.heap.mb }, partitions, gate.telemetry),
    shards: Math.min(options.workers, partitions),
    launch: trusting(piscinaShards(pools, agents, markers)),
    input,
    store,
    broker,
    blame,
    releases,
    gate,
    compactAfterMs: options.compactAfterMs,
    clock: realClock,
    logger,
  });
  closers.push(() => node.destroy());
  await node.open(unread && (() => deliverUnread(node, unread)));
  const system = assembly.systemOf(node);
  serve?.(system);
  closers.push(gate.telemetry.observe(() => node.stats()));
  if (link) {
    const asks = new AskServer(node, link);
    node.onStop = () => asks.drain();
    closers.push(() => asks.close());
    await link.catchUp();
  }
  await pools.close();
  node.start();
  // Input from a backup is older than anything that the program or an actor is about to send, so it goes first.
  if (carried || unread) await node.relay.putFirst(0, carried ?? 0);
  return { node, system };
}

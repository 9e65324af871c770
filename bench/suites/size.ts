import { setTimeout as sleep } from 'node:timers/promises';
import { startNatsServer } from '../../test/support/nats-server.js';
import { type Defer, scratchFolder, withCleanUp } from '../clean-up.js';
import type { Place } from '../contenders/callboard.js';
import type { Weight } from '../heap.js';
import type { Options } from '../options.js';
import { atLeast, atMost, fine, type Section, whole } from '../output/section.js';
import { nowMs } from '../pace.js';
import { type Child, startChild } from '../processes/child.js';
import type { LargeMethods } from '../processes/large.js';
import { type Spread, spreadOf } from '../statistics.js';

const STORES = { embedded: 'embedded store', jetstream: 'JetStream' } as const;
const SHARD_HEAP_MB = 256;
const MAX_HEAP_GROWTH = 1.1;
const MAX_RESTART_SECONDS = 2;
const BACKLOG_EVENTS = 100_000;
/** The shards work off a part of the flood while it is sent and the reads are made. */
const FLOOD_EVENTS = 150_000;
const COMPUTE_MS = 0.5;
const STALE_READS = 50;
const MAX_STALE_READ_MS = 50;
const POLL_MS = 20;

type Store = keyof typeof STORES;
type Process = Child<LargeMethods>;

interface Step {
  actors: number;
  eventsPerSecond: number;
  host: Weight;
  /** The heaviest. */
  shard: Weight;
}

interface Takeover {
  partitions: number;
  seconds: number;
  /** The longest that a partition which stayed where it was took to answer meanwhile. */
  othersLongestMs: number;
}

interface StoreAtSize {
  store: Store;
  tenth: Step;
  whole: Step;
  restartSeconds: number;
  staleRead: { backlog: number; ms: Spread };
  takeovers?: { join: Takeover; kill: Takeover };
}

export type Size = StoreAtSize[];

export async function measureSize(options: Options): Promise<Size> {
  const size: Size = [];
  for (const store of Object.keys(STORES) as Store[])
    size.push(await withCleanUp((defer) => measureStore(store, options, defer)));
  return size;
}

async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = nowMs();
  await work();
  return (nowMs() - startMs) / 1000;
}

async function measureStore(store: Store, { size: actors, nodeFlags = [] }: Options, defer: Defer) {
  const say = (what: string) => console.error(`${STORES[store]}, ${whole(actors)} actors: ${what}`);
  const server = store === 'jetstream' ? await startNatsServer({ jetstream: true }) : undefined;
  defer(async () => server?.stop());
  const newPlace = async (): Promise<Place> => ({ natsUrl: server?.url, dataDir: await scratchFolder(defer) });
  async function spawn(): Promise<Process> {
    const module = new URL('../processes/large.ts', import.meta.url);
    const child = startChild<LargeMethods>(store, module, { nodeFlags: ['--expose-gc', ...nodeFlags] });
    defer(() => child.end());
    await child.call('loaded');
    return child;
  }
  // The default, but for a small run, which would otherwise spend most of its time waiting to weigh.
  const passivateAfterMs = Math.min(30_000, Math.max(actors / 100, 500));
  async function start(node: Process, place: Place): Promise<void> {
    await node.call('start', place, { home: store, agents: 'large', shardHeapMb: SHARD_HEAP_MB, passivateAfterMs });
    await node.call('ping');
  }

  say('filling');
  const place = await newPlace();
  const first = await spawn();
  await start(first, place);
  const tenth = await fill(first, 0, Math.floor(actors / 10));
  const all = await fill(first, tenth.actors, actors);
  await first.end();

  say('restarting');
  const node = await spawn();
  const restartSeconds = await secondsOf(() => start(node, place));
  await node.call('check', actors);

  say('reading behind a backlog');
  const client = server ? await spawn() : node;
  if (server) await client.call('connect', server.url);
  const staleRead = await readBehindBacklog(node, client, actors);
  const measured: StoreAtSize = { store, tenth, whole: all, restartSeconds, staleRead };
  if (!server) return measured;

  say('taking over with no cache');
  const [other, otherPlace] = [await spawn(), await newPlace()];
  const half = (await node.call('partitions')).length / 2;
  const join = await takeOver(client, other, [], half, () => start(other, otherPlace));
  const kill = await takeOver(client, other, await other.call('partitions'), half, () => node.kill());
  await client.call('check', actors);
  return { ...measured, takeovers: { join, kill } };
}

async function fill(node: Process, from: number, actors: number): Promise<Step> {
  const seconds = await secondsOf(() => node.call('fill', from, actors));
  const { host, shards } = await node.call('weigh');
  const shard = shards.reduce((heaviest, one) => (one.heapBytes > heaviest.heapBytes ? one : heaviest));
  return { actors, eventsPerSecond: (actors - from) / seconds, host, shard };
}

async function readBehindBacklog(node: Process, client: Process, actors: number) {
  const before = await node.call('processed');
  // On the embedded store a send resolves only after its turn, and the backlog is of the sends that wait.
  await client.call('flood', FLOOD_EVENTS, COMPUTE_MS, client !== node);
  const ms = spreadOf(await client.call('inspectStale', STALE_READS, actors));
  const backlog = before + FLOOD_EVENTS - (await node.call('processed'));
  await node.call('endComputing');
  await client.call('idle');
  return { backlog, ms };
}

/** From `cause` until the node, which had these partitions, has that many more and all of them answer. */
async function takeOver(client: Process, node: Process, had: number[], more: number, cause: () => Promise<unknown>) {
  const probe = client.call('probe');
  let moved: number[] = [];
  const seconds = await secondsOf(async () => {
    await cause();
    for (; moved.length < more; await sleep(POLL_MS))
      moved = (await node.call('partitions')).filter((partition) => !had.includes(partition));
    await client.call('ping');
  });
  await client.call('endProbe');
  const others = (await probe).filter((_, partition) => !moved.includes(partition));
  return { partitions: moved.length, seconds, othersLongestMs: Math.max(...others) };
}

const mib = (bytes: number): string => fine(bytes / 2 ** 20);

export function sizeSections(size: Size): Section[] {
  const heap: Section = {
    title: 'Memory at size',
    headings: [
      '',
      'actors',
      'new actors/s',
      'shard heap MiB',
      'host heap MiB',
      'shard buffers MiB',
      'host buffers MiB',
    ],
    rows: size.flatMap((one) =>
      [one.tenth, one.whole].map(({ actors, eventsPerSecond, shard, host }) => [
        STORES[one.store],
        whole(actors),
        whole(eventsPerSecond),
        ...[shard.heapBytes, host.heapBytes, shard.bufferBytes, host.bufferBytes].map(mib),
      ]),
    ),
    notes: [`Each actor has a timer. \`shardHeapMb\` is ${SHARD_HEAP_MB}. A shard's buffers hold its duplicate marks.`],
    targets: size.flatMap((one) =>
      (['shard', 'host'] as const).map((thread) => {
        const what = `${STORES[one.store]}: ${thread} heap to that at a tenth of the size`;
        return atMost(MAX_HEAP_GROWTH, what, one.whole[thread].heapBytes / one.tenth[thread].heapBytes);
      }),
    ),
  };
  const takeoverRow = (what: string, { partitions, seconds, othersLongestMs }: Takeover) => [
    `JetStream: takeover of ${partitions} partitions with no cache, ${what}`,
    fine(seconds),
    whole(othersLongestMs),
  ];
  const starts: Section = {
    title: 'Starts at size',
    headings: ['', 'seconds', 'slowest answer of the other partitions, ms'],
    rows: size.flatMap(({ store, restartSeconds, takeovers }) => [
      [`${STORES[store]}: restart`, fine(restartSeconds), ''],
      ...(takeovers
        ? [takeoverRow('by a new node', takeovers.join), takeoverRow('after kill -9', takeovers.kill)]
        : []),
    ]),
    notes: ['Until every partition has answered an ask. The time after a kill includes the lease.'],
    targets: size.map(({ store, restartSeconds }) =>
      atMost(MAX_RESTART_SECONDS, `${STORES[store]}: restart`, restartSeconds, ' s'),
    ),
  };
  const reads: Section = {
    title: 'A stale read behind a backlog',
    headings: ['', 'events waiting', 'median ms', 'slowest ms'],
    rows: size.map(({ store, staleRead: { backlog, ms } }) => [
      STORES[store],
      whole(backlog),
      fine(ms.median),
      fine(ms.max),
    ]),
    notes: ['The events are those that still waited after the last read.'],
    targets: size.flatMap(({ store, staleRead: { backlog, ms } }) => [
      atMost(MAX_STALE_READ_MS, `${STORES[store]}: slowest stale read`, ms.max, ' ms'),
      atLeast(1, `${STORES[store]}: its backlog to ${whole(BACKLOG_EVENTS)} events`, backlog / BACKLOG_EVENTS),
    ]),
  };
  return [heap, starts, reads];
}

import { startNatsServer } from '../test/support/nats-server.js';
import { type Defer, scratchFolder } from './clean-up.js';
import type { Contender } from './contenders/contender.js';
import { cpuMicrosecondsOf } from './cpu-time.js';
import { checkEndState, expectedEndState } from './end-state.js';
import { intendedAtMs, nowMs } from './pace.js';
import { startChild } from './processes/child.js';
import type { HostMethods } from './processes/host.js';
import { fillStream, type Producer } from './producer.js';
import { roomForWaiting } from './servers.js';
import { RESTING_NODE_FLAGS } from './turns.js';
import { type Batch, probeCount } from './workload.js';

/** How far the producer may run ahead: too little for the server to drop a slow consumer, too much to run dry. */
const WINDOW_EVENTS = 100_000;
const REFILL_EVENTS = 20_000;

export interface Round {
  eventsPerSecond: number;
  cpuMicrosecondsPerEvent: number;
  serverCpuMicrosecondsPerEvent: number;
}

/** One contender, ready to be measured, with a server of its own. */
export interface Rig {
  /** Sends the next events as fast as the contender takes them. */
  flood(count: number, probed?: boolean): Promise<Round>;
  /** Sends them at the fixed rate, and resolves to each probe's latency in milliseconds. */
  trickle(count: number): Promise<number[]>;
  peakResidentMib(): Promise<number>;
  /** Rejects unless the actors are as the model's are after the same events. */
  check(): Promise<void>;
}

export interface RigOptions {
  /** Rigs take turns, so they can share one. */
  producer: Producer;
  nodeFlags?: string[];
  actors?: number;
  /** For `peakResidentMib`. The sampling goes on during the others' turns, so it is off unless it is needed. */
  watchesResident?: boolean;
}

export async function startRig(contender: Contender, options: RigOptions, defer: Defer): Promise<Rig> {
  const { name, wire, stream, model } = contender;
  const { actors, watchesResident } = options;
  const nodeFlags = [...RESTING_NODE_FLAGS, ...(options.nodeFlags ?? [])];
  const env = contender.prepare?.();
  const config = stream === 'live' ? await roomForWaiting(2 * WINDOW_EVENTS) : undefined;
  const server = await startNatsServer({ jetstream: stream !== undefined, config });
  defer(() => server.stop());
  const dataDir = await scratchFolder(defer);
  const producer = wire && options.producer;
  const host = startChild<HostMethods>(name, new URL('./processes/host.ts', import.meta.url), { nodeFlags, env });
  defer(() => host.end());
  if (watchesResident) await host.call('watchResident');
  const { runsMachine } = await host.call('start', name, server.url, dataDir);
  const batches: Batch[] = [];
  // One that works off backlogs reads only during its rounds, and so does nothing during the others'.
  const pausesBetweenRounds = stream === 'backlog';
  if (pausesBetweenRounds) await host.call('pause');

  async function nextBatch(count: number, probed: boolean): Promise<Batch> {
    const batch = { first: batches.reduce((sent, { count }) => sent + count, 0), count, probed, actors };
    batches.push(batch);
    await producer?.call('prepare', batch, server.port, wire!);
    return batch;
  }

  /** Resolves to how many of the events were taken in while the contender started, which are not counted. */
  async function layBacklog({ first, count }: Batch): Promise<number> {
    await fillStream(producer!, server, count);
    return (await host.call('resume')) - first;
  }

  async function feed(batch: Batch): Promise<void> {
    if (!producer) return host.call('sendAll', batch);
    const { first, count } = batch;
    for (let done = 0; ; done = (await host.call('reach', first + done + REFILL_EVENTS)) - first) {
      await producer.call('sendUpTo', Math.min(count, done + WINDOW_EVENTS));
      if (done + WINDOW_EVENTS >= count) return;
    }
  }

  const takeProbes = (batch: Batch) => host.call('takeProbes', runsMachine ? probeCount(batch) : 0);

  return {
    async flood(count, probed = false) {
      const batch = await nextBatch(count, probed);
      const counted = count - (pausesBetweenRounds ? await layBacklog(batch) : 0);
      const startMs = nowMs();
      const serverBefore = cpuMicrosecondsOf(server.pid);
      const cpuBefore = await host.call('cpuMicroseconds');
      if (!pausesBetweenRounds) await feed(batch);
      await host.call('finish', batch.first + count);
      const seconds = (nowMs() - startMs) / 1000;
      const cpu = (await host.call('cpuMicroseconds')) - cpuBefore;
      const serverCpu = cpuMicrosecondsOf(server.pid) - serverBefore;
      await takeProbes(batch);
      if (pausesBetweenRounds) await host.call('pause');
      return {
        eventsPerSecond: counted / seconds,
        cpuMicrosecondsPerEvent: cpu / Math.max(counted, 1),
        serverCpuMicrosecondsPerEvent: serverCpu / Math.max(counted, 1),
      };
    },

    async trickle(count) {
      const batch = await nextBatch(count, true);
      const startMs = await (producer ? producer.call('sendPaced') : host.call('sendPaced', batch));
      await host.call('finish', batch.first + count);
      return (await takeProbes(batch)).map(({ seq, atMs }) => atMs - intendedAtMs(startMs, seq - batch.first));
    },

    peakResidentMib: () => host.call('peakResidentMib'),

    async check() {
      if (pausesBetweenRounds) await host.call('resume');
      if (runsMachine) checkEndState(name, await host.call('endState', actors), expectedEndState(batches, model));
    },
  };
}

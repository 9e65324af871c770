// Holds one contender, so that the process's CPU time and memory are its own.
import type { RunningContender } from '../contenders/contender.js';
import { contenderNamed } from '../contenders/index.js';
import { endStateOf } from '../end-state.js';
import { nowMs, pace } from '../pace.js';
import { waitForCount } from '../wait.js';
import { type Batch, eventAt } from '../workload.js';
import { serve } from './child.js';
import { watchResident } from './resident.js';
import { sendAll } from './send-all.js';

let residentSamples: () => number[];
let contender: RunningContender;
const answeredProbes: { seq: number; atMs: number }[] = [];

async function processed(): Promise<number> {
  const progress = await contender.progress();
  if (progress.lost > 0) throw new Error(`${progress.lost} events were dropped, refused or taken for duplicates`);
  return progress.processed;
}

const methods = {
  async start(name: string, natsUrl: string, dataDir: string) {
    const onProbeAnswered = (seq: number) => answeredProbes.push({ seq, atMs: nowMs() });
    contender = await contenderNamed(name).start({ natsUrl, dataDir, onProbeAnswered });
    return { runsMachine: contender.inspect !== undefined };
  },

  pause: () => contender.pause!(),
  resume: () => contender.resume!(),

  sendAll: (batch: Batch) => sendAll(batch, contender.send!),

  async sendPaced(batch: Batch) {
    const { first, count } = batch;
    const sends: Promise<unknown>[] = [];
    const startMs = await pace(count, (due) => {
      while (sends.length < due) sends.push(contender.send!(eventAt(first + sends.length, batch)));
    });
    await Promise.all(sends);
    return startMs;
  },

  /** Resolves to the total processed, once it is at least `total`. */
  reach: (total: number) => waitForCount('events', total, processed),

  async finish(total: number) {
    await waitForCount('events', total, processed);
    await contender.idle?.();
    const count = await processed();
    if (count !== total) throw new Error(`processed ${count} events, though ${total} were sent`);
  },

  async takeProbes(count: number) {
    await waitForCount('probes', count, () => answeredProbes.length);
    if (answeredProbes.length > count) throw new Error(`${count} probes got ${answeredProbes.length} answers`);
    return answeredProbes.splice(0);
  },

  /** Of all its threads. */
  cpuMicroseconds() {
    const { user, system } = process.cpuUsage();
    return user + system;
  },

  watchResident() {
    residentSamples = watchResident();
  },

  peakResidentMib: () => Math.max(...residentSamples()),

  endState: (actors?: number) => endStateOf((key) => contender.inspect!(key), actors),
};

export type HostMethods = typeof methods;

serve(methods, () => contender?.stop());

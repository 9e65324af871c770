import { type Batch, eventAt, type WorkloadEvent } from '../workload.js';

const SENDS_IN_FLIGHT = 10_000;

/** Does the work for each number from `from` up to `to`, many at a time. */
export async function inLanes(from: number, to: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = from;
  async function lane() {
    while (next < to) await work(next++);
  }
  await Promise.all(Array.from({ length: SENDS_IN_FLIGHT }, lane));
}

export function sendAll(batch: Batch, send: (event: WorkloadEvent) => Promise<unknown>): Promise<void> {
  return inLanes(batch.first, batch.first + batch.count, (index) => send(eventAt(index, batch)));
}

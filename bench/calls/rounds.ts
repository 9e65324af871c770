// The three kinds of round. Each is sized by time, and leaves the contender with nothing to do.
import { setTimeout as sleep } from 'node:timers/promises';
import { nowMs } from '../pace.js';
import { quantile } from '../statistics.js';
import type { RunningContender } from './contender.js';

export const LOAD_IN_FLIGHT = 20_000;

const LOAD_BUILD_UP_MS = 500;
const PROBE_EVERY_MS = 25;

/** Resolves to how many were completed each second, from the first start until the last is committed as done. */
export async function rateRound(contender: RunningContender, inFlight: number, durationMs: number): Promise<number> {
  contender.expectInFlight?.(inFlight);
  const startMs = nowMs();
  const lanes = keepInFlight(inFlight, contender.next);
  await Promise.race([sleep(durationMs), lanes.ended]);
  const count = await lanes.stop();
  await contender.settle();
  return (count * 1000) / (nowMs() - startMs);
}

/** Resolves to the median time of one, in milliseconds, with one at a time. */
export async function quietRound(contender: RunningContender, durationMs: number): Promise<number> {
  const times: number[] = [];
  const endMs = nowMs() + durationMs;
  do times.push(await timeOf(contender.completeOne!));
  while (nowMs() < endMs);
  await contender.settle();
  return quantile(times, 0.5);
}

export interface LoadedTimes {
  orderMs: number;
  sendMs: number;
}

/**
 * Resolves to the median times of an order and of a send among plain events. The two start together, by the clock:
 * one that started when the last one ended would always begin just after a commit.
 */
export async function loadedRound(contender: RunningContender, durationMs: number): Promise<LoadedTimes> {
  const load = keepInFlight(LOAD_IN_FLIGHT, contender.sendEvent!);
  await Promise.race([sleep(LOAD_BUILD_UP_MS), load.ended]);
  const probes: Promise<[number, number]>[] = [];
  const endMs = nowMs() + durationMs;
  do {
    const probe = Promise.all([timeOf(contender.completeOne!), timeOf(contender.sendEvent!)]);
    // A failure is reported below, once all have started.
    probe.catch(() => {});
    probes.push(probe);
    await Promise.race([sleep(PROBE_EVERY_MS), load.ended]);
  } while (nowMs() < endMs);
  const times = await Promise.all(probes).finally(load.stop);
  await contender.settle();
  const orderTimes = times.map(([orderMs]) => orderMs);
  const sendTimes = times.map(([, sendMs]) => sendMs);
  return { orderMs: quantile(orderTimes, 0.5), sendMs: quantile(sendTimes, 0.5) };
}

/** Starts the work again each time it ends. `ended` settles before `stop` is called only if the work rejects. */
function keepInFlight(inFlight: number, work: () => Promise<unknown>) {
  let stopped = false;
  let count = 0;
  async function lane() {
    while (!stopped) {
      await work();
      count++;
    }
  }
  const ended = Promise.all(Array.from({ length: inFlight }, lane));
  return {
    ended,
    async stop() {
      stopped = true;
      await ended;
      return count;
    },
  };
}

async function timeOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = nowMs();
  await work();
  return nowMs() - startMs;
}

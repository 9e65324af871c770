import { setImmediate } from 'node:timers';
import type { Clock } from '../base/clock.js';

interface Alarm {
  at: number;
  callback(): void;
}

// Taken now, so that a test runner's fake timers cannot stop it.
const nextTick = setImmediate;

/** Time that moves only when told to. With the same seed, the same calls give the same run. */
export class VirtualClock implements Clock {
  #soon: (() => void)[] = [];
  #ticking = false;
  /** In the order in which they were set, which decides between equal times. */
  readonly #alarms = new Set<Alarm>();

  constructor(
    private time: number,
    private seed = 1,
  ) {}

  now(): number {
    return this.time;
  }

  /** When the next alarm is due. */
  get nextAt(): number {
    return this.#next()?.at ?? Infinity;
  }

  after(delayMs: number, callback: () => void): () => void {
    const alarm = { at: this.time + Math.max(delayMs, 0), callback };
    this.#alarms.add(alarm);
    return () => void this.#alarms.delete(alarm);
  }

  soon(callback: () => void): void {
    this.#soon.push(callback);
    if (this.#ticking) return;
    this.#ticking = true;
    nextTick(() => {
      this.#ticking = false;
      this.#runSoonOnce();
    });
  }

  random(): number {
    const next = (): number => {
      this.seed = (this.seed + 0x9e3779b9) | 0;
      let bits = Math.imul(this.seed ^ (this.seed >>> 16), 0x21f0aaad);
      bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
      return (bits ^ (bits >>> 15)) >>> 0;
    };
    return (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
  }

  /** Runs what is due now, as far as that needs no promise to settle. */
  runSoon(): void {
    while (this.#soon.length > 0) this.#runSoonOnce();
  }

  /** Resolves when nothing more can happen without time passing, or without real I/O. */
  async settle(): Promise<void> {
    for (let quiet = 0; quiet < 2; ) {
      await new Promise((resolve) => nextTick(resolve));
      quiet = this.#soon.length > 0 || this.#ring(this.time) ? 0 : quiet + 1;
    }
  }

  /** Moves to a time by way of each alarm, and lets all that follows from one happen before the next. */
  async advanceTo(time: number, settle: () => Promise<void> = () => this.settle()): Promise<void> {
    do await settle();
    while (this.#ring(time));
    this.skipTo(time);
  }

  /** Moves to a time with no alarm rung, as a system that is down or frozen sees it. Time never runs backwards. */
  skipTo(time: number): void {
    this.time = Math.max(this.time, time);
  }

  #runSoonOnce(): void {
    const due = this.#soon;
    this.#soon = [];
    for (const callback of due) callback();
  }

  #next(): Alarm | undefined {
    let next: Alarm | undefined;
    for (const alarm of this.#alarms) if (next === undefined || alarm.at < next.at) next = alarm;
    return next;
  }

  #ring(upTo: number): boolean {
    const alarm = this.#next();
    if (alarm === undefined || alarm.at > upTo) return false;
    this.#alarms.delete(alarm);
    this.skipTo(alarm.at);
    alarm.callback();
    return true;
  }
}

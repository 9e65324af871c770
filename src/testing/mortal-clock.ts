import type { Clock } from '../base/clock.js';

/** The clock of one run of a process. When that dies, so does everything that it had scheduled. */
export class MortalClock implements Clock {
  alive = true;
  readonly #alarms = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  now(): number {
    return this.clock.now();
  }

  random(): number {
    return this.clock.random();
  }

  soon(callback: () => void): void {
    this.clock.soon(() => this.alive && callback());
  }

  after(delayMs: number, callback: () => void): () => void {
    if (!this.alive) return () => {};
    const cancel = (): void => {
      this.#alarms.delete(cancel);
      cancelAlarm();
    };
    const cancelAlarm = this.clock.after(delayMs, () => {
      this.#alarms.delete(cancel);
      callback();
    });
    this.#alarms.add(cancel);
    return cancel;
  }

  die(): void {
    this.alive = false;
    for (const cancel of this.#alarms) cancel();
  }
}

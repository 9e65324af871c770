import type { Clock } from '../../base/clock.js';
import { type Deferred, deferred } from '../../base/deferred.js';
import { messageOf } from '../../base/errors.js';
import { type Logger, throttled } from '../../base/log.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import type { Telemetry } from '../../telemetry/telemetry.js';
import { traceFrom } from '../../telemetry/trace-context.js';
import { Backlog } from './backlog.js';
import type { IncomingEvent } from './broker.js';

export type EventHandler = (event: CloudEvent, subject: string) => unknown;

export interface SubscriberDeps {
  clock: Clock;
  logger: Logger;
  telemetry: Telemetry;
}

const MIB = 2 ** 20;
/** Limits on one handler's calls whose promises have not settled: their number, and the size of their events. */
const MAX_OPEN_CALLS = 1000;
const MAX_OPEN_BYTES = 32 * MIB;
/**
 * With more than `bytes` of backlog, publishers are held back, but only while some call has ended within `patienceMs`.
 * The wait is bounded because a handler that awaits `send` or `ask` may need the very outputs that are held back.
 */
const FIRST_HOLD = { bytes: 8 * MIB, patienceMs: 1000 };
const LAST_HOLD = { bytes: 768 * MIB, patienceMs: 30_000 };
const MAX_BACKLOG_BYTES = 1024 * MIB;

/** Calls one handler with its events, in order. While too many calls are unfinished, events wait in a backlog. */
export class Subscriber {
  readonly #backlog = new Backlog();
  readonly #throttled: Logger;
  readonly #open = { calls: 0, bytes: 0 };
  /** The bytes that have ever left the backlog. */
  #takenBytes = 0;
  #hold = FIRST_HOLD;
  /** When the backlog began, or last grew shorter. */
  #movedAt = 0;
  #moved: Deferred | undefined;

  constructor(
    private readonly handler: EventHandler,
    private readonly deps: SubscriberDeps,
  ) {
    this.#throttled = throttled(deps.logger, () => deps.clock.now());
  }

  /** Whether `untilRoom` has anything to wait for. */
  get behind(): boolean {
    return this.#backlog.bytes > this.#hold.bytes;
  }

  give(incoming: IncomingEvent): void {
    if (this.#backlog.bytes === 0 && this.#mayCall) {
      this.#call(incoming);
      return;
    }
    if (this.#backlog.bytes === 0) {
      this.#movedAt = this.deps.clock.now();
      this.#hold = FIRST_HOLD;
    }
    try {
      if (this.#backlog.bytes >= MAX_BACKLOG_BYTES) throw new Error('1 GiB of events already waits for its handler');
      this.#backlog.push(incoming);
    } catch (error) {
      this.#throttled.error(
        { subject: incoming.subject, reason: messageOf(error) },
        'a slow subscriber missed an event',
      );
    }
  }

  /** Resolves when publishers may go on. */
  async untilRoom(): Promise<void> {
    await this.#until(() => !this.behind, FIRST_HOLD.patienceMs);
    if (!this.behind) return;
    this.#hold = LAST_HOLD;
    await this.#until(() => !this.behind, LAST_HOLD.patienceMs);
  }

  /** Resolves when the handler has been called with every event so far, or seems stuck. */
  untilCalled(): Promise<void> {
    const target = this.#takenBytes + this.#backlog.bytes;
    return this.#until(() => this.#takenBytes >= target || this.#backlog.bytes === 0, LAST_HOLD.patienceMs);
  }

  /** Forgets the events that wait. */
  close(): void {
    this.#backlog.clear();
    this.#wake();
  }

  get #mayCall(): boolean {
    return this.#open.calls < MAX_OPEN_CALLS && this.#open.bytes < MAX_OPEN_BYTES;
  }

  async #until(done: () => boolean, patienceMs: number): Promise<void> {
    const { clock } = this.deps;
    const leftMs = (): number => Math.min(this.#movedAt + patienceMs - clock.now(), patienceMs);
    while (!done() && leftMs() > 0) {
      const cancel = clock.after(leftMs(), () => this.#wake());
      this.#moved ??= deferred();
      await this.#moved.promise;
      cancel();
    }
  }

  #wake(): void {
    const moved = this.#moved;
    this.#moved = undefined;
    // Many calls tend to end together, so waiters are woken once, after all of them.
    if (moved) this.deps.clock.soon(moved.resolve);
  }

  /** A handler's error is only logged. So is a malformed event, which a subscribing agent keeps as a dead letter. */
  #call({ decode, subject, trace, bytes }: IncomingEvent): void {
    const { logger, telemetry } = this.deps;
    const report = (error: unknown): void =>
      logger.error({ subject, reason: messageOf(error), stack: (error as Error)?.stack }, 'a subscriber failed');
    let event: CloudEvent;
    try {
      event = decode();
    } catch (error) {
      logger.warn({ subject, reason: messageOf(error) }, 'a subscriber was not given a malformed event');
      return;
    }
    try {
      const result = telemetry.within(trace ?? traceFrom(event), () => this.handler(event, subject));
      if (!(result instanceof Promise)) return;
      this.#open.calls++;
      this.#open.bytes += bytes;
      void result.catch(report).then(() => this.#ended(bytes));
    } catch (error) {
      report(error);
    }
  }

  #ended(bytes: number): void {
    this.#open.calls--;
    this.#open.bytes -= bytes;
    if (this.#backlog.bytes === 0) return;
    while (this.#mayCall && this.#backlog.bytes > 0) {
      const incoming = this.#backlog.shift()!;
      this.#takenBytes += incoming.bytes;
      this.#call(incoming);
    }
    this.#movedAt = this.deps.clock.now();
    this.#wake();
  }
}

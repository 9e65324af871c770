import { checkPattern, covers } from '../agent/subjects.js';
import { CallboardError, messageOf } from '../errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeEvent } from '../event/decode.js';
import type { Logger } from '../log.js';
import { noTelemetry, type Telemetry } from '../telemetry/telemetry.js';
import { validTrace } from '../telemetry/trace-context.js';

export type EventHandler = (event: CloudEvent, subject: string) => unknown;

/** The host program's own subscribers. */
export class Subscriptions {
  readonly #all = new Set<{ pattern: string[]; handler: EventHandler }>();

  constructor(
    private readonly logger: Logger,
    private readonly telemetry: Telemetry = noTelemetry,
  ) {}

  add(pattern: string, handler: EventHandler): () => void {
    checkPattern(pattern);
    if (typeof handler !== 'function')
      throw new CallboardError('INVALID_OPTION', 'subscribe: the handler must be a function.');
    const subscription = { pattern: pattern.split('.'), handler };
    this.#all.add(subscription);
    return () => void this.#all.delete(subscription);
  }

  /** Returns whether anybody listens. */
  publish(subject: string, json: string, trace?: string): boolean {
    if (this.#all.size === 0) return false;
    const tokens = subject.split('.');
    let heard = false;
    for (const { pattern, handler } of this.#all) {
      if (!covers(pattern, tokens)) continue;
      heard = true;
      this.call(handler, () => decodeEvent(json), subject, trace);
    }
    return heard;
  }

  /** A handler's failure is its own, and holds nothing up. An event that is malformed is left to the dead letters. */
  call(handler: EventHandler, decode: () => CloudEvent, subject: string, trace?: string): void {
    const report = (error: unknown): void =>
      this.logger.error({ subject, reason: messageOf(error), stack: (error as Error)?.stack }, 'a subscriber failed');
    let event: CloudEvent;
    try {
      event = decode();
    } catch (error) {
      this.logger.warn({ subject, reason: messageOf(error) }, 'a subscriber was not given a malformed event');
      return;
    }
    try {
      const result = this.telemetry.within(trace ?? validTrace(event.traceparent), () => handler(event, subject));
      if (result instanceof Promise) result.catch(report);
    } catch (error) {
      report(error);
    }
  }
}

import type { Output } from '../actor/mail.js';
import { RUNTIME_TOKEN } from '../agent/subjects.js';
import type { Clock } from '../base/clock.js';
import type { Logger } from '../base/log.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeEvent } from '../event/decode.js';
import { auditEvents } from '../partition/audit-rows.js';
import type { OutputBlock } from '../partition/outbox.js';
import { Asks } from '../system/node/asks.js';
import { Subscriptions } from '../system/node/subscriptions.js';
import { noTelemetry } from '../telemetry/telemetry.js';

export const isAnnouncement = (subject: string): boolean => subject.startsWith(`${RUNTIME_TOKEN}.`);

/** The test's side of a system, which outlasts every crash. */
export class Observer {
  readonly emitted: CloudEvent[] = [];
  readonly announced: CloudEvent[] = [];
  readonly subscriptions: Subscriptions;
  readonly asks: Asks;
  /** For each partition, the number of its last output that is recorded. */
  readonly #recorded: number[] = [];

  constructor(
    private readonly name: string,
    clock: Clock,
    logger: Logger,
  ) {
    this.subscriptions = new Subscriptions({ clock, logger, telemetry: noTelemetry });
    this.asks = new Asks('test', clock);
  }

  record({ partition, first, outputs }: OutputBlock): void {
    if (first <= (this.#recorded[partition] ?? 0)) return;
    this.#recorded[partition] = first + outputs.length - 1;
    for (const output of outputs.flatMap((one): Output | Output[] =>
      one.kind === 'audit' ? [...auditEvents(one.text, this.name, 0)] : one,
    )) {
      if (output.kind !== 'event') continue;
      (isAnnouncement(output.subject) ? this.announced : this.emitted).push(decodeEvent(output.json));
    }
  }
}

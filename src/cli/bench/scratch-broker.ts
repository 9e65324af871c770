import type { NatsLink } from '../../nats/link.js';
import type { KeepUnsent, Published } from '../../system/node/broker.js';
import { NatsBroker } from '../../system/node/nats-broker.js';
import type { Program } from '../../system/node/program.js';

/** Publishes below the scratch system's name, so that what its agents emit costs as much, but feeds no other system. */
export class ScratchBroker extends NatsBroker {
  readonly #name: string;

  constructor(link: NatsLink, program: Program) {
    super(link, program);
    this.#name = program.deps.name;
  }

  override publish(events: readonly Published[], own: boolean, keepUnsent?: KeepUnsent): Promise<void> {
    return super.publish(
      events.map((event) => ({ ...event, subject: `${this.#name}.out.${event.subject}` })),
      own,
      keepUnsent,
    );
  }
}

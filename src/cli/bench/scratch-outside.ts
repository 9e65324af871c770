import type { NatsLink } from '../../node/nats-link.js';
import { NatsOutside } from '../../node/nats-outside.js';
import type { KeepUnsent, Published } from '../../node/outside.js';
import type { Program } from '../../node/program.js';

/** Publishes below the scratch system's name, so that what its agents emit costs as much, but feeds no other system. */
export class ScratchOutside extends NatsOutside {
  readonly #name: string;

  constructor(link: NatsLink, program: Program) {
    super(link, program);
    this.#name = program.parts.name;
  }

  override publish(events: readonly Published[], own: boolean, keepUnsent?: KeepUnsent): Promise<void> {
    return super.publish(
      events.map((event) => ({ ...event, subject: `${this.#name}.out.${event.subject}` })),
      own,
      keepUnsent,
    );
  }
}

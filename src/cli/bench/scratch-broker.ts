import { NatsBroker } from '../../system/node/nats-broker.js';

/** Publishes below the scratch system's name, so that what its agents emit costs as much, but feeds no other system. */
export class ScratchBroker extends NatsBroker {
  protected override subjectFor(subject: string): string {
    return `${this.program.deps.name}.out.${subject}`;
  }
}

import { CallboardError, quote } from '../base/errors.js';
import type { CloudEvent, EventInput } from '../event/cloud-event.js';
import { readDetached } from './jws.js';
import { portable } from './sign-event.js';
import { ID_RULE, isSpiffeId } from './spiffe-id.js';
import type { Signatures } from './verify-event.js';
import { claimedIdOf } from './x509-svid.js';

/**
 * The event as a test system takes it to be signed by this identity. A real system refuses it.
 *
 * @example
 * await system.send('vault', 'main', signedAs('spiffe://example.org/readers/lobby', { type: 'vault.open' }));
 */
export function signedAs<const Event extends EventInput>(id: string, event: Event): Event {
  if (!isSpiffeId(id))
    throw new CallboardError('INVALID_OPTION', `signedAs needs ${ID_RULE.wanted}, not ${quote(id)}.`);
  return { ...event, svidsignature: id };
}

/** Believes what a signature says of its signer. It is for tests and recordings, which have no bundle and their own time. */
export function unverifiedSignatures(agentId: (agent: string) => string): Signatures {
  return {
    agentId,
    signFor: (agent, event) => signedAs(agentId(agent), portable(event)),
    verify({ svidsignature }: CloudEvent) {
      if (isSpiffeId(svidsignature)) return { id: svidsignature };
      const { sub, x5c } = readDetached(svidsignature).header;
      return { id: sub ?? claimedIdOf(Buffer.from(x5c[0] ?? '', 'base64')) };
    },
  };
}

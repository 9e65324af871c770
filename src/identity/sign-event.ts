import { CallboardError } from '../base/errors.js';
import { checkSettings, integer, type Rule, rules } from '../base/settings.js';
import { toBase64 } from '../event/bytes.js';
import type { CloudEvent, EventInput } from '../event/cloud-event.js';
import { decodeEvent } from '../event/decode.js';
import { encodeEvent } from '../event/encode.js';
import type { Svid } from './credentials.js';
import { IDENTITY_RULE, type Identity } from './identity.js';
import { type Destination, MAX_LIFETIME_MS, signDetached } from './jws.js';
import { signedText } from './signed-text.js';
import { checkValidAt } from './x509-svid.js';

/** Who signs, and where the event goes: `subject` for `publish`, NATS and HTTP, or `agent` and `key` for `send` and `ask`. */
export type SignOptions = Destination & {
  identity: Identity;
  /** How long the event may take to reach the system: by default 5 minutes, at most a day, and never past the SVID. */
  expiresInMs?: number | undefined;
};

const DEFAULT_LIFETIME_MS = 300_000;

const RULES: Record<string, Rule> = {
  identity: IDENTITY_RULE,
  subject: rules.text,
  agent: rules.text,
  key: rules.string,
  expiresInMs: integer(1000, MAX_LIFETIME_MS),
};

/**
 * Returns the event, completed and with the attribute `svidsignature`. Send it as it is, in any format and mode.
 *
 * @example
 * const event = signEvent({ type: 'door.requested', subject: 'lobby' }, { identity, subject: 'doors.lobby' });
 * await system.publish('doors.lobby', event);
 */
export function signEvent<const Type extends string, Data = undefined>(
  event: EventInput<Type, Data>,
  options: SignOptions,
): CloudEvent<Type, Data> {
  checkSettings('INVALID_OPTION', 'signEvent', options, RULES, ['identity']);
  const { subject, agent, key } = options as { subject?: string; agent?: string; key?: string };
  if (subject === undefined ? agent === undefined || key === undefined : (agent ?? key) !== undefined) {
    const wanted =
      'give either the NATS `subject` that it will be published on, or the `agent` and `key` that it is sent to';
    throw new CallboardError('INVALID_OPTION', `signEvent: a signature names where the event goes, so ${wanted}.`);
  }
  const to = subject === undefined ? { agent: agent!, key: key! } : { subject };
  const { identity, expiresInMs = DEFAULT_LIFETIME_MS } = options;
  return signWith(identity.credentials().svid, event, to, Date.now(), expiresInMs) as CloudEvent<Type, Data>;
}

export function signWith(
  svid: Svid,
  given: EventInput,
  to: Destination,
  now: number,
  lifetimeMs: number,
  sub?: string,
): CloudEvent {
  checkValidAt(svid, now);
  const event = portable(given);
  const exp = Math.ceil(Math.min(now + lifetimeMs, svid.notAfter) / 1000);
  event.svidsignature = signDetached(
    { x5c: svid.chain.map(toBase64), to, exp, sub },
    signedText(event),
    svid.privateKey,
  );
  return event;
}

/** Binary mode keeps the least: attributes become text, and data gets a content type. What it returns, every format keeps. */
export function portable(given: EventInput): CloudEvent {
  const { body, headers } = encodeEvent(given, { mode: 'binary' });
  return decodeEvent(body, headers);
}

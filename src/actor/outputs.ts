import type { EmittedEvent } from '../agent/agent-types.js';
import { routingKey } from '../agent/keys.js';
import { checkNoPayloadBeside } from '../agent/plain.js';
import { checkSubject, covers, RUNTIME_TOKEN } from '../agent/subjects.js';
import { rfc3339 } from '../base/clock.js';
import { CallboardError, quote } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { completeEvent } from '../event/complete.js';
import { encodeJson } from '../event/encode.js';
import { toJsonValue } from '../event/encode-value.js';
import { MAX_EVENT_BYTES } from '../event/limits.js';
import { envelopeType } from '../event/media-type.js';
import { validateEvent } from '../event/validate.js';
import type { Destination } from '../identity/jws.js';
import { matchesId } from '../identity/spiffe-id.js';
import { traceFields } from '../telemetry/trace-context.js';
import type { Environment } from './environment.js';
import type { AddressedMail, Outcome, Output, ReplyAddress } from './mail.js';

export function sourceOf(agent: string, key: string): string {
  return `/agents/${agent}/${encodeURIComponent(key.toWellFormed())}`;
}

/** Returns the text, or throws `LIMIT_EXCEEDED` if it is too large. */
export function withinSize(what: string, text: string, maxBytes = MAX_EVENT_BYTES): string {
  if (text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes) return text;
  throw new CallboardError(
    'LIMIT_EXCEEDED',
    `${what} has ${Buffer.byteLength(text)} bytes; the limit is ${maxBytes}. Send a reference to the data.`,
  );
}

/** The part of an output that can be large. */
export function textOf(output: Output): string {
  if (output.kind === 'event') return output.json;
  return output.kind === 'message' ? output.body : output.text;
}

/** An event as a message for the agents alone. Its header tells it from a plain message. */
export function asMessage({ kind, key, json, ...rest }: Output & { kind: 'event' }): Output & { kind: 'message' } {
  const headers = { 'Content-Type': envelopeType('json'), ...(rest.trace !== undefined && traceFields(rest.trace)) };
  return { ...rest, kind: 'message', headers, body: Buffer.from(json).toString('base64') };
}

/** What a machine's `emit` publishes. */
export function emitted(env: Environment, agent: string, key: string, given: EmittedEvent, hops: number): Output {
  const { topic, ...attributes } = given;
  const event = checkNoPayloadBeside(completeEvent(attributes, { id: env.newId, source: sourceOf(agent, key) }));
  event.time ??= rfc3339(env.time);
  if (key !== '') event.subject ??= key;
  validateEvent(event);
  const subject = topic ?? event.type;
  checkSubject(subject);
  const signed = signOutput(env, agent, event, { subject });
  const json = withinSize(`the emitted event ${quote(event.type)}`, encodeJson(signed));
  return { kind: 'event', subject, key: routingKey(event), json, hops };
}

/** One of the runtime's own events, about an actor, an agent or a shard. Its type is its subject. */
export function announcement(
  env: Pick<Environment, 'newId' | 'time'> & { settings: { name: string } },
  name: string,
  about: string,
  data: object,
  hops: number,
): Output & { kind: 'event' } {
  const type = `${RUNTIME_TOKEN}.${name}`;
  const event = { specversion: '1.0', id: env.newId(), source: `/${env.settings.name}`, type, time: rfc3339(env.time) };
  // The subject becomes the key of any actor that subscribes, so it must be a valid attribute and a valid key.
  const subject = about
    .replace(/[\p{Cc}\p{Noncharacter_Code_Point}]/gu, '?')
    .slice(0, 1024)
    .toWellFormed();
  const json = JSON.stringify({ ...event, subject, data });
  return { kind: 'event', subject: type, key: subject, json, hops, acceptedAt: env.time };
}

export function mailOutput(mail: AddressedMail, hops: number): Output {
  const counted = 'event' in mail && mail.to === undefined;
  const text = JSON.stringify(toJsonValue(mail, 'letter'));
  return { kind: 'letter', key: mail.key, text: withinSize('the message to another actor', text), counted, hops };
}

/** The output that carries an ask's outcome to whoever asked. */
export function replyOutput(to: ReplyAddress, outcome: Outcome, hops: number): Output {
  const { call } = to;
  const result =
    'error' in outcome ? { call, error: { ...outcome.error, callId: call } } : { call, output: outcome.output };
  if (!('node' in to)) return mailOutput({ agent: to.agent, key: to.key, result }, hops);
  return {
    kind: 'answer',
    node: to.node,
    // The answer to `apply` is the actor's state, which has a limit of its own.
    text: withinSize('the reply', JSON.stringify(toJsonValue(result, 'reply')), to.applies ? Infinity : undefined),
    hops,
  };
}

/**
 * Signs an agent's event if some receiver lists that agent in `signedBy`. Events between agents need a signature too,
 * because an output may cross NATS to another node, which cannot tell where it came from.
 */
export function signOutput(env: Environment, sender: string, event: CloudEvent, to: Destination): CloudEvent {
  const { signatures } = env;
  if (signatures === undefined) return event;
  for (const { definition } of env.agents.values()) {
    if (!definition.signedBy?.some((pattern) => matchesId(pattern, signatures.agentId(sender)))) continue;
    const receives =
      'subject' in to
        ? definition.subscribe.some((pattern) => covers(pattern.split('.'), to.subject.split('.')))
        : definition.name === to.agent;
    if (receives) return signatures.signFor(sender, event, to, env.time);
  }
  return event;
}

import { CallboardError, quote } from '../base/errors.js';
import { describe } from '../event/refusal.js';

const MAX_KEY_LENGTH = 4096;
const NEEDS_ESCAPE = /[^ !#-[\]-\ud7ff]/;

type Keyed = { partitionkey?: unknown; subject?: unknown };

/** The key of an event's actor when the agent does not say how to find it. */
export function ownKey(event: Keyed): string | undefined {
  const key = event.partitionkey ?? event.subject ?? undefined;
  // An integer attribute arrives as text in binary mode, and must name the same actor in both.
  return typeof key === 'string' || key === undefined ? key : String(key);
}

/** What picks an event's partition. One with no key goes to the partition that will keep its dead letter. */
export const routingKey = (event: Keyed): string => ownKey(event) ?? 'default';

/** FNV-1a over the key's UTF-8, as the NATS server's `partition()` mapping has it. */
export function partitionOf(key: string, partitions: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let index = 0; index < key.length; index++) {
    const code = key.charCodeAt(index);
    if (code > 0x7f) {
      for (const byte of Buffer.from(key.slice(index))) hash = Math.imul(hash ^ byte, 0x01000193);
      break;
    }
    hash = Math.imul(hash ^ code, 0x01000193);
  }
  return (hash >>> 0) % partitions;
}

/** The key that a subject gives an event, for an agent that takes its key from there. */
export function keyInSubject({ subjectToken }: { subjectToken: number }, subject: string): string | undefined {
  let start = 0;
  for (let token = 1; token < subjectToken; token++) {
    start = subject.indexOf('.', start) + 1;
    if (start === 0) return undefined;
  }
  const end = subject.indexOf('.', start);
  return end < 0 ? subject.slice(start) : subject.slice(start, end);
}

/** Whether a subject's token had bytes that are not UTF-8. As text, two such tokens may be the same. */
export const isGarbled = (token: string): boolean => token.includes('\ufffd');

/** The key of an event's actor, for an agent that has no key function. Throws if there is none. */
export function keyBy(
  rule: { subjectToken: number } | undefined,
  agent: string,
  event: Keyed,
  at: { subject: string },
): string {
  const key = rule ? keyInSubject(rule, at.subject) : ownKey(event);
  if (rule && (key === undefined || isGarbled(key))) {
    const lack = key === undefined ? 'no' : 'no valid UTF-8 in';
    const problem = `the subject ${quote(at.subject)} has ${lack} token ${rule.subjectToken} to take the key from`;
    throw new CallboardError('INVALID_KEY', `agent "${agent}": ${problem}.`);
  }
  if (key === undefined) throw noKey(agent);
  checkKey(agent, key);
  return key;
}

export function noKey(agent: string): CallboardError {
  const problem = 'the event has neither a `subject` nor a `partitionkey` attribute to name its actor';
  const advice =
    "Give it one, or set the agent's `key`: `{ subjectToken: 2 }` takes it from the NATS subject, and `() => 'default'` " +
    'sends all events to one actor.';
  return new CallboardError('INVALID_KEY', `agent "${agent}": ${problem}. ${advice}`);
}

export function checkKey(agent: string, key: unknown): asserts key is string {
  if (typeof key !== 'string') {
    throw new CallboardError('INVALID_KEY', `agent "${agent}": a key must be a string, not ${describe(key)}.`);
  }
  if (key.length > MAX_KEY_LENGTH) {
    throw new CallboardError(
      'INVALID_KEY',
      `agent "${agent}": the key ${quote(key)} has ${key.length} characters; the limit is ${MAX_KEY_LENGTH}.`,
    );
  }
}

/** One name for an actor, on one line. An agent's name has no slash. */
export function actorId(agent: string, key: string): string {
  return `${agent}/${NEEDS_ESCAPE.test(key) ? JSON.stringify(key).slice(1, -1) : key}`;
}

export function splitActorId(id: string): { agent: string; key: string } {
  const slash = id.indexOf('/');
  return { agent: id.slice(0, slash), key: JSON.parse(`"${id.slice(slash + 1)}"`) };
}

export function noActor(agent: string, key: string, advice = ''): CallboardError {
  const problem = `agent ${quote(agent)} has no actor ${quote(key)}: it never ran, was purged, or finished longer ago than \`retainMs\``;
  return new CallboardError('NOT_FOUND', `${problem}. ${advice}`.trimEnd());
}

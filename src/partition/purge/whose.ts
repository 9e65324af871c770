// Whose an event is that never reached an actor, and so was stored without a key.

import querystring from 'node:querystring';
import type { Environment } from '../../actor/environment.js';
import { keyInSubject } from '../../agent/keys.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import { encodeValue } from '../../event/encode-value.js';

/** What a dead letter or a kept event has to go by. */
export interface Unaddressed {
  agent?: string | undefined;
  subject?: string | undefined;
  event?: CloudEvent | undefined;
  bytes?: Uint8Array | undefined;
  headers?: Record<string, string> | undefined;
}

/** A shorter key, such as `42`, may be in a message by chance. */
const TELLING_KEY_LENGTH = 6;
const KEY_ATTRIBUTE = /"(?:subject|partitionkey)"\s*:\s*("(?:[^"\\]|\\.)*"|\d+)/g;
const PART_OF_WORD = /[\w.@+-]/;

/** Whether a message was meant for this actor or, if that cannot be told, names its key. */
export function isFor(env: Environment, message: Unaddressed, { agent: name, key }: { agent: string; key: string }) {
  const { subject, event } = message;
  const agent = env.agents.get(name);
  if (message.agent === undefined ? agent && subject && !agent.subscribesTo(subject) : message.agent !== name)
    return false;
  const rule = agent?.definition.key;
  const inSubject = typeof rule === 'object' && subject ? keyInSubject(rule, subject) : undefined;
  if (inSubject !== undefined) return inSubject === key;
  try {
    // A key function may change the event that it is given.
    if (agent && event) return agent.keyOf(structuredClone(event), { subject: subject ?? '' }, env.watch) === key;
  } catch {
    // That is why it has no key.
  }
  return names(message, key);
}

/** The actor that sent the event, or that one of the runtime's own events is about. */
export function senderOf({ source, type, data }: CloudEvent): { agent: string; key: string } | undefined {
  const [, sender, escaped] = /^\/agents\/([^/]+)\/([^/]*)$/.exec(source) ?? [];
  if (sender !== undefined) return { agent: sender, key: querystring.unescape(escaped!) };
  const { agent, key } = type.startsWith(`${RUNTIME_TOKEN}.`) ? Object(data) : ({} as Record<string, unknown>);
  return typeof agent === 'string' && typeof key === 'string' ? { agent, key } : undefined;
}

function names({ subject, event, bytes, headers = {} }: Unaddressed, key: string): boolean {
  if (key === '') return false;
  const isAttribute = ([header, value]: [string, string]) =>
    /^ce-(subject|partitionkey)$/i.test(header) && (value === key || value === encodeURIComponent(key));
  if (Object.entries(headers).some(isAttribute)) return true;
  const texts = [bytes ?? '', event === undefined ? '' : encodeValue(event, 'event')].map((one) => Buffer.from(one));
  const quoted = JSON.stringify(key);
  if (key.length >= TELLING_KEY_LENGTH)
    return subject?.split('.').includes(key) || texts.some((text) => hasWord(text, key, quoted.slice(1, -1)));
  const attributes = texts.flatMap((text) => [...text.toString().matchAll(KEY_ATTRIBUTE)]);
  return attributes.some(([, value]) => value === quoted || value === key);
}

/** Whether one of the spellings is there, and not as part of a longer word. */
function hasWord(text: Buffer, ...spellings: string[]): boolean {
  const joins = (at: number): boolean => PART_OF_WORD.test(text.toString('latin1', Math.max(at, 0), at + 1));
  return spellings.some((spelling) => {
    const word = Buffer.from(spelling);
    for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
      // MessagePack and protobuf put a string's length before it.
      if (text[at - 1] === word.length || !(joins(at - 1) || joins(at + word.length))) return true;
    }
    return false;
  });
}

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

/** A test of whether a message was meant for an actor or, if that cannot be told, names its key. */
export function addresseeTest(
  env: Environment,
  message: Unaddressed,
): (actor: { agent: string; key: string }) => boolean {
  const byAgent = new Map<string, (key: string) => boolean>();
  return ({ agent, key }) => {
    if (!byAgent.has(agent)) byAgent.set(agent, keyTest(env, message, agent));
    return byAgent.get(agent)!(key);
  };
}

function keyTest(env: Environment, message: Unaddressed, name: string): (key: string) => boolean {
  const { subject, event } = message;
  const agent = env.agents.get(name);
  if (message.agent === undefined ? agent && subject && !agent.subscribesTo(subject) : message.agent !== name)
    return () => false;
  const rule = agent?.definition.key;
  let own = typeof rule === 'object' && subject ? keyInSubject(rule, subject) : undefined;
  try {
    // A key function may change the event that it is given.
    if (agent && event) own ??= agent.keyOf(structuredClone(event), { subject: subject ?? '' }, env.watch);
  } catch {
    // That is why it has no key.
  }
  return own === undefined ? namingTest(message, agent?.definition.subscribe ?? []) : (key) => key === own;
}

/** The actor that sent the event, or that one of the runtime's own events is about. */
export function senderOf({ source, type, data }: CloudEvent): { agent: string; key: string } | undefined {
  const [, sender, escaped] = /^\/agents\/([^/]+)\/([^/]*)$/.exec(source) ?? [];
  if (sender !== undefined) return { agent: sender, key: querystring.unescape(escaped!) };
  const { agent, key } = type.startsWith(`${RUNTIME_TOKEN}.`) ? Object(data) : ({} as Record<string, unknown>);
  return typeof agent === 'string' && typeof key === 'string' ? { agent, key } : undefined;
}

function namingTest({ subject, event, bytes, headers = {} }: Unaddressed, patterns: readonly string[]) {
  const inHeaders = Object.entries(headers).flatMap(([name, value]) =>
    /^ce-(subject|partitionkey)$/i.test(name) ? value : [],
  );
  const texts = [bytes ?? '', event === undefined ? '' : encodeValue(event, 'event')].map((one) => Buffer.from(one));
  const attributes = texts.flatMap((text) => Array.from(text.toString().matchAll(KEY_ATTRIBUTE), ([, value]) => value));
  // Every message on the agent's subjects has their fixed tokens.
  const fixed = patterns.flatMap((pattern) => pattern.split('.'));
  const tokens = subject?.split('.').filter((token) => !fixed.includes(token)) ?? [];
  return (key: string): boolean => {
    const quoted = JSON.stringify(key);
    if (key === '') return false;
    if (inHeaders.some((value) => value === key || value === encodeURIComponent(key))) return true;
    if (key.length < TELLING_KEY_LENGTH) return attributes.includes(quoted) || attributes.includes(key);
    return tokens.includes(key) || texts.some((text) => hasWord(text, key, quoted.slice(1, -1)));
  };
}

/** Whether one of the spellings is there, and not as part of a longer word or as the name of a JSON field. */
function hasWord(text: Buffer, ...spellings: string[]): boolean {
  const joins = (at: number): boolean => PART_OF_WORD.test(text.toString('latin1', Math.max(at, 0), at + 1));
  return spellings.some((spelling) => {
    const word = Buffer.from(spelling);
    for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
      if (/^"\s*:/.test(text.toString('latin1', at + word.length, at + word.length + 8))) continue;
      // MessagePack and protobuf put a string's length before it.
      if (text[at - 1] === word.length || !(joins(at - 1) || joins(at + word.length))) return true;
    }
    return false;
  });
}

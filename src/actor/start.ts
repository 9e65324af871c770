// Which mail may start an actor, and with what input.
import { isDeepStrictEqual } from 'node:util';
import { APPROVAL_GRANTED, APPROVAL_PENDING } from '../agent/approval.js';
import { isPlainObject } from '../agent/plain.js';
import { CallboardError, quote } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Actor, Started } from './actor.js';
import type { Mail } from './mail.js';

/** The type of the mail that `start` and `startActor` send, with the input as its data. No other sender may use it. */
export const START = 'xstate.init';

/** Returns the event, or throws if its type is one that only the runtime may give a machine. */
export function checkType(event: CloudEvent): CloudEvent {
  const { type } = event;
  if (!type.startsWith('xstate.') && type !== '*' && type !== APPROVAL_PENDING && type !== APPROVAL_GRANTED)
    return event;
  const problem = `the type ${quote(type)} is refused: only the runtime gives a machine such events`;
  throw new CallboardError('INVALID_EVENT', `${problem}. Choose another type.`);
}

/** The `input` that the machine is given. */
export function inputOf(started: Started | undefined, key: string): unknown {
  return started ? decodeValue(started.checked ?? started.given) : { key };
}

/** The input with which this mail starts its actor, if it brings any. Throws if it may not start one. */
export function startedBy({ agent }: Actor, { type }: CloudEvent, mail: Mail): Started | undefined {
  const { input: schema, startOn } = agent.definition;
  if (type !== START) {
    const mayStart = startOn ? startOn.includes(type) : schema === undefined;
    if (!mayStart || (agent.readsInput && !schema)) throw notStarted(agent, type);
    if (!schema) return undefined;
  }
  const event = mail.read();
  const data = type === START ? event.data : agent.dataOf(event);
  if (data === undefined && !schema) {
    if (agent.readsInput) throw new CallboardError('INVALID_DATA', `${needsInput(agent)}, and \`start\` gave none.`);
    return undefined;
  }
  const given = encodeValue(data, 'input');
  const checked = schema ? encodeValue(agent.checkInput(data), 'input') : given;
  return checked === given ? { given } : { given, checked };
}

const needsInput = ({ name, readsInput }: Actor['agent']): string =>
  `agent "${name}": its machine reads \`input.${readsInput}\``;

function notStarted(agent: Actor['agent'], type: string): CallboardError {
  const { input, startOn } = agent.definition;
  const problem = `the actor has not started, and ${quote(type)} cannot start it`;
  if (agent.readsInput && !input) {
    const advice = 'Use `start`, or give the agent `input` and `startOn`.';
    return new CallboardError('NOT_STARTED', `${needsInput(agent)}, so ${problem}. ${advice}`);
  }
  const ways = startOn?.length
    ? `, or send one of ${startOn.map(quote).join(', ')}`
    : ', or list the type in `startOn`';
  return new CallboardError('NOT_STARTED', `agent "${agent.name}": ${problem}. Use \`start\` first${ways}.`);
}

/** JSON drops `undefined` fields, so equal inputs may differ in them, depending on how each was sent. */
function withoutUndefined(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutUndefined);
  if (!isPlainObject(value)) return value;
  const fields = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(fields.map(([name, item]) => [name, withoutUndefined(item)]));
}

/** Throws unless a second start has the input of the first. */
export function checkSameStart({ agent, key, started }: Actor, input: unknown): void {
  const same = (stored: string | undefined, value: unknown): boolean =>
    isDeepStrictEqual(withoutUndefined(stored && decodeValue(stored)), withoutUndefined(value));
  if (same(started?.given, input) || (!started && isDeepStrictEqual(input, inputOf(started, key)))) return;
  if (started && agent.definition.input && same(started.checked ?? started.given, agent.checkInput(input))) return;
  throw new CallboardError(
    'CONFLICT',
    `agent "${agent.name}": the actor ${quote(key)} was started with other input. Use another key for a new actor.`,
  );
}

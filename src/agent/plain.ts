import { CallboardError, messageOf, quote } from '../base/errors.js';
import type { CloudEvent, EventInput } from '../event/cloud-event.js';
import { checkExtensions } from '../event/validate.js';

/** An event as XState has it: a type, with the payload beside it. */
export interface PlainEvent {
  type: string;
  [field: string]: unknown;
}

/** A Date, a Map or the like has no fields to spread. */
export const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === '[object Object]';

/** A plain event as it travels: all its fields are a CloudEvent's `data`. What is no event is left to be refused. */
export function toEnvelope(given: PlainEvent): EventInput {
  if (!isPlainObject(given)) return given;
  const { type, ...data } = given;
  return { type, data };
}

/** The event that a plain machine gets. Data that has no fields to spread, such as text or a list, stays `data`. */
export function toPlain({ type, data }: CloudEvent): PlainEvent {
  if (!isPlainObject(data)) return data === undefined ? { type } : { type, data };
  const event = { type, ...data };
  event.type = type;
  return event;
}

/** Refuses a whole event whose payload stands beside `type`, where a CloudEvent has only attributes. */
export function checkNoPayloadBeside(event: CloudEvent): CloudEvent {
  try {
    checkExtensions(event);
    return event;
  } catch (error) {
    const problem = `${quote(event.type)} has a field beside \`type\` that a CloudEvent cannot carry (${messageOf(error)})`;
    const advice =
      'Put the payload in `data`. An agent with `plain: true` takes such fields, except through `publish`.';
    throw new CallboardError('INVALID_EVENT', `${problem}. ${advice}`);
  }
}

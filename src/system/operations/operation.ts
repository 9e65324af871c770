import type { Rule } from '../../base/settings.js';
import type { Backend } from '../node/backend.js';
import type { System } from './system.js';

type Right = 'view' | 'publish' | 'approve' | 'operate';

export type Method = (...args: never[]) => Promise<unknown> | AsyncIterable<unknown>;

/** One method of `System`, with all that any way of calling it needs to know. */
export interface Operation<Call extends Method = Method> {
  /** Its arguments before the options, in order, under the names that they have in an HTTP request. */
  params?: Record<string, Rule>;
  /** The fields of its last argument, the options object. */
  options?: Record<string, Rule>;
  /** The options that must be given. */
  required?: readonly string[];
  /** It is called for every event, so its rules are checked only over HTTP. `run` checks what it uses. */
  hot?: true;
  /** An operation that `consumes` removes the record that it names, so a repeat rejects with `NOT_FOUND`. */
  effect: 'reads' | 'changes' | 'consumes';
  /** It may rightly take long, so the HTTP service does not end it. */
  waits?: true;
  /** It returns an async iterable, and throws at once if its arguments are wrong. Over HTTP it is server-sent events. */
  streams?: true;
  /** Its `run` needs only a `Readable`, so it can read a store while no system runs. */
  stored?: true;
  /** What a caller over HTTP needs. Of several rights, any one is enough. */
  right: Right | readonly Right[];
  /** A right that the caller needs beside that. */
  alsoNeeds?: Right;
  /** Its HTTP route. An operation without one has a route that is written by hand. */
  http?: `${'GET' | 'POST'} /api/${string}`;
  /** Over HTTP the result is this field of an object, because it may be `undefined`. */
  field?: string;
  run(backend: Backend, ...args: Parameters<Call>): ReturnType<Call>;
}

/** A system without the methods that only make sense inside its own process. */
export type Operations = Omit<System, 'subscribe' | 'stop'>;

type Entries<Face, Prefix extends string = ''> = {
  [Name in keyof Face & string]: Face[Name] extends Method
    ? [`${Prefix}${Name}`, Face[Name]]
    : Entries<Face[Name], `${Name}.`>;
}[keyof Face & string];

/** The methods by their whole names, such as `audit.list`. */
export type Methods = { [Entry in Entries<Operations> as Entry[0]]: Entry[1] };

export type OperationName = keyof Methods;

/** The entries for these operations. */
export type Table<Names extends OperationName = OperationName> = { [Name in Names]: Operation<Methods[Name]> };

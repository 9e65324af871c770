import type { AnyStateMachine, EventFromLogic, StateValue } from 'xstate';
import type { input, ZodType } from 'zod';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import {
  arrayOf,
  checkSettings,
  custom,
  either,
  exactly,
  integer,
  isRecord,
  matching,
  oneOf,
  type Rule,
  rules,
  withDefaults,
} from '../base/settings.js';
import type { ProtobufDecoder } from '../event/body.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { PlainForm } from '../event/plain-message.js';
import { ID_PATTERNS_RULE } from '../identity/spiffe-id.js';
import type { EventSchemas, EventsOf } from './agent-types.js';
import { type Autostart, autostartOf } from './autostart.js';
import { type AnyTool, SCHEMA_RULE, TOOLS_RULE } from './define-tool.js';
import { NAME_RULE } from './names.js';
import type { TypedSubject, TypedSubscription } from './subject-types.js';
import { checkPattern, checkSubject } from './subjects.js';
import type { Envelope } from './turn-scope.js';

/** What happens when an actor's turn throws or runs too long. */
export interface Supervision {
  /** After a failed turn: `resume` keeps the last good state, `restart` begins again, `stop` takes no more events. */
  strategy: 'resume' | 'restart' | 'stop';
  /** A turn that runs longer is ended, and fails. */
  turnTimeoutMs: number;
  /** With more failures than this in `withinMs`, the actor backs off and its mail waits. */
  maxRestarts: number;
  withinMs: number;
  /** The first backoff. It doubles, up to `maxBackoffMs`, while the actor goes on failing. */
  backoffMs: number;
  maxBackoffMs: number;
}

/** What happens to the events that an actor cannot take yet. */
export interface MailboxSettings {
  /** How many events may wait for one actor. */
  size: number;
  /**
   * `wait` holds back `send` and `publish` while the mailbox is full. `drop-oldest` makes room. `keep-latest` also lets
   * an event replace a waiting one of the same type and source.
   */
  overflow: 'wait' | 'drop-oldest' | 'keep-latest';
  /**
   * What a waiting state does with an event that only a later state handles. `true` keeps it until the wait ends,
   * `false` ignores it as XState does, and a list keeps only these types.
   */
  postpone: boolean | readonly string[];
  /**
   * What becomes of postponed events when a later one is taken first and ends the wait. `refuse` makes dead letters of
   * them. `keep` gives them to the machine afterwards, which suits one that checks each against its present state.
   */
  overtaken: 'refuse' | 'keep';
  /** An event that is postponed for longer, while the system runs, becomes a dead letter. */
  maxPostponeMs: number;
}

/** A way for people to talk to an agent. */
export interface ChannelManifest {
  name: string;
  [detail: string]: unknown;
}

/** A subject pattern whose messages are no CloudEvents. The body of each is the data of an event of this type. */
export interface PlainSubscription {
  subject: string;
  type: string;
}

export type PlainSubject = PlainSubscription & PlainForm;

/** An actor's state as `migrate` takes and returns it. */
export interface StoredState {
  value: StateValue;
  context: Record<string, unknown>;
  /** Its running child machines, by id, if it has any. One that `migrate` does not return stays as it is. */
  children?: Record<string, StoredState>;
}

/** What an agent's `key` function is given. For a `plain` agent, the event's fields lie over its attributes. */
type KeyedEvent<Machine extends AnyStateMachine, Schemas extends EventSchemas, Plain> = Plain extends true
  ? EventFromLogic<Machine> & Partial<Envelope>
  : EventsOf<Schemas>;

/** What {@link defineAgent} takes. Only `name` and `machine` are required. */
export interface AgentOptions<
  Name extends string,
  Machine extends AnyStateMachine,
  Schemas extends EventSchemas,
  Plain extends boolean = false,
  Input extends ZodType | undefined = undefined,
  Replies extends EventSchemas = EventSchemas,
> {
  name: Name;
  machine: Machine;
  description?: string;
  /** XState's own conventions: an event is `{ type, ...fields }`, and a promise's rejection arrives as it was thrown. */
  plain?: Plain;
  /** The zod schema of the machine's input. An actor then starts only by `start` or `startOn`. */
  input?: Input;
  /** The event types that may start an actor. With `input`, the event's data is the input. */
  startOn?: readonly string[];
  /** The keys of actors that start with the system: once, however often it restarts and however many nodes it has. */
  autostart?: readonly (string | Autostart<Input extends ZodType ? input<Input> : unknown>)[];
  /** How long a finished actor and its output are kept. By default 30 days. */
  retainMs?: number;
  /**
   * NATS subject patterns of CloudEvents. `{ subject, types }` takes only those types there, and `{ types }` each type
   * only on the subject of its own name. `{ subject, type }` is for plain messages.
   */
  subscribe?: readonly (string | TypedSubscription | PlainSubscription)[];
  /** The zod schema of `data`, by event type. A mismatch is a dead letter; a type that is not listed is unchecked. */
  events?: Schemas;
  /** The zod schema of the reply, by the type of the ask's event. It types `ask`, and a `reply` that does not match fails. */
  replies?: Replies;
  /** The message type of protobuf bodies, by event type. */
  protobuf?: Record<string, ProtobufDecoder>;
  /**
   * Which actor an event is for: a function of the event, or a token of its NATS subject, counted from 1.
   * By default the `partitionkey` attribute, else `subject`.
   */
  key?: ((event: KeyedEvent<Machine, Schemas, Plain>) => string) | { subjectToken: number };
  /** Takes only events that one of these SPIFFE IDs signed. One that ends in `/*` stands for all below it. */
  signedBy?: readonly string[];
  /** The tools that the machine may name to `callTool`. Those that it invokes directly need not be listed. */
  tools?: readonly AnyTool[];
  /** For the manifest. `defineChatAgent` fills it in. */
  channels?: readonly ChannelManifest[];
  version?: number;
  /** Brings an actor that an earlier `version` stored up to this one. */
  migrate?(state: StoredState, fromVersion: number): StoredState;
  supervision?: Partial<Supervision>;
  mailbox?: Partial<MailboxSettings>;
  /** Keeps each actor's latest events for `recentEvents()` and `inspect`: this many, or 100 for `true`. */
  remember?: boolean | number;
  /** Keeps each actor's latest turns for `system.history`: this many, or 1,000 for `true`. */
  history?: boolean | number;
  /** Steps the machine with XState itself, although it could be compiled. */
  path?: 'reference';
}

const AGENT: unique symbol = Symbol.for('callboard.agent');

/** An agent's definition, with every default filled in. */
export interface Agent<
  Name extends string = string,
  Machine extends AnyStateMachine = AnyStateMachine,
  Schemas extends EventSchemas = EventSchemas,
  Plain extends boolean = boolean,
  Input extends ZodType | undefined = ZodType | undefined,
  Replies extends EventSchemas = EventSchemas,
> {
  readonly name: Name;
  readonly machine: Machine;
  readonly description: string | undefined;
  readonly plain: Plain;
  readonly input: Input;
  readonly startOn: readonly string[] | undefined;
  readonly autostart: readonly Autostart[];
  readonly retainMs: number;
  /** All its subject patterns, those of them that carry plain messages, and those that are only for some types. */
  readonly subscribe: readonly string[];
  readonly plainSubjects: readonly PlainSubject[];
  readonly typedSubjects: readonly TypedSubject[];
  readonly events: Schemas;
  readonly replies: Replies;
  readonly protobuf: Record<string, ProtobufDecoder>;
  readonly key: ((event: CloudEvent) => string) | { subjectToken: number } | undefined;
  readonly signedBy: readonly string[] | undefined;
  readonly tools: readonly AnyTool[];
  readonly channels: readonly ChannelManifest[];
  readonly version: number;
  readonly migrate: ((state: StoredState, fromVersion: number) => StoredState) | undefined;
  readonly supervision: Supervision;
  readonly mailbox: MailboxSettings;
  readonly remember: number;
  readonly history: number;
  readonly path: 'reference' | undefined;
}

const has = (value: unknown, member: string): boolean => typeof value === 'object' && value !== null && member in value;

const TYPES_RULE = arrayOf(rules.text, 'an array of event types');

const AGENT_RULES: Record<Exclude<keyof Agent, 'plainSubjects' | 'typedSubjects'>, Rule> = {
  name: NAME_RULE,
  machine: custom((value) => has(value, 'getInitialSnapshot') && has(value, 'root'), 'an XState v5 machine'),
  description: rules.text,
  plain: rules.boolean,
  input: SCHEMA_RULE,
  startOn: TYPES_RULE,
  autostart: rules.array,
  retainMs: either(integer(0), exactly(Infinity)),
  subscribe: rules.array,
  events: rules.object,
  replies: rules.object,
  protobuf: rules.object,
  key: either(
    rules.function,
    custom((value) => has(value, 'subjectToken'), '{ subjectToken: n }'),
  ),
  signedBy: ID_PATTERNS_RULE,
  tools: TOOLS_RULE,
  channels: arrayOf(
    custom((value) => has(value, 'name'), '{ name }'),
    'an array of { name }',
  ),
  version: integer(1),
  migrate: rules.function,
  supervision: rules.object,
  mailbox: rules.object,
  remember: either(rules.boolean, integer(1, 10_000)),
  history: either(rules.boolean, integer(1, 10_000)),
  path: oneOf('reference'),
};

const PLAIN_RULES: Record<keyof PlainSubscription, Rule> = {
  subject: rules.text,
  type: matching(/^(?!xstate\.|callboard\.)[^*]+$/, "one event type, with no wildcard, that is not the runtime's"),
};

const TYPED_RULES: Record<keyof TypedSubscription, Rule> = {
  subject: rules.text,
  types: custom(
    (types) =>
      Array.isArray(types) &&
      types.length > 0 &&
      types.every((type) => typeof type === 'string' && /^(?!xstate\.)[^*]+$/.test(type)),
    "an array of one or more event types, with no wildcard, that are not XState's",
  ),
};

const isTyped = (entry: unknown): entry is TypedSubscription => has(entry, 'types');

/** Gives each entry its subject. */
const entriesOf = (subscribe: readonly (string | TypedSubscription | PlainSubscription)[]) =>
  subscribe.flatMap((entry): (string | TypedSubject | PlainSubscription)[] => {
    if (!isTyped(entry)) return [entry];
    const { subject, types } = entry;
    return subject ? [{ subject, types: [...types] }] : types.map((type) => ({ subject: type, types: [type] }));
  });

const SUPERVISION_RULES: Record<keyof Supervision, Rule> = {
  strategy: oneOf('resume', 'restart', 'stop'),
  turnTimeoutMs: integer(10),
  maxRestarts: integer(0),
  withinMs: integer(1),
  backoffMs: integer(1),
  maxBackoffMs: integer(1),
};

const MAILBOX_RULES: Record<keyof MailboxSettings, Rule> = {
  size: integer(1),
  overflow: oneOf('wait', 'drop-oldest', 'keep-latest'),
  postpone: either(rules.boolean, TYPES_RULE),
  overtaken: oneOf('refuse', 'keep'),
  maxPostponeMs: integer(1),
};

const DEFAULT_SUPERVISION: Supervision = {
  strategy: 'resume',
  turnTimeoutMs: 5000,
  maxRestarts: 10,
  withinMs: 10_000,
  backoffMs: 50,
  maxBackoffMs: 5000,
};

const DEFAULT_MAILBOX: MailboxSettings = {
  size: 10_000,
  overflow: 'wait',
  postpone: true,
  overtaken: 'refuse',
  maxPostponeMs: 3_600_000,
};
const DEFAULT_RETAIN_MS = 30 * 24 * 3_600_000;

/**
 * Makes an XState machine an agent. Export it from the module that `createSystem` is given.
 *
 * @example
 * export const door = defineAgent({ name: 'door', subscribe: ['doors.>'], events, machine });
 */
export function defineAgent<
  const Name extends string,
  Machine extends AnyStateMachine,
  Schemas extends EventSchemas = EventSchemas,
  const Plain extends boolean = false,
  Input extends ZodType | undefined = undefined,
  Replies extends EventSchemas = EventSchemas,
>(
  options: AgentOptions<Name, Machine, Schemas, Plain, Input, Replies>,
): Agent<Name, Machine, Schemas, Plain, Input, Replies> {
  check(options as unknown as AgentOptions<string, AnyStateMachine, EventSchemas>);
  const { protobuf = {} } = options;
  const subscribe = entriesOf(options.subscribe ?? []);
  const detailed = subscribe.filter((entry) => typeof entry !== 'string');
  const agent: Agent<Name, Machine, Schemas, Plain, Input, Replies> = {
    name: options.name,
    machine: options.machine,
    description: options.description,
    plain: (options.plain ?? false) as Plain,
    input: options.input as Input,
    startOn: options.startOn,
    autostart: autostartOf(options.name, options.autostart ?? [], options.input),
    retainMs: options.retainMs ?? DEFAULT_RETAIN_MS,
    subscribe: [...new Set(subscribe.map((entry) => (typeof entry === 'string' ? entry : entry.subject)))],
    plainSubjects: detailed
      .filter((entry) => 'type' in entry)
      .map(({ subject, type }) => ({ subject, type, ...(Object.hasOwn(protobuf, type) && { protobuf: true }) })),
    // Entries add up, so a pattern that is also given bare is for every type.
    typedSubjects: detailed.filter((entry) => 'types' in entry).filter(({ subject }) => !subscribe.includes(subject)),
    events: options.events ?? ({} as Schemas),
    replies: options.replies ?? ({} as Replies),
    protobuf,
    key: options.key as Agent['key'],
    signedBy: options.signedBy,
    tools: options.tools ?? [],
    channels: options.channels ?? [],
    version: options.version ?? 1,
    migrate: options.migrate,
    supervision: withDefaults(DEFAULT_SUPERVISION, options.supervision),
    mailbox: withDefaults(DEFAULT_MAILBOX, options.mailbox),
    remember: options.remember === true ? 100 : options.remember || 0,
    history: options.history === true ? 1000 : options.history || 0,
    path: options.path,
  };
  return Object.assign(agent, { [AGENT]: true });
}

export function isAgent(value: unknown): value is Agent {
  return typeof value === 'object' && value !== null && AGENT in value;
}

function check(options: AgentOptions<string, AnyStateMachine, EventSchemas>): void {
  const owner = typeof options?.name === 'string' ? `agent ${quote(options.name)}` : 'defineAgent';
  checkSettings('INVALID_AGENT', owner, options, AGENT_RULES, ['name', 'machine']);
  checkSettings('INVALID_AGENT', `${owner}: supervision`, options.supervision ?? {}, SUPERVISION_RULES);
  checkSettings('INVALID_AGENT', `${owner}: mailbox`, options.mailbox ?? {}, MAILBOX_RULES);
  if (typeof options.key === 'object') {
    checkSettings('INVALID_AGENT', `${owner}: key`, options.key, { subjectToken: integer(1) }, ['subjectToken']);
  }
  const refuse = (problem: string): never => {
    throw new CallboardError('INVALID_AGENT', `${owner}: ${problem}`);
  };
  for (const entry of options.subscribe ?? []) {
    const where = `${owner}: subscribe`;
    if (isTyped(entry)) checkSettings('INVALID_AGENT', where, entry, TYPED_RULES, ['types']);
    else if (isRecord(entry)) checkSettings('INVALID_AGENT', where, entry, PLAIN_RULES, ['subject', 'type']);
    try {
      // A `subject` that is there but undefined is a mistake, and not the short form.
      if (isTyped(entry) && !has(entry, 'subject')) for (const type of entry.types) checkSubject(type);
      else checkPattern(isRecord(entry) ? entry.subject : entry);
    } catch (error) {
      refuse(messageOf(error));
    }
  }
  for (const [type, schema] of [options.events, options.replies].flatMap((each) => Object.entries(each ?? {}))) {
    if (!has(schema, '_zod')) refuse(`the schema of ${quote(type)} is not a zod 4 schema.`);
  }
  for (const [type, decoder] of Object.entries(options.protobuf ?? {})) {
    if (typeof decoder !== 'function' && !has(decoder, 'decode')) {
      refuse(`the protobuf type of ${quote(type)} must be a protobufjs type or a function that takes bytes.`);
    }
  }
}

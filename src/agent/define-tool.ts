import { fromPromise, type PromiseActorLogic } from 'xstate';
import type { input, output, ZodType } from 'zod';
import { MAX_TIMEOUT_MS } from '../base/clock.js';
import { CallboardError, quote } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import {
  arrayOf,
  checkSettings,
  custom,
  either,
  exactly,
  integer,
  isRecord,
  type Rule,
  rules,
  withDefaults,
} from '../base/settings.js';
import type { EventInput } from '../event/cloud-event.js';
import type { CallConversation } from './call-conversation.js';
import { NAME_RULE } from './names.js';
import type { PlainEvent } from './plain.js';

/** A service that has been given no type: any member can be read or called. */
export interface UntypedService {
  readonly [member: string]: UntypedService;
  (...args: unknown[]): Promise<unknown>;
}

/** What a tool is given besides its input. Name the type of `services` by annotating this parameter. */
export interface ToolContext<Services = Record<string, UntypedService>> {
  /** The same for every attempt at one call, so it can serve as an idempotency key. */
  callId: string;
  /** Aborts when the call times out, or its state is left, or the system stops. */
  signal: AbortSignal;
  /** The system's `services`. An isolated tool gets those of the agents module's `services()` export. */
  services: Services;
  agent: string;
  key: string;
  /** Counted from 1. */
  attempt: number;
  /** The system's. An isolated tool's writes to standard error. */
  logger: Logger;
  /** The names of the agent's tools that are switched on. */
  enabledTools: readonly string[];
  /** The authenticated caller whose request led to the call, if there is one. */
  caller?: string | undefined;
  /** Sends the calling actor an event, which it gets before the result. Once the attempt has ended, it does nothing. */
  send(event: EventInput | PlainEvent): void;
  /** Publishes `callboard.call.progress` for whoever listens now. It is not stored. */
  progress(data: unknown): void;
}

/** What a limit's `by` is given. */
export interface LimitedCall<Input = unknown> extends Pick<ToolContext, 'agent' | 'key' | 'caller'> {
  input: Input;
}

/**
 * At most `limit` runs begin within any `perMs`, on one node: for each tenant that `by` names, or else in all.
 *
 * @example
 * rateLimit: { limit: 100, perMs: 60_000, by: ({ input }) => input.shop }
 */
export interface RateLimit<Input = unknown> {
  limit: number;
  perMs: number;
  by?(call: LimitedCall<Input>): string | number | undefined;
}

/**
 * At most `limit` calls run at once for each tenant that `by` names, and `total` for all, on one node.
 *
 * @example
 * concurrency: { limit: 4, by: ({ caller }) => caller }
 */
export interface Concurrency<Input = unknown> {
  limit: number;
  by(call: LimitedCall<Input>): string | number | undefined;
  /** By default 256, or `limit` if that is more. */
  total?: number | undefined;
}

export interface ToolSettings<Input = unknown> {
  /** It may run again, with the same `callId`, after a failure or a crash. */
  idempotent: boolean;
  /** How often an idempotent tool is tried again after it throws or times out. */
  retries: number;
  /** An idempotent tool is tried again for this long from its first attempt, also after restarts. */
  retryForMs: number | undefined;
  /** The wait before the first retry. It doubles with each. */
  backoffMs: number;
  /** Then `signal` aborts and the call fails with `TIMEOUT`. */
  timeoutMs: number;
  /** A call that has not started this long after it was made, or approved, fails with `EXPIRED`. */
  validForMs: number;
  /** How many calls may run at once on one node. */
  concurrency: number | Concurrency<Input>;
  /** How many runs may begin in a period on one node. */
  rateLimit: RateLimit<Input> | undefined;
  /** Runs on a pool of worker threads, for CPU-heavy work. */
  isolated: boolean;
  /** When false it is not offered to models, and a call is denied. */
  enabled: boolean;
  /** Fields of the input, as dotted paths, that are kept out of audit records and approvals. `true` hides all of it. */
  secret: readonly string[] | true;
}

/** What {@link defineTool} takes. Only `name`, `input` and `run` are required. */
export interface ToolOptions<Schema extends ZodType, Output, Services> extends Partial<ToolSettings<output<Schema>>> {
  name: string;
  /** For models and MCP. */
  description?: string;
  input: Schema;
  run(input: output<Schema>, context: ToolContext<Services>): Output | PromiseLike<Output>;
  /** Lets go of what `run` opened. Called when a system in whose host thread the tool has run stops. */
  close?(): unknown;
}

/** A tool, with every default filled in. */
export interface ToolDefinition extends ToolSettings {
  name: string;
  description: string | undefined;
  /** Absent for one of XState's own logics. */
  input: ZodType | undefined;
  /** It is a callback or an observable, which runs until it is stopped. */
  lasting?: boolean;
  /** What it throws reaches the machine as it is, and not as a `ToolError`. */
  throwsAsIs?: boolean;
  /** What a model is told of a tool that can change while the system runs. It never rejects. */
  describe?(): Promise<{ description: string | undefined; inputSchema: Record<string, unknown> } | undefined>;
  run(input: unknown, context: ToolContext<unknown>): unknown;
  close?: (() => unknown) | undefined;
}

/** An XState promise logic, to be invoked. */
export type Tool<Input = unknown, Output = unknown> = PromiseActorLogic<Output, Input> & {
  readonly tool: ToolDefinition;
};

/** A tool of any input and output. */
export interface AnyTool {
  readonly tool: ToolDefinition;
  /** The agent that it asks, which must be one of the system's. */
  readonly asks?: string;
  /** That agent is a chat agent, and is given a task. */
  readonly delegates?: boolean;
}

export const DEFAULT_CONCURRENCY = 256;

export const DEFAULT_TOOL_SETTINGS: ToolSettings = {
  idempotent: false,
  retries: 2,
  retryForMs: undefined,
  backoffMs: 200,
  timeoutMs: 120_000,
  validForMs: 300_000,
  concurrency: DEFAULT_CONCURRENCY,
  rateLimit: undefined,
  isolated: false,
  enabled: true,
  secret: [],
};

export const SCHEMA_RULE = custom((value) => isRecord(value) && '_zod' in value, 'a zod 4 schema');

export const TOOLS_RULE = arrayOf(
  custom((value) => isTool(value), 'a tool'),
  'an array of tools made by defineTool',
);

export const TOOL_RULES: Record<Exclude<keyof ToolDefinition, 'lasting' | 'throwsAsIs' | 'describe'>, Rule> = {
  name: NAME_RULE,
  description: rules.text,
  input: SCHEMA_RULE,
  run: rules.function,
  close: rules.function,
  idempotent: rules.boolean,
  retries: integer(0, 100),
  backoffMs: integer(1),
  timeoutMs: integer(1, MAX_TIMEOUT_MS),
  validForMs: integer(1),
  retryForMs: either(integer(1), exactly(Infinity), 'a whole number, at least 1'),
  concurrency: either(integer(1), rules.object, 'a whole number, at least 1, or { limit, by }'),
  rateLimit: rules.object,
  isolated: rules.boolean,
  enabled: rules.boolean,
  secret: either(exactly(true), arrayOf(rules.text, 'an array of field paths')),
};

const TOOL = Symbol.for('callboard.tool');

/**
 * Something that acts on the world. A machine invokes it, and each call passes the policy and is audited.
 *
 * @example
 * const unlock = defineTool({
 *   name: 'door.unlock',
 *   input: z.object({ door: z.string() }),
 *   run: ({ door }, { services, signal }: ToolContext<{ locks: Locks }>) => services.locks.open(door, signal),
 * });
 */
export function defineTool<Schema extends ZodType, Output, Services = Record<string, UntypedService>>(
  options: ToolOptions<Schema, Output, Services>,
): Tool<input<Schema>, Output> {
  const owner = typeof options?.name === 'string' ? `tool ${quote(options.name)}` : 'defineTool';
  checkSettings('INVALID_AGENT', owner, options, TOOL_RULES, ['name', 'input', 'run']);
  const { name, description, input, run, close, retryForMs, concurrency, rateLimit } = options;
  const limit = { limit: integer(1), by: rules.function };
  if (typeof concurrency === 'object')
    checkSettings('INVALID_AGENT', `${owner}: concurrency`, concurrency, { ...limit, total: integer(1) }, [
      'limit',
      'by',
    ]);
  if (rateLimit)
    checkSettings('INVALID_AGENT', `${owner}: rateLimit`, rateLimit, { ...limit, perMs: integer(1) }, [
      'limit',
      'perMs',
    ]);
  // A call that is worth retrying for an hour is also worth starting after an outage of that length.
  const patient = retryForMs && {
    retries: Infinity,
    validForMs: Math.max(DEFAULT_TOOL_SETTINGS.validForMs, retryForMs),
  };
  const tool = {
    ...withDefaults({ ...DEFAULT_TOOL_SETTINGS, ...patient }, options),
    name,
    description,
    input,
    run,
    close,
  } as ToolDefinition;
  if ((options.retries || retryForMs) && !tool.idempotent) {
    throw new CallboardError(
      'INVALID_AGENT',
      `${owner}: only an idempotent tool can be tried again. Set \`idempotent\`, or drop \`${retryForMs ? 'retryForMs' : 'retries'}\`.`,
    );
  }
  const unknown = tool.secret === true ? undefined : tool.secret.find((path) => !mayHave(input, path.split('.')));
  if (unknown) {
    const advice = /[*[]/.test(unknown) ? ' A path passes through arrays by itself, as in "cards.pin".' : '';
    throw new CallboardError(
      'INVALID_AGENT',
      `${owner}: \`secret\` names ${quote(unknown)}, which its input does not have.${advice}`,
    );
  }
  return Object.assign(runtimeLogic<Output, input<Schema>>(owner), { tool, [TOOL]: true });
}

/** Whether a value of the schema can have this path. A schema that does not list its fields can have any plain one. */
function mayHave(schema: ZodType, path: string[]): boolean {
  const [field, ...rest] = path;
  if (field === undefined) return true;
  type Parts = { shape?: Record<string, ZodType>; catchall?: ZodType; element?: ZodType; innerType?: ZodType };
  const { shape, catchall, element, innerType } = schema._zod.def as Parts;
  if (innerType) return mayHave(innerType, path);
  if (element) return mayHave(element, /^\d+$/.test(field) ? rest : path);
  if (shape && Object.hasOwn(shape, field)) return mayHave(shape[field]!, rest);
  return (!shape || (catchall !== undefined && catchall._zod.def.type !== 'never')) && !/[*[]/.test(path.join());
}

export function isTool(value: unknown): value is AnyTool {
  return typeof value === 'object' && value !== null && TOOL in value;
}

/** The runtime never starts this promise. Under XState's own `createActor` it fails, as nothing may go round the gate. */
export function runtimeLogic<Output, Input>(what: string): PromiseActorLogic<Output, Input> {
  return fromPromise<Output, Input>(async () => {
    throw new CallboardError(
      'TURN_FAILED',
      `${what} runs only under callboard. In a test, use createTestSystem from callboard/testing.`,
    );
  });
}

const CALL_TOOL = Symbol.for('callboard.callTool');

type CallToolInput = { tool: string; input: unknown; conversation?: CallConversation | undefined };

/**
 * An actor logic that calls one of the agent's `tools` by name, for a machine that chooses at run time.
 *
 * @example
 * invoke: { src: callTool, input: ({ context }) => ({ tool: context.step.tool, input: context.step.input }) }
 */
export const callTool: PromiseActorLogic<unknown, CallToolInput> = Object.assign(
  runtimeLogic<unknown, CallToolInput>('callTool'),
  { [CALL_TOOL]: true },
);

export function isCallTool(logic: object): boolean {
  return CALL_TOOL in logic;
}

/** The name of the tool that an agent invokes as `src`. */
export function toolName(agent: string, src: string, logic: object): string {
  return isTool(logic) ? logic.tool.name : `${agent}.${src}`;
}

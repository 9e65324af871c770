import type { ZodError, ZodSafeParseResult, ZodType } from 'zod';
import { z } from 'zod';
import { cannotStart } from '../agent/autostart.js';
import { chartOf } from '../agent/chart-of.js';
import { cronsOf } from '../agent/cron.js';
import type { Agent } from '../agent/define-agent.js';
import { isTool } from '../agent/define-tool.js';
import { checkKey, keyBy } from '../agent/keys.js';
import { toPlain } from '../agent/plain.js';
import { joinSecrets, type SecretFields, scrubberOfFields, secretsOfTool } from '../agent/secret-fields.js';
import { SubjectTypes } from '../agent/subject-types.js';
import { takesIn } from '../agent/subjects.js';
import { CallboardError, isCallboardError, messageOf, quote } from '../base/errors.js';
import { decodeBody, type ProtobufDecoder } from '../event/body.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { PlainForm } from '../event/plain-message.js';
import { extensionsOf } from '../event/validate.js';
import type { ChartEvent } from '../statechart/chart.js';
import type { Chart } from '../statechart/create-chart.js';
import type { Logic } from '../statechart/logic.js';
import type { Way } from './mail.js';
import { type Mark, setMark, type TurnWatch } from './mark.js';

const MAX_ISSUES_NAMED = 5;

/** Whose data a schema checks: an event's, that of the reply to one or, if absent, the input. */
type Checked = CloudEvent | { replyTo: string; type?: undefined; datacontenttype?: undefined } | undefined;

/** An agent, made ready to run in this thread. Throws if its machine cannot be durable. */
export class RunningAgent {
  readonly name: string;
  readonly chart: Chart;
  /** A field of the input that a `plain` machine cannot start without. */
  readonly readsInput: string | undefined;
  /** The fields that its tools name as secret, if there are any. */
  readonly secrets: SecretFields | undefined;
  /** The expressions of its `cron` timers, by machine and timer id. */
  readonly crons: ReadonlyMap<Logic, ReadonlyMap<string, string>>;
  /** Set if it takes only some types on some subjects. */
  readonly subjectTypes: SubjectTypes | undefined;
  /** The size of the last record saved for any of its actors, and a count that picks the turns that refresh it. */
  recordBytes = 0;
  unsampled = 0;
  readonly #schemas = new Map<string, ZodType>();
  readonly #protobuf: Map<string, ProtobufDecoder>;
  readonly #mark: Mark = { mark0: 0, mark1: 0, mark2: 0 };

  constructor(
    readonly definition: Agent,
    readonly index: number,
  ) {
    this.name = definition.name;
    this.chart = chartOf(definition);
    this.subjectTypes = definition.typedSubjects.length > 0 ? new SubjectTypes(definition) : undefined;
    this.readsInput = definition.plain ? neededField(this.chart) : undefined;
    const bare = this.readsInput && !definition.input && definition.autostart.find(({ input }) => input === undefined);
    if (bare) throw cannotStart(this.name, bare.key, `its machine reads \`input.${this.readsInput}\``);
    const crons = this.chart.machines.map((machine) => [machine, cronsOf(machine)] as const);
    this.crons = new Map(crons.filter(([, byId]) => byId.size > 0));
    const tools = [...definition.tools, ...this.chart.calls.map(({ logic }) => logic.source)];
    this.secrets = joinSecrets(tools.map((each) => (isTool(each) ? secretsOfTool(each.tool) : undefined)));
    for (const [type, schema] of Object.entries(definition.events)) this.#schemas.set(type, z.compile(schema));
    this.#protobuf = new Map(Object.entries(definition.protobuf));
  }

  /** The event's body, decoded but not checked. For a plain event with no body, its extension attributes. */
  dataOf(event: CloudEvent): unknown {
    if (event.data instanceof Uint8Array) return decodeBody(event, this.#protobuf.get(event.type));
    return event.data === undefined && this.definition.plain ? extensionsOf(event) : event.data;
  }

  /** Turns the event's body into the `data` that the machine expects, in place, or throws `INVALID_DATA`. */
  prepare(event: CloudEvent): void {
    const given = this.dataOf(event);
    const schema = this.#schemas.get(event.type);
    const data = schema === undefined ? given : this.#check(schema, given, event);
    if (data !== event.data) event.data = data;
  }

  /** What the schema makes of an actor's input. Throws `INVALID_DATA`. */
  checkInput(input: unknown): unknown {
    return this.#check(this.definition.input!, input, undefined);
  }

  /** What the schema, if there is one, makes of the reply to an ask of this type. Throws `INVALID_DATA`. */
  checkReply(type: string, data: unknown): unknown {
    const { replies } = this.definition;
    return Object.hasOwn(replies, type) ? this.#check(replies[type]!, data, { replyTo: type }) : data;
  }

  /** A prepared event as the machine gets it. */
  eventFor(event: CloudEvent): ChartEvent {
    return this.definition.plain ? toPlain(event) : event;
  }

  /** Whether its machine, `startOn` or `events` names the type. */
  knows(type: string): boolean {
    return this.chart.knows(type) || this.#schemas.has(type) || this.definition.startOn?.includes(type) === true;
  }

  subscribesTo(subject: string): boolean {
    return this.definition.subscribe.some((pattern) => takesIn(pattern, subject));
  }

  /** Whether the `types` of its subscriptions rule out an event that came on a subject. */
  refusesOn(subject: string | undefined, type: string): subject is string {
    return subject !== undefined && this.subjectTypes?.allows(subject, type) === false;
  }

  /** Throws if they do. */
  checkOn(subject: string | undefined, type: string): void {
    if (this.refusesOn(subject, type))
      throw new CallboardError('TYPE_NOT_ALLOWED', this.subjectTypes!.refusal(subject, type));
  }

  /** How it takes the plain messages on a subject, if it does. */
  formOn(subject: string): PlainForm | undefined {
    return this.definition.plainSubjects.find((plain) => takesIn(plain.subject, subject));
  }

  /** A stored event as this code reads it. Another release may have given a plain message another type. */
  reread({ event, plain }: { event: CloudEvent } & Way): CloudEvent {
    const form = plain && this.formOn(event.source);
    return form ? { ...event, type: form.type } : event;
  }

  /** The key of an event's actor. `at` has the NATS subject that the event came on. Throws if there is none. */
  keyOf(event: CloudEvent, at: { subject: string }, watch: TurnWatch): string {
    const { key: rule } = this.definition;
    if (typeof rule !== 'function') return keyBy(rule, this.name, event, at);
    const key = this.#call(rule, { ...event }, watch);
    checkKey(this.name, key);
    return key;
  }

  /** A key function is user code that may never return, so it is watched as a turn is. */
  #call(keyFunction: (event: CloudEvent) => string, event: CloudEvent, watch: TurnWatch): string {
    const verdict = watch.begin(this.index, setMark(this.#mark, this.name, event.source, event.id));
    try {
      if (verdict !== undefined) throw new CallboardError('INVALID_KEY', `while finding the event's key, ${verdict}`);
      this.prepare(event);
      try {
        return keyFunction(this.definition.plain ? { ...event, ...toPlain(event) } : event);
      } catch (error) {
        throw this.#scrubbed(error, event.data);
      }
    } finally {
      watch.end();
    }
  }

  #check(schema: ZodType, value: unknown, event: Checked): unknown {
    let result: ZodSafeParseResult<unknown>;
    try {
      result = schema.safeParse(value);
    } catch (error) {
      throw error instanceof z.core.$ZodAsyncError ? this.#cannotWait(event) : this.#scrubbed(error, value);
    }
    if (!result.success) throw this.#mismatch(value, event, result.error);
    return result.data;
  }

  /** Done here because only here is the data at hand as it was decoded: a dead letter has a protobuf body as bytes. */
  #scrubbed(error: unknown, data: unknown): unknown {
    if (!this.secrets) return error;
    const scrub = scrubberOfFields(this.secrets, () => [data]);
    const message = scrub(messageOf(error));
    if (isCallboardError(error)) return new CallboardError(error.code, message);
    return Object.assign(new Error(message), {
      stack: error instanceof Error ? scrub(String(error.stack)) : undefined,
    });
  }

  /** Replaces zod's error, whose advice to call `parseAsync` the user cannot follow. */
  #cannotWait(event: Checked): CallboardError {
    const problem = `the schema of ${nameOf(event)} has an \`async\` check, but a turn cannot wait`;
    return new CallboardError('INVALID_DATA', `agent "${this.name}": ${problem}. Move that check into a tool.`);
  }

  #mismatch(value: unknown, event: Checked, { issues }: ZodError): CallboardError {
    const root =
      event === undefined ? 'input' : event.type === undefined ? 'reply' : this.definition.plain ? 'event' : 'data';
    const scrub = this.secrets ? scrubberOfFields(this.secrets, () => [value]) : String;
    const named = issues
      .slice(0, MAX_ISSUES_NAMED)
      .map(({ path, message }) => `${[root, ...path.map(String)].join('.')}: ${scrub(message)}`.slice(0, 300));
    if (issues.length > named.length) named.push(`and ${issues.length - named.length} more`);
    const hint =
      value instanceof Uint8Array && /protobuf/i.test(event?.datacontenttype ?? '')
        ? " The body is protobuf: give its message type in the agent's `protobuf` setting."
        : '';
    return new CallboardError(
      'INVALID_DATA',
      `agent "${this.name}": ${nameOf(event)} does not match its schema: ${named.join('; ')}.${hint}`,
    );
  }
}

const nameOf = (event: Checked): string =>
  event === undefined
    ? 'the input'
    : event.type === undefined
      ? `the reply to ${quote(event.replyTo)}`
      : quote(event.type);

/**
 * Finds a field of the input that the machine cannot start without. An event starts an actor with the input `{ key }`,
 * so a machine on which `createActor` would throw for lack of input would instead run with `undefined` in its context.
 */
function neededField(chart: Chart): string | undefined {
  const contextFrom = (input: unknown): unknown[] | undefined => {
    try {
      return Object.values(chart.root.initialContext(input, chart.selfOf(''), () => null) as object);
    } catch {
      return undefined;
    }
  };
  if (!chart.root.takesInput || contextFrom(undefined)) return undefined;
  let missing: string | undefined;
  const get = (input: { key: string }, name: string | symbol): unknown => {
    if (name !== 'key' && typeof name === 'string') missing ??= name;
    return Reflect.get(input, name);
  };
  return contextFrom(new Proxy({ key: '' }, { get }))?.includes(undefined) === false ? undefined : missing;
}

export function runAgents(agents: readonly Agent[]): Map<string, RunningAgent> {
  return new Map(agents.map((agent, index) => [agent.name, new RunningAgent(agent, index)]));
}

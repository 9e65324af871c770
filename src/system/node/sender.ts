import type { Output } from '../../actor/mail.js';
import { START } from '../../actor/start.js';
import { DEFAULT_ASK_TIMEOUT_MS } from '../../agent/ask.js';
import { actorId, checkKey, keyInSubject, routingKey } from '../../agent/keys.js';
import { unknownAgent } from '../../agent/load-agents.js';
import { checkNoPayloadBeside, type PlainEvent, toEnvelope } from '../../agent/plain.js';
import type { AgentInfo } from '../../agent/release.js';
import { checkSubject } from '../../agent/subjects.js';
import { CallboardError, quote } from '../../base/errors.js';
import { checkSettings, matching } from '../../base/settings.js';
import type { CloudEvent, EventInput } from '../../event/cloud-event.js';
import { completeEvent } from '../../event/complete.js';
import { encodeJson } from '../../event/encode.js';
import { toJsonValue } from '../../event/encode-value.js';
import { checkSize, MAX_MESSAGE_BYTES } from '../../event/limits.js';
import type { Capacity, Submission, Withdrawal } from '../../router/admission.js';
import type { AskOptions, SendOptions } from '../operations/system.js';
import type { Asking } from './asks.js';
import type { InputWriter } from './input.js';
import type { Program } from './program.js';

/** With `start`, what is sent is the actor's input instead of an event. */
export interface MailOptions extends SendOptions {
  start?: true;
  /** The answer is the actor's state after the turn. */
  applies?: true;
  /** The event is a CloudEvent already, even if the agent is plain. */
  enveloped?: true;
  /** The event reached the node before it could stop listening, so a stop that has begun does not refuse it. */
  whileStopping?: true;
}

export const PERSON_RULE = matching(/^(?=.*\S).{1,1024}$/s, 'a name, in at most 1,024 characters');

const NO_OPTIONS = {};

/** One event on its way in. Thousands may wait for their commits, so it lets go of the event once that is handed on. */
class Sending implements Submission {
  inOrder = false;

  constructor(
    private readonly input: InputWriter,
    private output: Output | undefined,
    readonly type: string,
    readonly actorIds: () => string[],
    readonly signal: Withdrawal | undefined,
    private readonly asking: Asking | undefined,
  ) {}

  get asks(): boolean {
    return this.asking !== undefined;
  }

  capacity(): Capacity {
    return this.input.capacityFor(this.output!);
  }

  submit(): Promise<void> {
    const output = this.output!;
    this.output = undefined;
    if (this.asking) this.asking.accepted = true;
    return this.input.submit(output);
  }
}

/** Accepts the host program's events. An event with a bad attribute or bad data is accepted, as a dead letter. */
export class Sender {
  readonly #agents: Map<string, AgentInfo>;
  readonly #defaults: { id: () => string; source: string };

  constructor(
    private readonly program: Program,
    private readonly input: InputWriter,
  ) {
    this.#agents = new Map(program.releases.own.agents.map((agent) => [agent.name, agent]));
    this.#defaults = { id: program.newId, source: `/${program.deps.name}` };
  }

  checkActor(agent: string, key: string): void {
    this.agentNamed(agent);
    checkKey(agent, key);
  }

  /** An agent of this code or of a later release. A request for one of those may come to any node during a deploy. */
  agentNamed(name: string): AgentInfo {
    const own = this.#agents.get(name);
    if (own) return own;
    const { gaps, all } = this.program.releases;
    if (!gaps.some(({ agent, later }) => agent === name && later)) throw unknownAgent(name, this.#agents.keys());
    return all.flatMap(({ agents }) => agents).findLast((agent) => agent.name === name)!;
  }

  send(agent: string, key: string, given: unknown, options: MailOptions = NO_OPTIONS, asking?: Asking): Promise<void> {
    this.checkActor(agent, key);
    const { id, start, enveloped } = options;
    const replyTo = asking?.replyTo;
    const { plain } = this.agentNamed(agent);
    const written = start
      ? { type: START, data: given }
      : plain && !enveloped
        ? toEnvelope(given as PlainEvent)
        : (given as EventInput);
    const whole = this.#complete(written, id);
    if (replyTo && (id !== undefined || written.id != null)) replyTo.repeatable = true;
    if (replyTo && options.applies) replyTo.applies = true;
    const text = JSON.stringify({ agent, key, event: toJsonValue(whole, 'event'), replyTo, start });
    checkSize(start ? 'the input' : 'the event', text.length, MAX_MESSAGE_BYTES);
    return this.#admit(
      { kind: 'letter', key, text, counted: true, hops: 0 },
      whole.type,
      () => [actorId(agent, key)],
      options,
      asking,
    );
  }

  publish(subject: string, given: EventInput, options: SendOptions = NO_OPTIONS): Promise<void> {
    checkSubject(subject);
    const event = this.#complete(given, options.id);
    const json = encodeJson(event);
    checkSize('the event', json.length, MAX_MESSAGE_BYTES);
    this.program.broker?.checkSize(json);
    if (this.program.broker?.connected === false && !this.program.stopped) {
      throw new CallboardError('NATS_UNAVAILABLE', 'the connection to NATS is down. Publish the event again later.');
    }
    const key = routingKey(event);
    return this.#admit(
      { kind: 'event', subject, key, json, hops: 0 },
      event.type,
      () => this.#receivers(subject, key),
      options,
    );
  }

  ask(
    agent: string,
    key: string,
    given: unknown,
    options: AskOptions & Pick<MailOptions, 'start' | 'applies'> = {},
  ): Promise<unknown> {
    const { timeoutMs = DEFAULT_ASK_TIMEOUT_MS, signal } = options;
    checkTimeout(timeoutMs);
    return this.program.asks.ask({ agent, key, timeoutMs, signal }, (asking) =>
      this.send(agent, key, given, options, asking),
    );
  }

  /** The whole event for a broadcast. */
  eventFor(agent: string, given: unknown, id: string | undefined): CloudEvent {
    return this.#complete(this.agentNamed(agent).plain ? toEnvelope(given as PlainEvent) : (given as EventInput), id);
  }

  #complete(given: EventInput, id: string | undefined): CloudEvent {
    const event = checkNoPayloadBeside(completeEvent(given, this.#defaults));
    if (id === undefined) return event;
    if (typeof id !== 'string' || id === '') {
      throw new CallboardError(
        'INVALID_OPTION',
        `the option \`id\` must be a string that is not empty, not ${quote(id)}.`,
      );
    }
    event.id = id;
    return event;
  }

  /** The admission queues of an event. Only a shard may run a key function, so such an agent has a single queue. */
  #receivers(subject: string, usualKey: string): string[] {
    const route = this.program.routes.of(subject);
    if (route.agents.length === 0) return [''];
    return route.agents.map((name) => {
      const rule = this.#agents.get(name)?.key;
      const key =
        typeof rule === 'object' ? keyInSubject(rule, route.subject) : rule === 'default' ? usualKey : undefined;
      return key === undefined ? name : actorId(name, key);
    });
  }

  #admit(
    output: Output,
    type: string,
    actorIds: () => string[],
    { signal, caller, whileStopping }: MailOptions,
    asking?: Asking,
  ): Promise<void> {
    const { program, input } = this;
    if (program.stopped && !whileStopping) throw program.stopped;
    input.checkAccepting?.();
    const withdrawal = asking ?? signal;
    if (withdrawal?.aborted) throw withdrawal.reason;
    if (caller !== undefined) {
      checkSettings('INVALID_OPTION', 'the options', { caller }, { caller: PERSON_RULE });
      output.caller = caller;
    }
    output.trace = program.deps.telemetry.activeTrace();
    const sending = new Sending(input, output, type, actorIds, withdrawal, asking);
    sending.inOrder = output.kind === 'event' && program.durables.subjects.mark(output);
    return program.admission.admit(sending);
  }
}

function checkTimeout(timeoutMs: number): void {
  if (Number.isFinite(timeoutMs) && timeoutMs > 0) return;
  throw new CallboardError('INVALID_OPTION', `ask: timeoutMs must be a positive number, not ${quote(timeoutMs)}.`);
}

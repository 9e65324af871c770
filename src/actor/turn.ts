import type { EmittedEvent } from '../agent/agent-types.js';
import { type AskInput, askInputOf, DEFAULT_ASK_TIMEOUT_MS, isAsk } from '../agent/ask.js';
import { checkConversation } from '../agent/call-conversation.js';
import { isCallTool, isTool, toolName } from '../agent/define-tool.js';
import { checkKey } from '../agent/keys.js';
import { unknownAgent } from '../agent/load-agents.js';
import { checkNoPayloadBeside, type PlainEvent, toEnvelope } from '../agent/plain.js';
import {
  type BroadcastFilter,
  type DecisionNote,
  type Envelope,
  type TurnScope,
  turnSlot,
} from '../agent/turn-scope.js';
import { CallboardError, quote } from '../base/errors.js';
import { type LocalTime, localTimeIn } from '../base/local-time.js';
import { addressOf } from '../event/actor-ref.js';
import type { CloudEvent, EventInput } from '../event/cloud-event.js';
import { completeEvent } from '../event/complete.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { kindOf } from '../event/refusal.js';
import { validateEvent } from '../event/validate.js';
import type { ChartEvent } from '../statechart/chart.js';
import type { Effects, Member } from '../statechart/member.js';
import { type ChartState, ROOT } from '../statechart/tree.js';
import type { TurnSpan } from '../telemetry/telemetry.js';
import type { Actor, Call, PendingWrite, Timer } from './actor.js';
import { refusal } from './answers.js';
import { ANSWERED, askId, closeAsk, findAsk, forgetExpiredAsks, onlyAsk, openAsk } from './asks.js';
import { broadcastLetters, checkBroadcast } from './broadcast-letters.js';
import type { CallRecord } from './call-record.js';
import { systemIdsOf, waitsOf } from './children.js';
import { deadlineOf } from './cron-deadline.js';
import type { Environment } from './environment.js';
import type { Cause, CausingEvent, Mail, Outcome, Output, ReplyAddress } from './mail.js';
import { emitted, mailOutput, replyOutput, signOutput, sourceOf, textOf, withinSize } from './outputs.js';
import type { PartitionServices } from './partition-services.js';
import { inputOf, START } from './start.js';

const MAX_NOTE_BYTES = 64 * 1024;
const MAX_NAME_LENGTH = 512;
/** What an output or a call takes in memory beside its text. */
const OUTPUT_OVERHEAD_BYTES = 128;

/** Steps a machine, and makes timers, calls and outputs of its effects. One instance is reused for every turn. */
export class Turn implements Effects, TurnScope {
  entered: ((stateId: string) => void) | undefined = undefined;
  #actor!: Actor;
  #cause!: Cause;
  /** What set the turn off: a CloudEvent, or the event of a timer or a call. */
  #event: ChartEvent | undefined;
  /** The id of the ask that led to this turn. */
  #ask: string | undefined;
  /** Replies that name no ask. They are matched at the end of the turn, when it is known which calls still run. */
  #unaddressed: unknown[] | undefined;
  /** The `cron` timers that this turn has cancelled before they fired. */
  #cancelledCrons: Timer[] | undefined;
  #span: TurnSpan | undefined;
  /** The size of this turn's outputs and of its calls' inputs. */
  #bytes = 0;
  #wallClock: ReturnType<typeof localTimeIn> | undefined;
  readonly #slot = turnSlot();

  private readonly env: Environment;

  constructor(private readonly partition: PartitionServices) {
    this.env = partition.env;
  }

  /** Each `begin` needs an `end`, whatever is thrown between them. */
  begin(actor: Actor, event: ChartEvent | undefined, cause: Cause, span: TurnSpan | undefined): void {
    this.#event = event;
    this.#span = span;
    this.entered = span && ((stateId) => span.states.push(stateId));
    this.#actor = actor;
    this.#cause = cause;
    this.#ask = cause.ask;
    this.#unaddressed = this.#cancelledCrons = undefined;
    this.#bytes = 0;
    this.#slot.current = this;
    if (actor.asks !== undefined) forgetExpiredAsks(actor, this.env.time, this.env.settings.duplicateWindowMs);
  }

  end(): void {
    this.#slot.current = undefined;
  }

  /** Runs the machine's initial transition. */
  start(): void {
    const actor = this.#actor;
    actor.agent.chart.start(actor as ChartState, inputOf(actor.started, actor.key), this);
  }

  /** Gives an event to the root, or to another member. Returns false if the root had no transition for it. */
  step(event: ChartEvent, to?: number): boolean {
    const actor = this.#actor;
    return actor.agent.chart.step(actor as ChartState, event, this, to);
  }

  /** To be called when the machine has come to rest. A finished actor keeps nothing but its state and its output. */
  rest(): void {
    const actor = this.#actor;
    const { done } = actor.position!;
    if (done) actor.timers = actor.calls = actor.tree = undefined;
    if (this.#unaddressed !== undefined) for (const data of this.#unaddressed) this.#answerOnlyAsk(data);
    if (done) {
      for (const ask of actor.asks ?? [])
        this.answer(ask, refusal('ACTOR_FINISHED', 'the actor finished without a reply.'));
    }
    if (actor.calls !== undefined || actor.waits !== undefined) actor.waits = waitsOf(actor);
  }

  /** Opens an ask. The turn's replies, timers and calls then belong to it. */
  takeAsk(ask: ReplyAddress): void {
    ask.type = this.#event!.type;
    openAsk(this.#actor, ask, this.env.time);
    this.#ask = askId(ask);
  }

  answer(to: ReplyAddress, outcome: Outcome): void {
    const hops = this.#cause.hops + 1;
    this.#output(replyOutput(to, outcome, hops));
    // The kept answer is a copy, because the machine may still change the data in place.
    if (to.keptAs) this.#request({ answered: to, outcome: decodeValue(encodeValue(outcome, 'reply')), hops });
    if (!this.#actor.asks?.includes(to)) return;
    if (this.#ask === askId(to)) this.#ask = ANSWERED;
    closeAsk(this.#actor, to);
  }

  // What the statechart asks for.

  schedule(id: string | undefined, delayMs: number, event: ChartEvent, from: number, to: number): void {
    if (Number.isNaN(delayMs)) {
      throw new CallboardError('TURN_FAILED', `the delay of ${quote(event.type)} is NaN. Give it in milliseconds.`);
    }
    const at = Math.min(this.env.time + Math.max(delayMs, 0), Number.MAX_SAFE_INTEGER);
    const timer: Timer = id === event.type && id.startsWith('xstate.after.') ? { id, at } : { id: id ?? '', at, event };
    if (from !== ROOT) timer.from = from;
    if (to !== ROOT) timer.to = to;
    if (this.#ask) timer.ask = this.#ask;
    if (this.#cause.caller) timer.caller = this.#cause.caller;
    if (this.#actor.agent.crons.size > 0) this.#noteCron(timer, from);
    if (this.#actor.timers !== undefined && id) {
      this.#actor.loosenNamesake(timer);
      // A pending timer with this id is loose by now, so this removes only an `after` that has already fired.
      this.cancel(id, from);
    }
    this.#addTimer(timer);
  }

  cancel(id: string, from: number): void {
    const actor = this.#actor;
    const timer = actor.timers?.findLast((each) => each.id === id && (each.from ?? ROOT) === from && !each.loose);
    if (timer?.cron && timer.at !== null) this.#cancelledCrons = [...(this.#cancelledCrons ?? []), timer];
    actor.removeTimer(timer);
  }

  cancelAll(from: number): void {
    const kept = this.#actor.timers?.filter((timer) => timer.from !== from || timer.loose);
    this.#actor.timers = kept?.length ? kept : undefined;
  }

  emit(event: ChartEvent): void {
    const { agent, key } = this.#actor;
    const given = agent.definition.plain ? toEnvelope(event as PlainEvent) : event;
    this.#output(emitted(this.env, agent.name, key, given as EmittedEvent, this.#cause.hops + 1));
  }

  startCall(child: Member, input: unknown): void {
    const actor = this.#actor;
    const { kind, source, name } = child.logic!;
    const id = isAsk(source) ? this.env.newId() : `${this.partition.orderedId()}-${this.env.newId()}`;
    const call: Call = { id, src: child.src, child: child.number };
    if (kind === 'lasting') call.lasting = true;
    if (!isAsk(source) && !isCallTool(source) && !isTool(source)) call.name = name;
    if (call.lasting ? this.#ask : this.#ask !== undefined) call.ask = this.#ask!;
    if (this.#cause.caller) call.caller = this.#cause.caller;
    actor.calls = [...(actor.calls ?? []), call];
    if (isAsk(source)) this.#askAnother(id, askInputOf(source, input));
    else if (isCallTool(source)) this.#call(id, (input ?? {}) as Record<string, unknown>);
    else this.#call(id, { tool: toolName(actor.agent.name, name, source), input }, child);
  }

  stopCall(child: Member): void {
    const call = this.#callOf(child);
    if (call) this.#actor.removeCall(call);
  }

  sendToCall(child: Member, event: ChartEvent): void {
    const callId = this.#callOf(child)?.id;
    if (callId)
      this.#request({ callId, event: withinSize(`the event for "${child.id}"`, encodeValue(event, 'event')) });
  }

  log(...values: unknown[]): void {
    const { agent, key } = this.#actor;
    const text = values.map((value) => (typeof value === 'string' ? value : quote(value))).join(' ');
    this.env.logger.info(this.env.observer.withTraceId({ agent: agent.name, key, text }, this.#cause), 'log action');
  }

  // What the machine's own functions ask for.

  now(): number {
    return this.env.time;
  }

  acceptedAt(): number {
    const { time } = this.env;
    // It may be another node's time, by a clock that is ahead.
    return Math.min(this.#cause.acceptedAt ?? time, time);
  }

  localTime(ms: number): LocalTime {
    this.#wallClock ??= localTimeIn(this.env.settings.timeZone);
    return this.#wallClock.at(ms);
  }

  timeZone(): string | undefined {
    return this.env.settings.timeZone;
  }

  /** A clock may be set back, or be behind on the next owner's node. A match that has fired must not come again. */
  cronFrom(): number {
    return Math.max(this.env.time, this.#actor.cronAt ?? -Infinity);
  }

  tell(agent: string, key: string, given: EventInput | PlainEvent): void {
    this.#send(agent, key, this.#envelopeFor(agent, given), {});
  }

  startActor(agent: string, key: string, input: unknown): void {
    this.#send(agent, key, { type: START, data: input }, { start: true });
  }

  broadcast(agent: string, given: EventInput | PlainEvent, filter: BroadcastFilter): void {
    const receiver = this.env.agents.get(agent);
    if (!receiver) throw unknownAgent(agent, this.env.agents.keys());
    const sender = this.#actor.agent.name;
    const event = this.#complete(this.#envelopeFor(agent, given));
    const letters = broadcastLetters(this.env, { agent, event, filter }, sender);
    checkBroadcast(receiver, letters[0]!.event);
    for (const letter of letters) this.#output(mailOutput(letter, this.#cause.hops + 1));
  }

  asker(): string | undefined {
    return this.#ask || undefined;
  }

  reply(data: unknown, options?: { to: unknown }): void {
    const actor = this.#actor;
    if (options !== undefined || this.#ask !== undefined) {
      const to = findAsk(actor, options ? options.to : this.#ask);
      if (to) this.#reply(to, data);
    } else if (actor.asks !== undefined) {
      // The data is copied, because the machine may still change it in place.
      this.#unaddressed = [...(this.#unaddressed ?? []), decodeValue(encodeValue(data, 'reply'))];
    }
  }

  envelope(): Envelope | undefined {
    if (!('read' in this.#cause)) return undefined;
    const { data, ...attributes } = this.#event as CloudEvent;
    return attributes as Envelope;
  }

  isPlain(): boolean {
    return this.#actor.agent.definition.plain;
  }

  recordDecision(note: DecisionNote): void {
    if (typeof note?.decision !== 'string' || typeof (note.reason ?? '') !== 'string') {
      throw new CallboardError(
        'TURN_FAILED',
        `recordDecision takes { decision, reason?, data? }, not ${kindOf(note)}.`,
      );
    }
    const { agent, key } = this.#actor;
    const input = decodeValue(withinSize("the decision's data", encodeValue(note.data, 'data'), MAX_NOTE_BYTES));
    const outcome = note.decision.slice(0, MAX_NAME_LENGTH);
    const entry = {
      kind: 'note',
      outcome,
      agent: agent.name,
      key,
      reason: note.reason,
      input,
      event: this.#origin(),
      caller: this.#cause.caller,
    } as const;
    this.#request({ note: entry, hops: this.#cause.hops + 1, trace: this.#cause.trace, span: this.#span?.ref });
  }

  recentEvents(): readonly CloudEvent[] {
    if (this.#actor.agent.definition.remember > 0) return this.partition.recent.of(this.#actor);
    throw new CallboardError('TURN_FAILED', 'recentEvents() has nothing to read. Set `remember: true` in defineAgent.');
  }

  caller(): string | undefined {
    return this.#cause.caller;
  }

  actFor(caller: string | undefined): void {
    const cause = this.#cause;
    if (caller === cause.caller) return;
    const { hops, trace, acceptedAt } = cause;
    this.#cause = { hops, trace, acceptedAt, origin: this.#origin(), caller };
  }

  tellEvenIfGone(agent: string, key: string, given: EventInput): void {
    this.#output(mailOutput({ agent, key, event: this.#complete(given) }, this.#cause.hops + 1));
  }

  attachment(name: string): string | undefined {
    const { id, requests } = this.#actor;
    const unsaved = requests?.findLast((each) => 'attachment' in each && each.attachment === name);
    return unsaved && 'attachment' in unsaved ? unsaved.text : this.partition.attachments.get(id, name);
  }

  attach(name: string, text: string | undefined): void {
    this.env.group.bytes += text?.length ?? 0;
    this.#request({ attachment: name, text });
  }

  #noteCron(timer: Timer, from: number): void {
    const { agent, tree, cronAt } = this.#actor;
    const cron = agent.crons.get(from === ROOT ? agent.chart.root : tree!.members.get(from)!.logic!)?.get(timer.id);
    if (cron === undefined) return;
    Object.assign(timer, { cron, zone: this.timeZone() });
    timer.at = deadlineOf(timer, this.#cancelledCrons ?? [], this.env.time, cronAt);
  }

  #answerOnlyAsk(data: unknown): void {
    const type = this.#event?.type;
    const to = onlyAsk(this.#actor, this.env.time, type, this.#cause.origin?.type ?? type);
    if (to) this.#reply(to, data);
  }

  #reply(to: ReplyAddress, data: unknown): void {
    this.answer(to, { output: this.#actor.agent.checkReply(to.type ?? '', data) });
  }

  /** Wraps a plain event as a CloudEvent if the receiver is plain, or if a plain sender gave no `data`. */
  #envelopeFor(agent: string, given: EventInput | PlainEvent): EventInput {
    const fields =
      this.env.agents.get(agent)?.definition.plain ||
      (this.#actor.agent.definition.plain && !('data' in Object(given)));
    return fields ? toEnvelope(given) : (given as EventInput);
  }

  #send(agent: string, key: string, given: EventInput, more: { replyTo?: ReplyAddress; start?: true }): void {
    if (!this.env.agents.has(agent)) throw unknownAgent(agent, this.env.agents.keys());
    checkKey(agent, key);
    const event = signOutput(this.env, this.#actor.agent.name, this.#complete(given), { agent, key });
    this.#output(mailOutput({ agent, key, event, ...more }, this.#cause.hops + 1));
  }

  #complete(given: EventInput): CloudEvent {
    const source = sourceOf(this.#actor.agent.name, this.#actor.key);
    return validateEvent(checkNoPayloadBeside(completeEvent(given, { id: this.env.newId, source })));
  }

  #callOf({ number }: Member): Call | undefined {
    return this.#actor.calls?.find(({ child }) => child === number);
  }

  #askAnother(call: string, { agent, key, event, timeoutMs = DEFAULT_ASK_TIMEOUT_MS }: Partial<AskInput>): void {
    if (!(Number.isFinite(timeoutMs) && timeoutMs > 0)) {
      throw new CallboardError(
        'TURN_FAILED',
        `the timeoutMs of an ask must be a positive number, not ${quote(timeoutMs)}.`,
      );
    }
    const until = this.env.time + timeoutMs;
    const given = this.#envelopeFor(agent!, event!);
    const replyTo: ReplyAddress = { call, until, agent: this.#actor.agent.name, key: this.#actor.key };
    if (given?.id != null) replyTo.repeatable = true;
    this.#send(agent!, key!, given, { replyTo });
    this.#addTimer({ id: call, at: until, call });
  }

  /** `child` is absent if the machine chose the tool by name. */
  #call(id: string, { tool, input, conversation }: Record<string, unknown>, child?: Member): void {
    if (typeof tool !== 'string')
      throw new CallboardError('TURN_FAILED', `callTool needs the name of a tool, not ${quote(tool)}.`);
    const { agent, key } = this.#actor;
    const { hops, trace, caller } = this.#cause;
    const text = withinSize(`the input of ${quote(tool)}`, encodeValue(input, 'input'));
    const call: CallRecord = {
      id,
      agent: agent.name,
      key,
      tool: tool.slice(0, MAX_NAME_LENGTH),
      input: text,
      checked: undefined,
      shownAs: undefined,
      event: this.#origin(),
      caller,
      hops: hops + 1,
      trace,
      span: this.#span?.ref,
      phase: 'requested',
      version: 0,
      since: this.env.time,
      attempts: 0,
    };
    if (conversation !== undefined) call.conversation = checkConversation(conversation);
    if (!child) call.chosen = true;
    else if (!isTool(child.logic!.source)) call.members = [addressOf(child)!, addressOf(child.parent!)!];
    if (child?.logic?.kind !== 'machine' && child?.logic?.readsParent) {
      const { position, context } = child.parent!.state!;
      call.parentState = `{"position":${position.stored},"context":${encodeValue(context, 'context')}}`;
    }
    if (child?.logic?.kind !== 'machine' && child?.logic?.readsSystem) call.systemIds = systemIdsOf(this.#actor.tree!);
    this.#weigh(text);
    this.#request({ call, lasting: child?.logic?.kind === 'lasting' });
  }

  #origin(): CausingEvent | undefined {
    if (this.#cause.origin || !this.#event) return this.#cause.origin;
    const { id = '', source = '', type, time } = this.#event as Partial<CloudEvent> & ChartEvent;
    // The signer is read from the mail as it arrived, because a machine can change its event or make one up.
    const identity = this.#actor.agent.definition.signedBy && (this.#cause as Partial<Mail>).read?.().signedBy;
    return {
      id: String(id),
      source: String(source),
      type,
      ...(typeof time === 'string' && { time }),
      ...(identity && { identity }),
    };
  }

  #request(request: PendingWrite): void {
    this.env.awaited = true;
    this.#actor.requests ??= [];
    this.#actor.requests.push(request);
  }

  #addTimer(timer: Timer): void {
    if (this.#actor.timers) this.#actor.timers.push(timer);
    else this.#actor.timers = [timer];
  }

  #weigh(text: string): void {
    const { group, settings } = this.env;
    group.bytes += text.length + OUTPUT_OVERHEAD_BYTES;
    this.#bytes += text.length + OUTPUT_OVERHEAD_BYTES;
    if (this.#bytes <= settings.budget.turnBytes) return;
    const problem = `one turn's emits, tells and calls have passed ${settings.budget.turnBytes} bytes, an eighth of shardHeapMb`;
    throw new CallboardError(
      'LIMIT_EXCEEDED',
      `${problem}. Spread them over several turns, or send references to the data.`,
    );
  }

  #output(output: Output): void {
    this.#weigh(textOf(output));
    output.acceptedAt = this.env.time;
    if (this.#cause.trace !== undefined) output.trace = this.#cause.trace;
    if (this.#cause.caller !== undefined) output.caller = this.#cause.caller;
    if (this.#span !== undefined) output.span = this.#span.ref;
    this.env.awaited = true;
    if (this.#actor.outputs) this.#actor.outputs.push(output);
    else this.#actor.outputs = [output];
  }
}

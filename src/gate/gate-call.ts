import type { CallSignals, CallStep, Entry, Move } from '../actor/call-steps.js';
import { type CallNotice, type PastCall, STATE_LEFT } from '../actor/calls.js';
import { describeThrown, type Thrown } from '../actor/thrown.js';
import type { CallErrorCode } from '../agent/call-error.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { backoffMs } from '../base/clock.js';
import { deferred } from '../base/deferred.js';
import { CallboardError, messageOf } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import type { RefAddress } from '../event/actor-ref.js';
import { decodeValue, nameOfRef } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Hosting } from '../statechart/hosted.js';
import { ROOT } from '../statechart/tree.js';
import { callAttributes, type Telemetry } from '../telemetry/telemetry.js';
import { traceIdOf } from '../telemetry/trace-context.js';
import { CallChannel } from './call-channel.js';
import { type Deciding, type Decision, decide, policyInput } from './decide.js';
import type { DecisionQueue } from './decision-queue.js';
import { attempt, checkInput, type ToolRunner } from './run-tool.js';
import { type Redaction, redact } from './secrets.js';
import type { Tools } from './tools.js';

export interface GateSettings extends Deciding {
  tools: Tools;
  run: ToolRunner;
  /** How many calls of isolated tools can run at once. */
  isolatedThreads: number;
  /** Decide and record, but run nothing. */
  shadow: boolean;
  telemetry: Telemetry;
  logger: Logger;
}

/** What the gate needs from the partition that has a call. */
export interface CallStore {
  /** Commits a step. Resolves with the call as it now is, if the gate has more to do with it. */
  step(step: CallStep): Promise<CallNotice | undefined>;
  /** Resolves when the actor has what a running call has sent it. */
  signal(signals: CallSignals): Promise<void>;
  /** Whether this node can be sure, at this instant, that no other has taken the call's partition. */
  owns(call: CallNotice): boolean;
}

const DEFAULT_APPROVAL_MS = 15 * 60_000;
/** How often a call may restart after a crash, beyond its retries. The limit is for a call that causes the crash. */
const MAX_RECOVERIES = 5;
const MAX_BACKOFF_MS = 30_000;

/** Takes one call through the gate, from one committed step to the next. */
export class GateCall {
  readonly #tool: ToolDefinition | undefined;
  #redaction: Redaction;
  /** Made when an XState logic is about to run. */
  #channel: CallChannel | undefined;
  /** The latest notice of the call from its actor, which may be newer than `call`. */
  #told: CallNotice | undefined;
  /** Resolves when a callback that has been stopped has received its last event. */
  readonly #closed = deferred();
  readonly #running = deferred();
  /** The call is a running callback or observable. It may never end, so the gate does not count it as busy. */
  lasting = false;

  constructor(
    /** The call as it was last committed. */
    public call: CallNotice,
    private readonly gate: GateSettings,
    private readonly store: CallStore,
    private readonly cancelled: AbortSignal,
    private readonly queue: DecisionQueue,
  ) {
    this.#tool = gate.tools.find(call.agent, call.tool, call.chosen);
    this.#redaction = redact(this.#tool, call.input, call.checked);
  }

  /** Resolves when the call has ended, or waits for a person. `inSlot` bounds how many calls of the tool run. */
  async run(inSlot: (tool: ToolDefinition, work: () => Promise<boolean>) => Promise<boolean>): Promise<void> {
    const tool = this.#tool;
    // A new callback may replace one that is stopping and need its resources, such as a port, so it waits.
    if (tool?.lasting && this.queue.closing) await this.queue.closing;
    if (this.call.phase === 'started' && !this.#mayRunAgain()) {
      await this.#fail('OUTCOME_UNKNOWN', 'the system stopped while the tool ran, so it may or may not have acted');
    } else if (!tool || !this.gate.tools.isEnabled(tool)) {
      await this.#deny({ effect: 'deny', reason: tool ? 'the tool is switched off' : 'the agent has no such tool' });
    } else {
      // The slot comes first, so that the policy's consent is for the moment at which the tool runs.
      while (await inSlot(tool, () => this.#tryOnce(tool))) {
        if (this.call.phase === 'ready') await this.#backOff(tool);
      }
    }
  }

  get lasts(): boolean {
    return this.#tool?.lasting === true && !this.#told?.closing;
  }

  /** Takes a newer notice of the call, with any new events for it and whether it has been stopped. */
  receive(told: CallNotice): void {
    this.#told = told;
    this.#channel?.offer(told.inbox);
    if (this.lasting) this.#closeIfDue();
  }

  /** Gives a callback that is running the next event that it has not had. */
  receiveOne({ inbox }: CallNotice): void {
    if (inbox) this.#channel?.offerOne(inbox);
  }

  get #closing(): boolean {
    return this.#told?.closing === true || this.call.closing === true;
  }

  #closeIfDue(): void {
    if (!this.#closing) return;
    this.lasting = false;
    this.#closed.resolve();
  }

  #beginLasting(): void {
    this.lasting = true;
    this.#closeIfDue();
    if (this.lasting) this.#running.resolve();
  }

  /** For a call that lasts: resolves once it is running, and its actor has what it has sent so far. */
  async untilHeard(): Promise<void> {
    await this.#running.promise;
    await this.#channel?.drained();
  }

  #mayRunAgain(): boolean {
    const tool = this.#tool;
    if (tool?.lasting) return true;
    if (!tool?.idempotent || this.call.attempts > tool.retries + MAX_RECOVERIES) return false;
    return this.gate.clock.now() - this.call.since <= tool.validForMs + tool.timeoutMs;
  }

  /** Returns whether to try again. */
  async #tryOnce(tool: ToolDefinition): Promise<boolean> {
    const { clock, shadow } = this.gate;
    if (this.cancelled.aborted) return false;
    const expired = (since: number): boolean => clock.now() - since > tool.validForMs;
    const tooLate = `the call did not start within ${tool.validForMs} ms (validForMs)`;
    if (this.call.phase !== 'started' && expired(this.call.since)) return this.#fail('EXPIRED', tooLate);
    let input: () => unknown;
    try {
      input = await this.#checkedInput(tool);
    } catch (error) {
      return this.#fail('TOOL_EXCEPTION', messageOf(error));
    }
    const { attempts } = this.call;
    const { decidedAt, committed } = await this.queue.decideNext(this.call, async (recent) => {
      const decision = await this.#decide(input, recent);
      // The commit is not awaited here, so that the actor's next call can be decided meanwhile.
      return { decidedAt: clock.now(), committed: this.#act(decision, recent) };
    });
    if (!(await committed)) return false;
    if (this.call.attempts === attempts) return true;
    if (this.cancelled.aborted) return false;
    if (expired(decidedAt)) return this.#fail('EXPIRED', tooLate);
    // The lease is in doubt, so do not run the tool. Another commit shows whether this node still has the partition.
    if (!this.store.owns(this.call)) return this.#step({ to: 'ready' }, []);
    if (!shadow) return this.#execute(tool, input());
    if (tool.lasting) return this.#stayQuiet();
    await this.#step({ to: 'done', output: encodeValue(undefined, ''), trace: undefined }, [
      { kind: 'result', outcome: 'shadowed' },
    ]);
    return false;
  }

  /** Commits the decision. Returns true if the call has started or must be decided again. */
  async #act(decision: Decision, recent: PastCall[]): Promise<boolean> {
    if (decision.effect === 'deny') return this.#deny(decision);
    const decided = this.#entry(decision);
    if (decision.effect === 'require_approval' && this.call.approval?.by === undefined) {
      const expiresInMs = decision.expiresInMs ?? DEFAULT_APPROVAL_MS;
      await this.#step({ to: 'awaiting', reason: decided.reason, expiresInMs }, [decided]);
      return false;
    }
    const { attempts } = this.call;
    const { shadow, clock } = this.gate;
    const execution: Entry[] = shadow ? [] : [{ kind: 'execution', outcome: 'started', attempt: attempts + 1 }];
    const refused = this.queue.started(recent, { ...this.call, shown: this.#redaction.shown }, clock.now());
    const goesOn = await this.#step({ to: 'started', latestCall: recent.at(-1)?.id }, [decided, ...execution]);
    if (this.call.attempts === attempts) refused(goesOn ? this.call : undefined);
    return goesOn;
  }

  /** In shadow mode a callback is not run. It takes its events and says nothing, until it is stopped. */
  async #stayQuiet(): Promise<false> {
    this.#host(this.cancelled).outlet.listen(() => {}, nameOfRef);
    this.cancelled.addEventListener('abort', () => this.#closed.resolve());
    this.#beginLasting();
    await this.#closed.promise;
    return this.#stopped();
  }

  /** Ends a callback or observable that its actor has stopped. A cancelled call has no record left to update. */
  async #stopped(): Promise<false> {
    if (this.cancelled.aborted) return false;
    const entry = { kind: 'result', outcome: 'cancelled', reason: STATE_LEFT } as const;
    await this.#step({ to: 'done', output: encodeValue(undefined, ''), trace: undefined }, [entry]);
    return false;
  }

  /** Checks the input. Returns a function that copies it, so that no policy or guard can change what the tool gets. */
  async #checkedInput(tool: ToolDefinition): Promise<() => unknown> {
    const { input, checked: earlier } = this.call;
    const text = await checkInput(tool, input);
    const checked = earlier ?? text;
    if (checked !== input && earlier === undefined) {
      this.call = { ...this.call, checked };
      this.#redaction = redact(tool, input, checked);
    }
    return () => decodeValue(checked);
  }

  async #decide(input: () => unknown, recent: PastCall[]): Promise<Decision> {
    const { gate, call } = this;
    const span = gate.telemetry.span(`policy ${call.tool}`, call.trace, callAttributes(this.call));
    const decision = await span.within(() => decide(gate, () => policyInput(gate, call, input(), recent)));
    const { outcome, reason, policyRevision } = this.#entry(decision);
    span.end({
      'callboard.policy.effect': outcome,
      'callboard.policy.reason': reason,
      'callboard.policy.revision': policyRevision,
    });
    return decision;
  }

  async #execute(tool: ToolDefinition, input: unknown): Promise<boolean> {
    const { clock, telemetry, logger, run, tools } = this.gate;
    const { id: callId, agent, key, attempts, trace: parent } = this.call;
    const span = telemetry.span(`execute_tool ${tool.name}`, parent, {
      ...callAttributes(this.call),
      'callboard.call.attempt': attempts,
    });
    const startedAt = clock.now();
    const enabledTools = tools.enabledFor(agent).map(({ name }) => name);
    const invoke = (signal: AbortSignal): unknown => {
      const context = { callId, signal, agent, key, attempt: attempts, logger, enabledTools };
      if (tool.input !== undefined) return span.within(() => run(tool, input, context));
      const hosting = this.#host(signal);
      const running = (async () => span.within(() => run(tool, input, { ...context, hosting })))();
      if (tool.lasting) this.#beginLasting();
      return Promise.race([this.#channel!.broken.promise, running, this.#closed.promise]);
    };
    const result = await attempt(invoke, tool, this.cancelled, clock);
    this.lasting = false;
    if (this.#channel) await this.#channel.close();
    if (tool.lasting && (this.cancelled.aborted || this.#closing) && 'output' in result) {
      span.end();
      return this.#stopped();
    }
    const { trace } = span;
    telemetry.callEnded(agent, tool.name, 'output' in result ? 'succeeded' : result.code, clock.now() - startedAt);
    if ('output' in result) {
      span.end();
      await this.#step({ to: 'done', output: result.output, trace }, [{ kind: 'result', outcome: 'succeeded' }]);
      return false;
    }
    const reason = this.#redaction.scrub(result.message);
    span.end({ 'error.type': result.code }, reason);
    if (this.cancelled.aborted) return this.#fail(result.code, reason, trace);
    logger.warn(
      { agent, key, tool: tool.name, callId, code: result.code, reason, traceId: traceIdOf(trace) },
      'a tool failed',
    );
    if (!result.mayRetry || !tool.idempotent || attempts > tool.retries) {
      return this.#fail(
        result.code,
        reason,
        trace,
        tool.throwsAsIs && result.thrown ? describeThrown(result.thrown.error) : undefined,
      );
    }
    return this.#step({ to: 'ready' }, [{ kind: 'result', outcome: 'retrying', reason, attempt: attempts }]);
  }

  #host(signal: AbortSignal): Hosting {
    const { id, agent, key, attempts, input, inbox, members, parentState } = this.call;
    const call = { id, agent, key, attempts };
    const outlet = new CallChannel((signals, received) => this.store.signal({ call, signals, received }));
    this.#channel = outlet;
    for (const known of [inbox, this.#told?.inbox]) outlet.offer(known);
    // A call that `callTool` made, or that format 1 stored, knows no member but the root.
    const root: RefAddress = [ROOT, ''];
    return {
      outlet,
      key,
      signal,
      systemIds: () => (this.#told ?? this.call).systemIds,
      members: members ?? [root, root],
      parentState: (findRef) => (parentState === undefined ? undefined : decodeValue(parentState, findRef)),
      input: (findRef) => decodeValue(input, findRef),
    };
  }

  #backOff(tool: ToolDefinition): Promise<void> {
    const { clock } = this.gate;
    const delayMs = backoffMs(
      clock,
      this.call.attempts - 1,
      tool.backoffMs,
      Math.min(MAX_BACKOFF_MS, tool.validForMs / 2),
    );
    return new Promise((resolve) => {
      const done = (): void => {
        stopTimer();
        this.cancelled.removeEventListener('abort', done);
        resolve();
      };
      const stopTimer = clock.after(this.cancelled.aborted ? 0 : delayMs, done);
      this.cancelled.addEventListener('abort', done);
    });
  }

  /** The audit entry of a decision. Once a person has approved the call, `require_approval` counts as `allow`. */
  #entry({ effect, reason, revision }: Decision): Entry {
    const outcome = effect === 'require_approval' && this.call.approval?.by !== undefined ? 'allow' : effect;
    return { kind: 'decision', outcome, reason: reason && this.#redaction.scrub(reason), policyRevision: revision };
  }

  async #deny(decision: Decision): Promise<false> {
    const entry = this.#entry(decision);
    const message = entry.reason ?? 'the policy denies the call';
    // An earlier attempt was cut short, so DENIED would wrongly say that nothing happened.
    const code = this.call.phase === 'started' && !this.#tool?.lasting ? 'OUTCOME_UNKNOWN' : 'DENIED';
    await this.#step({ to: 'failed', code, message, trace: undefined }, [entry]);
    return false;
  }

  async #fail(code: CallErrorCode, text: string, trace?: string, thrown?: Thrown): Promise<false> {
    const message = this.#redaction.scrub(text);
    await this.#step({ to: 'failed', code, message, trace, thrown }, [
      { kind: 'result', outcome: code, reason: message },
    ]);
    return false;
  }

  /** Returns whether the call goes on. */
  async #step(move: Move, entries: Entry[]): Promise<boolean> {
    // The gate gave this call up when its partition left. Should the partition be back, the call has gone on elsewhere.
    if (this.cancelled.reason instanceof CallboardError) return false;
    const { input, recent, ranks, inbox, parentState, systemIds, ...known } = this.call;
    const next = await this.store.step({ call: { ...known, shown: this.#redaction.shown }, move, entries });
    const decision = entries.find(({ kind }) => kind === 'decision');
    if (decision && next?.version !== known.version) {
      this.gate.telemetry.decision(known.agent, this.#tool?.name ?? 'unknown', decision.outcome!);
    }
    if (next) this.call = next;
    return next !== undefined;
  }
}

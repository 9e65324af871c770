import type { CallEntry } from '../actor/audit-record.js';
import type { PastCall } from '../actor/call-history.js';
import {
  AS_CHECKED,
  advance,
  type CallNotice,
  type CallStep,
  errorOf,
  isNoted,
  type Move,
  STATE_LEFT,
  type StepOutcome,
} from '../actor/call-record.js';
import { describeThrown } from '../actor/thrown.js';
import type { CallErrorCode } from '../agent/call-error.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { type Deferred, deferred } from '../base/deferred.js';
import { CallboardError, messageOf } from '../base/errors.js';
import { decodeValue, nameOfRef } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { callAttributes, type Span } from '../telemetry/telemetry.js';
import { traceIdOf } from '../telemetry/trace-context.js';
import { CallLink } from './call-link.js';
import { CONSENT_MS, type Decision, Question } from './decide.js';
import type { DecisionQueue } from './decision-queue.js';
import type { Gate } from './gate.js';
import type { Waiter } from './limiter.js';
import { latestStart, mayRetry, mayRunAgain, retryDelayMs, whyTooLate } from './retries.js';
import { type Attempt, checkInput, NOT_BEGUN, Run } from './run-tool.js';
import { Redaction } from './secrets.js';
import { contextOf } from './tool-context.js';
import type { Need } from './tool-limits.js';

const DEFAULT_APPROVAL_MS = 15 * 60_000;
/** Answers that come with a promise can go stale in the queue of microtasks. After this many, the latest stands. */
const MAX_RENEWALS = 8;
const NO_OUTPUT = encodeValue(undefined, '');

/** How an attempt, or the wait for it, ended: the call is over here, is to be decided `again`, or is to be `retried`. */
type Next = 'over' | 'again' | 'retried';

/** Takes one call through the gate, from one committed step to the next. */
export class GateCall {
  /** It was not run, and waits in the store. */
  setAside = false;
  /** Why it was cancelled. With a `CallboardError` it was only given up here, and stays in the store. */
  aborted: Error | undefined;
  /** It waits for a retry under `retryForMs`. That may take hours, and counts as a timer. */
  resting = false;
  readonly #tool: ToolDefinition | undefined;
  #link: CallLink | undefined;
  #redaction: Redaction | undefined;
  /** The input after the tool's schema. */
  #input: string;
  /** The permits that it needs for an attempt, and how many of them it has. */
  #needs: Need[] = [];
  #held = 0;
  /** When the tool began to run, in this attempt. */
  #ranAt: number | undefined;
  /** Its start is committed, and the tool has not been run. */
  #unrun = false;
  #run: Run | undefined;
  #endWait: (() => void) | undefined;
  #rests: Deferred | undefined;

  constructor(
    /** The call as it was last committed. */
    readonly call: CallNotice,
    private readonly gate: Gate,
    private readonly queue: DecisionQueue,
  ) {
    this.#tool = gate.settings.tools.find(call.agent, call.tool, call.chosen);
    this.#input = call.checked ?? call.input;
  }

  /** Resolves when the call has ended, waits for a person, or is set aside. `readmitted` says that it has been already. */
  async run(readmitted: boolean): Promise<unknown> {
    const { call, gate } = this;
    const { tools, clock } = gate.settings;
    const tool = this.#tool;
    // A new callback may replace one that is stopping and need its resources, such as a port, so it waits.
    if (tool?.lasting && this.queue.closing) await this.queue.closing;
    if (call.phase === 'started' && !mayRunAgain(tool, call, clock.now())) {
      return this.#fail('OUTCOME_UNKNOWN', 'the system stopped while the tool ran, so it may or may not have acted');
    }
    if (!tool || !tools.isEnabled(tool)) {
      return this.#refuse({ effect: 'deny', reason: tool ? 'the tool is switched off' : 'the agent has no such tool' });
    }
    try {
      const checked = await checkInput(tool, call.input);
      this.#input = call.checked ?? checked;
      this.#needs = gate.limits.needsOf(tool, call, () => decodeValue(this.#input));
    } catch (error) {
      return this.#fail('TOOL_EXCEPTION', messageOf(error));
    }
    this.setAside = !readmitted && !tool.lasting && call.phase !== 'started' && !gate.room.hasRoom(call, this.#tenant);
    for (let next: Next = 'again'; next !== 'over' && !this.#interrupted(); ) {
      try {
        if (next === 'retried') await this.#backOff(tool);
        // The permits come first, so that the policy's consent is for the moment at which the tool runs.
        const latest = latestStart(tool, call);
        while (this.#held < this.#needs.length && !this.#interrupted() && clock.now() <= latest) {
          const need = this.#needs[this.#held]!;
          if (need.limiter.take(need.tenant)) this.#held++;
          else await this.#wait(latest + 1 - clock.now(), need);
        }
        if (this.#interrupted()) break;
        next =
          clock.now() > latest
            ? await this.#fail('EXPIRED', whyTooLate(tool, call))
            : await this.#attempt(tool, latest);
      } finally {
        this.#release();
      }
    }
    return undefined;
  }

  get link(): CallLink {
    this.#link ??= new CallLink(this.call, this.gate.store);
    return this.#link;
  }

  get busy(): boolean {
    return !this.resting && !this.#link?.lasting;
  }

  /** Resolves if the call comes to need no more waiting for, though it has not ended. */
  untilQuiet(): Promise<void> {
    if (this.#tool?.lasting && !this.link.closing) return this.link.untilHeard();
    this.#rests ??= deferred();
    if (this.resting) this.#rests.resolve();
    return this.#rests.promise;
  }

  abort(reason: Error): void {
    this.aborted ??= reason;
    this.#run?.abort(reason);
    this.wake();
  }

  /** Ends the wait for a permit or a retry, if there is one, so that the call looks at why it might not go on. */
  wake(): void {
    this.#endWait?.();
  }

  #interrupted(): boolean {
    this.setAside ||= !this.aborted && this.gate.pauses(this.call);
    return this.setAside || this.aborted !== undefined;
  }

  get #tenant(): string {
    return this.#needs[this.#tool!.rateLimit ? 1 : 0]!.tenant;
  }

  get #secrets(): Redaction {
    this.#redaction ??= new Redaction(this.#tool, this.call.input, this.#input);
    return this.#redaction;
  }

  /** Resolves when the time is up or, with `need`, when the call has that permit. */
  #wait(delayMs: number, need?: Need): Promise<void> {
    const { room, settings } = this.gate;
    room.count(this.call, this.#tenant, 1);
    return new Promise((resolve) => {
      const end = (): void => {
        waiter.onPermit = this.#endWait = undefined;
        stopTimer();
        room.count(this.call, this.#tenant, -1);
        resolve();
      };
      const waiter: Waiter = {
        onPermit: () => {
          this.#held++;
          end();
        },
      };
      const stopTimer = delayMs === Infinity ? () => {} : settings.clock.after(delayMs, end);
      this.#endWait = end;
      need?.limiter.wait(need.tenant, waiter);
    });
  }

  async #backOff(tool: ToolDefinition): Promise<void> {
    this.resting = tool.retryForMs !== undefined;
    if (this.resting) this.#rests?.resolve();
    await this.#wait(retryDelayMs(tool, this.call, this.gate.settings.clock));
    this.resting = false;
    if (tool.retryForMs !== undefined) this.#rests = undefined;
  }

  #release(): void {
    while (this.#held > 0) this.gate.limits.release(this.#needs[--this.#held]!, this.#ranAt);
    this.#ranAt = undefined;
  }

  /** Has the call decided, commits its start, and runs the tool. */
  async #attempt(tool: ToolDefinition, latest: number): Promise<Next> {
    const { call, queue } = this;
    const { settings, store } = this.gate;
    const { clock } = settings;
    const question = new Question(settings, store, queue, call, this.#input);
    let decision: Decision;
    let committed: Promise<Next | 'started'>;
    const turn = queue.begin();
    if (turn) await turn;
    try {
      const answer = this.#ask(question);
      decision = answer instanceof Promise ? await answer : answer;
      // The commit is not awaited here, so that the actor's next call can be decided meanwhile.
      committed = this.#allows(decision) ? this.#start(decision, question) : this.#refuse(decision);
    } finally {
      queue.end();
    }
    let decidedAt = clock.now();
    const outcome = await committed;
    if (outcome !== 'started') return outcome;

    const entries: CallEntry[] = [];
    for (let renewals = 0; !this.aborted; renewals++) {
      // No promise may be awaited between these checks and the run.
      if (Math.abs(clock.now() - decidedAt) > CONSENT_MS && renewals < MAX_RENEWALS) {
        if (clock.now() > latest)
          return this.#fail(
            'EXPIRED',
            whyTooLate(tool, { ...call, startedAt: call.attempts > 1 ? call.startedAt : undefined }),
          );
        const answer = this.#ask(question);
        const renewed = answer instanceof Promise ? await answer : answer;
        decidedAt = clock.now();
        if (!this.#allows(renewed)) return this.#refuse(renewed);
        if (renewed.revision !== decision.revision) entries.push(this.#entryOf(renewed));
        decision = renewed;
        if (answer instanceof Promise) continue;
      }
      // The lease is in doubt. Another commit shows whether this node still has the partition.
      if (!store.owns(call)) return (await this.#step({ to: 'ready' }, [])) ? 'again' : 'over';
      this.#unrun = false;
      if (settings.shadow) return this.#pretend(tool);
      const next = await this.#execute(tool, entries, renewals < MAX_RENEWALS ? decidedAt + CONSENT_MS : Infinity);
      if (next) return next;
    }
    return 'over';
  }

  #ask(question: Question): Decision | Promise<Decision> {
    const { call } = this;
    if (call.trace === undefined) return question.ask();
    const span = this.gate.settings.telemetry.span(`policy ${call.tool}`, call.trace, callAttributes(call));
    const end = (decision: Decision): Decision => {
      const { outcome, reason, policyRevision } = this.#entryOf(decision);
      span.end({
        'callboard.policy.effect': outcome,
        'callboard.policy.reason': reason,
        'callboard.policy.revision': policyRevision,
      });
      return decision;
    };
    const answer = span.within(() => question.ask());
    return answer instanceof Promise ? answer.then(end) : end(answer);
  }

  /** Once a person has approved the call, `require_approval` counts as `allow`. */
  #allows({ effect }: Decision): boolean {
    return effect === 'allow' || (effect === 'require_approval' && this.call.approval?.by !== undefined);
  }

  #entryOf(decision: Decision): CallEntry {
    const { effect, reason, revision: policyRevision } = decision;
    const outcome = this.#allows(decision) ? 'allow' : effect;
    return { kind: 'decision', outcome, reason: reason && this.#secrets.scrub(reason), policyRevision };
  }

  async #start(decision: Decision, { recent, seen }: Question): Promise<Next | 'started'> {
    const { call, queue } = this;
    const { whole, shown } = this.#secrets;
    const entries = [this.#entryOf(decision)];
    if (!this.gate.settings.shadow) entries.push({ kind: 'execution', outcome: 'started', attempt: call.attempts + 1 });
    const step = this.#stepOf({ to: 'started', seen, whole: whole === shown ? undefined : whole }, entries);
    const past: PastCall | undefined = isNoted(call, step.at)
      ? undefined
      : [call.tool, step.at, whole === AS_CHECKED ? this.#input : whole];
    const committed = this.#commit(step);
    queue.started(recent, past, committed);
    const outcome = await committed;
    if (typeof outcome === 'object') queue.correct(recent, outcome.recent);
    if (outcome !== 'taken') return outcome === 'refused' ? 'over' : 'again';
    this.#unrun = true;
    return 'started';
  }

  /** Commits a decision that does not allow the call. */
  async #refuse(decision: Decision): Promise<'over'> {
    const entry = this.#entryOf(decision);
    if (decision.effect === 'deny') {
      await this.#step({ to: 'failed', error: this.#errorOf('DENIED', entry.reason ?? 'the policy denies the call') }, [
        entry,
      ]);
    } else {
      const expiresInMs = decision.expiresInMs ?? DEFAULT_APPROVAL_MS;
      await this.#step({ to: 'awaiting', reason: entry.reason, expiresInMs }, [entry]);
    }
    return 'over';
  }

  /** In shadow mode nothing is run. A callback takes its events and says nothing, until it is stopped. */
  async #pretend(tool: ToolDefinition): Promise<'over'> {
    if (!tool.lasting) {
      await this.#step({ to: 'done', output: NO_OUTPUT }, [{ kind: 'result', outcome: 'shadowed' }]);
      return 'over';
    }
    this.link.open().listen(() => {}, nameOfRef);
    this.#endWait = () => this.aborted && this.link.closed.resolve();
    this.link.beginLasting();
    await this.link.closed.promise;
    return this.#stopped();
  }

  /** Ends a callback or observable that its actor has stopped. A cancelled call has no record left to update. */
  async #stopped(): Promise<'over'> {
    const entry = { kind: 'result', outcome: 'cancelled', reason: STATE_LEFT } as const;
    if (!this.aborted) await this.#step({ to: 'done', output: NO_OUTPUT }, [entry]);
    return 'over';
  }

  /** Runs the tool, and commits what came of it after `entries`. Resolves to nothing if it could not begin in time. */
  async #execute(tool: ToolDefinition, entries: CallEntry[], consentUntil: number): Promise<Next | undefined> {
    const { call } = this;
    const { clock, telemetry, run: runTool } = this.gate.settings;
    const attributes =
      call.trace === undefined ? {} : { ...callAttributes(call), 'callboard.call.attempt': call.attempts };
    const span = telemetry.span(`execute_tool ${tool.name}`, call.trace, attributes);
    const run = new Run(tool, clock);
    const context = contextOf(this, run, this.gate);
    const invoke = () => span.within(() => runTool(tool, decodeValue(this.#input), context, consentUntil));
    this.#run = run;
    this.#ranAt = clock.now();
    const result = await run.start(() => {
      if (tool.input !== undefined) return invoke();
      const { link } = this;
      context.hosting = link.host(run.signal);
      const running = (async () => invoke())();
      if (tool.lasting) link.beginLasting();
      return Promise.race([link.channel!.broken.promise, running, link.closed.promise]);
    });
    if ('thrown' in result && result.thrown?.error === NOT_BEGUN) {
      [this.#unrun, this.#ranAt] = [true, undefined];
      return undefined;
    }
    const durationMs = clock.now() - this.#ranAt;
    this.#release();
    const link = this.#link;
    if (link) {
      link.lasting = false;
      await link.channel?.close();
      link.channel = undefined;
    }
    if (tool.lasting && (this.aborted || link!.closing) && 'output' in result) {
      span.end();
      return this.#stopped();
    }
    telemetry.callEnded(call.agent, tool.name, 'output' in result ? 'succeeded' : result.code, durationMs);
    if (!('output' in result)) return this.#failed(tool, result, entries, span);
    span.end();
    entries.push({ kind: 'result', outcome: 'succeeded' });
    await this.#report({ to: 'done', output: result.output, trace: span.trace }, entries);
    return 'over';
  }

  async #failed(
    tool: ToolDefinition,
    failure: Exclude<Attempt, { output: string }>,
    entries: CallEntry[],
    span: Span,
  ): Promise<Next> {
    const { clock, logger } = this.gate.settings;
    const { id: callId, agent, key, attempts: attempt } = this.call;
    const { code, thrown } = failure;
    const { trace } = span;
    const reason = this.#secrets.scrub(failure.message).slice(0, 4096);
    const cause = thrown && this.#secrets.causeOf(thrown.error);
    span.end({ 'error.type': code }, reason);
    if (!this.aborted)
      logger.warn(
        { agent, key, tool: tool.name, callId, code, reason, cause, traceId: traceIdOf(trace) },
        'a tool failed',
      );
    if (!this.aborted && failure.mayRetry && mayRetry(tool, this.call, clock.now())) {
      entries.push({ kind: 'result', outcome: 'retrying', reason, attempt, cause });
      return (await this.#report({ to: 'ready' }, entries)) ? 'retried' : 'over';
    }
    const error = errorOf(this.call, false, code, reason, cause);
    const asThrown = tool.throwsAsIs && thrown ? describeThrown(thrown.error) : undefined;
    entries.push({ kind: 'result', outcome: code, reason, cause });
    await this.#report({ to: 'failed', error, trace, thrown: asThrown }, entries);
    return 'over';
  }

  #errorOf(code: CallErrorCode, message: string) {
    const acted = this.call.attempts > (this.#unrun ? 1 : 0) && !this.#tool?.lasting;
    return errorOf(this.call, acted, code, message);
  }

  async #fail(code: CallErrorCode, message: string): Promise<'over'> {
    const error = this.#errorOf(code, this.#secrets.scrub(message));
    await this.#step({ to: 'failed', error }, [{ kind: 'result', outcome: error.code, reason: error.message }]);
    return 'over';
  }

  /** Commits what came of a run. If the call was cancelled meanwhile, what the tool did is still part of the trail. */
  async #report(move: Move, entries: CallEntry[]): Promise<boolean> {
    if (!this.aborted && (await this.#commit(this.#stepOf(move, entries))) === 'taken') return true;
    const { recent, inbox, parentState, systemIds, ...call } = this.call;
    if (!(this.aborted instanceof CallboardError)) await this.gate.store.record(call, entries);
    return false;
  }

  /** Returns whether the step was taken. */
  async #step(move: Move, entries: CallEntry[]): Promise<boolean> {
    return (await this.#commit(this.#stepOf(move, entries))) === 'taken';
  }

  #stepOf(move: Move, entries: CallEntry[]): CallStep {
    const { id, version, trace, input, checked, shownAs } = this.call;
    const step: CallStep = { id, version, at: this.gate.settings.clock.now(), trace, move, entries };
    if (this.#input !== (checked ?? input)) step.checked = this.#input;
    if (this.#secrets.shown !== shownAs) step.shownAs = this.#secrets.shown;
    if (!this.#unrun) return step;
    this.#unrun = false;
    const withdrawn = { kind: 'result', outcome: 'withdrawn', reason: 'the tool was not run' } as const;
    return { ...step, unrun: true, entries: [withdrawn, ...entries] };
  }

  async #commit(step: CallStep): Promise<StepOutcome> {
    // If the call was only given up here, and its partition has come back, it has gone on without this step.
    if (this.aborted) return 'refused';
    const { call, gate } = this;
    const outcome = await gate.store.step(call, step);
    if (outcome !== 'taken') return outcome;
    advance(call, step);
    for (const entry of step.entries)
      if (entry.kind === 'decision')
        gate.settings.telemetry.decision(call.agent, this.#tool?.name ?? 'unknown', entry.outcome);
    return outcome;
  }
}

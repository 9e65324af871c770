import { entryText } from '../actor/audit-record.js';
import {
  AS_CHECKED,
  type CallNotice,
  errorOf,
  isNoted,
  type StepOutcome,
  withPublicReason,
} from '../actor/call-record.js';
import type { CallErrorCode, ErrorCause, ToolError } from '../agent/call-error.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { type Deferred, deferred } from '../base/deferred.js';
import { messageOf } from '../base/errors.js';
import { decodeValue } from '../event/decode-value.js';
import { callAttributes } from '../telemetry/telemetry.js';
import { CallLink } from './call-link.js';
import { checkInput } from './check-input.js';
import { allows, CONSENT_MS, type Decision, Question } from './decide.js';
import type { DecisionQueue } from './decision-queue.js';
import type { GateParts } from './gate-parts.js';
import { Permits } from './permits.js';
import { latestStart, mayRunAgain, retryDelayMs, whyTooLate } from './retries.js';
import { invoke, pretend, report, spanOf } from './run-call.js';
import { NOT_BEGUN, Run } from './run-tool.js';
import { StepWriter } from './step-writer.js';
import { type Need, SLOW_RATE_MS } from './tool-limits.js';

const DEFAULT_APPROVAL_MS = 15 * 60_000;

/** After an attempt the call is over here, is to be decided again at once, or is to be retried after a backoff. */
type Next = 'over' | 'again' | 'retry';

/** Takes one call through the gate, from one committed step to the next. */
export class GateCall {
  readonly steps: StepWriter;
  /** A crash interrupted it, and it cannot be taken up now, because its partition is about to move. */
  setAside = false;
  #link: CallLink | undefined;
  #permits: Permits | undefined;
  #run: Run | undefined;
  /** It waits for a retry under `retryForMs`, or for a slow rate. That may take hours, and counts as a timer. */
  #resting = false;
  #rests: Deferred | undefined;

  constructor(
    /** The call as it was last committed. */
    readonly call: CallNotice,
    readonly gate: GateParts,
    private readonly queue: DecisionQueue,
  ) {
    this.steps = new StepWriter(call, gate.settings.tools.find(call.agent, call.tool, call.chosen), gate);
  }

  /** Resolves when the call has ended, waits for a person, or is left in the store. A `readmitted` one comes from there. */
  async run(readmitted: boolean): Promise<unknown> {
    const { call, gate, steps } = this;
    const { tools, clock } = gate.settings;
    const { tool } = steps;
    // A new callback may replace one that is stopping and need its resources, such as a port, so it waits.
    if (tool?.lasting && this.queue.closing) await this.queue.closing;
    if (call.phase === 'started' && !mayRunAgain(tool, call, clock.now())) {
      return this.#fail('OUTCOME_UNKNOWN', 'the system stopped while the tool ran, so it may or may not have acted');
    }
    if (!tool || !tools.isEnabled(tool)) {
      return this.#refuse({ effect: 'deny', reason: tool ? 'the tool is switched off' : 'the agent has no such tool' });
    }
    let permits: Permits;
    try {
      let checked = checkInput(tool, call.input);
      if (typeof checked !== 'string') {
        gate.settings.onCheck?.(checked);
        checked = await checked;
      }
      steps.input = call.checked ?? checked;
      permits = new Permits(
        call,
        gate.limits.needsOf(tool, call, () => decodeValue(steps.input)),
        gate,
      );
    } catch (error) {
      return this.#fail('TOOL_EXCEPTION', messageOf(error));
    }
    this.#permits = permits;
    // Until its first wait, a new call can be left in the store instead.
    let isNew = !readmitted && !tool.lasting && call.phase !== 'started';
    if (isNew && gate.room.hasEarlier(call, permits.tenant)) return gate.room.leaveInStore(call, permits.tenant);
    try {
      for (let next: Next = 'again'; next !== 'over' && !this.#interrupted(); ) {
        const latest = latestStart(tool, call);
        const leftMs = latest - clock.now();
        if (leftMs < 0) return await this.#fail('EXPIRED', whyTooLate(tool, call.attempts));
        // The permits come first, so that the policy's consent is for the moment at which the tool runs.
        const need = permits.take();
        if (need && isNew && !gate.room.hasRoom(call, permits.tenant))
          return gate.room.leaveInStore(call, permits.tenant);
        isNew = false;
        if (need) {
          await this.#wait(need.perMs > SLOW_RATE_MS, leftMs + 1, need);
          continue;
        }
        next = await this.#attempt(tool, latest);
        permits.release();
        if (next === 'retry' && !steps.aborted && !gate.pauses(call))
          await this.#wait(tool.retryForMs !== undefined, retryDelayMs(tool, call, clock));
      }
      return undefined;
    } finally {
      permits.release();
    }
  }

  get link(): CallLink {
    this.#link ??= new CallLink(this.call, this.gate.store);
    return this.#link;
  }

  get busy(): boolean {
    return !this.#resting && !this.#link?.lasting;
  }

  /** Resolves if the call comes to need no more waiting for, though it has not ended. */
  untilQuiet(): Promise<void> {
    if (this.steps.tool?.lasting && !this.link.closing) return this.link.untilHeard();
    if (this.#resting) return Promise.resolve();
    this.#rests ??= deferred();
    return this.#rests.promise;
  }

  abort(reason: Error): void {
    this.steps.aborted ??= reason;
    if (this.#run) this.#run.abort(reason);
    // In shadow mode a callback has no run, and only waits to be closed.
    else if (this.#link?.lasting) this.#link.closed.resolve();
    this.wake();
  }

  /** Ends the wait for a permit or a retry, if there is one, so that the call looks at why it might not go on. */
  wake(): void {
    this.#permits?.wake();
  }

  #interrupted(): boolean {
    const { call, gate } = this;
    if (this.steps.aborted) return true;
    if (!gate.pauses(call)) return false;
    if (call.phase === 'started') this.setAside = true;
    else gate.room.leaveInStore(call, this.#permits!.tenant);
    return true;
  }

  async #wait(rests: boolean, delayMs: number, need?: Need): Promise<void> {
    this.#resting = rests;
    if (rests) {
      this.#rests?.resolve();
      this.#rests = undefined;
    }
    await this.#permits!.wait(delayMs, need, rests);
    this.#resting = false;
  }

  /** Has the call decided, commits its start, and runs the tool. */
  async #attempt(tool: ToolDefinition, latest: number): Promise<Next> {
    const { call, queue, steps } = this;
    const { settings, store } = this.gate;
    const { clock } = settings;
    const question = new Question(this.gate, queue, call, steps.input);
    const turn = queue.begin();
    if (turn) await turn;
    let decision: Decision;
    let committed: Promise<StepOutcome>;
    try {
      const answer = this.#ask(question, false);
      decision = answer instanceof Promise ? await answer : answer;
      if (steps.aborted) return 'over';
      // A refusal may rest on a start that is not committed yet, and never will be.
      if (!this.#allows(decision)) await queue.committed?.catch(() => {});
      if (!this.#allows(decision) && question.recent.isWrong) return 'again';
      // The commit is not awaited here, so that the actor's next call can be decided meanwhile.
      committed = this.#allows(decision) ? this.#start(decision, question, clock.now()) : this.#refuse(decision);
    } finally {
      queue.end();
    }
    const outcome = await committed;
    if (outcome !== 'taken' && this.#allows(decision)) question.recent.isWrong = true;
    if (typeof outcome === 'object') queue.correct(question.recent, outcome.recent);
    if (outcome !== 'taken' || !this.#allows(decision)) return typeof outcome === 'object' ? 'again' : 'over';

    const permits = this.#permits!;
    const entries: string[] = [];
    while (!steps.aborted) {
      steps.unrun = true;
      // No promise may be awaited between these checks and the run.
      if (Math.abs(clock.now() - question.answeredAt) > CONSENT_MS) {
        if (clock.now() > latest) return this.#fail('EXPIRED', whyTooLate(tool, call.attempts - 1)).then(() => 'over');
        const { waited } = question;
        if (waited) await this.gate.turns.next();
        const answer = this.#ask(question, true);
        const renewed = answer instanceof Promise ? await answer : answer;
        if (!this.#allows(renewed)) return this.#refuse(renewed).then(() => 'over');
        if (renewed.revision !== decision.revision) entries.push(this.#entryOf(renewed));
        decision = renewed;
        if (waited || question.waited) continue;
      }
      // The lease is in doubt. Another commit shows whether this node still has the partition.
      if (!store.owns(call)) return (await steps.commit({ to: 'ready' }, [])) === 'taken' ? 'again' : 'over';
      steps.unrun = false;
      permits.spend();
      if (settings.shadow) return pretend(this, tool).then(() => 'over');
      const run = new Run(tool, clock);
      const span = spanOf(this);
      this.#run = run;
      let result = run.start(() => invoke(this, tool, run, span, question.answeredAt + CONSENT_MS));
      if (result instanceof Promise) result = await result;
      if ('thrown' in result && result.thrown?.error === NOT_BEGUN) {
        for (let need = permits.unspend(); need && !steps.aborted; need = permits.take())
          await permits.wait(Infinity, need);
        continue;
      }
      permits.release();
      if (this.#link) await this.#link.end();
      const reported = await report(this, run, result, span, entries);
      return reported === 'taken' && call.phase === 'ready' ? 'retry' : 'over';
    }
    return 'over';
  }

  #ask(question: Question, alone: boolean): Decision | Promise<Decision> {
    const { call } = this;
    if (call.trace === undefined) return question.ask(alone);
    const span = this.gate.settings.telemetry.span(`policy ${call.tool}`, call.trace, callAttributes(call));
    const end = (decision: Decision): Decision => {
      span.end({
        'callboard.policy.effect': this.#allows(decision) ? 'allow' : decision.effect,
        'callboard.policy.reason': this.#reasonOf(decision),
        'callboard.policy.revision': decision.revision,
      });
      return decision;
    };
    const answer = span.within(() => question.ask(alone));
    return answer instanceof Promise ? answer.then(end) : end(answer);
  }

  #allows(decision: Decision): boolean {
    return allows(decision, this.call);
  }

  #reasonOf({ reason }: Decision): string | undefined {
    return reason && this.steps.secrets.scrub(reason);
  }

  #entryOf(decision: Decision): string {
    const { effect, revision } = decision;
    const outcome = this.#allows(decision) ? 'allow' : effect;
    const approverRole = outcome === 'require_approval' && decision.approver === 'caller' ? 'caller' : undefined;
    return entryText({
      kind: 'decision',
      outcome,
      reason: this.#reasonOf(decision),
      policyRevision: revision,
      approverRole,
    });
  }

  #start(decision: Decision, { recent, seen }: Question, at: number): Promise<StepOutcome> {
    const { call, steps } = this;
    const { whole, shown } = steps.secrets;
    const entries = [this.#entryOf(decision)];
    if (!this.gate.settings.shadow)
      entries.push(entryText({ kind: 'execution', outcome: 'started', attempt: call.attempts + 1 }));
    // The actor's next calls are decided with this start, before it is committed. If the partition refuses it, it
    // refuses theirs too.
    if (!isNoted(call, at)) recent.add([call.tool, at, whole === AS_CHECKED ? steps.input : whole]);
    this.queue.committed = steps.commit(
      { to: 'started', seen, whole: whole === shown ? undefined : whole },
      entries,
      false,
      at,
    );
    return this.queue.committed;
  }

  /** Commits a decision that does not allow the call. */
  #refuse(decision: Decision): Promise<StepOutcome> {
    const { effect, expiresInMs = DEFAULT_APPROVAL_MS } = decision;
    const [reason, entries] = [this.#reasonOf(decision), [this.#entryOf(decision)]];
    const publicReason = decision.publicReason && this.steps.secrets.scrub(decision.publicReason);
    if (effect !== 'deny') {
      const approver = decision.approver === 'caller' ? 'caller' : undefined;
      return this.steps.commit({ to: 'awaiting', approver, reason, publicReason, expiresInMs }, entries);
    }
    const message = reason ?? 'the policy denies the call';
    const cause = decision.undecided && { code: 'POLICY_UNAVAILABLE', message };
    const error = withPublicReason(this.#errorOf('DENIED', message, cause), publicReason);
    return this.steps.commit({ to: 'failed', error }, entries);
  }

  #fail(code: CallErrorCode, message: string): Promise<StepOutcome> {
    const error = this.#errorOf(code, this.steps.secrets.scrub(message));
    return this.steps.commit({ to: 'failed', error }, [
      entryText({ kind: 'result', outcome: error.code, reason: error.message }),
    ]);
  }

  #errorOf(code: CallErrorCode, message: string, cause?: ErrorCause): ToolError {
    const { unrun, tool } = this.steps;
    return errorOf(this.call, this.call.attempts > (unrun ? 1 : 0) && !tool?.lasting, code, message, cause);
  }
}

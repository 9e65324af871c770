import { payloadOf } from '../agent/secret-fields.js';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { encodeValue } from '../event/encode-value.js';
import type { ChartEvent } from '../statechart/chart.js';
import type { TurnSpan } from '../telemetry/telemetry.js';
import type { Actor, Started } from './actor.js';
import { refusal } from './answers.js';
import { closeAsk } from './asks.js';
import { waitsOf } from './children.js';
import { type DeadLetterCode, type Described, describeError, withoutSecrets } from './failure.js';
import { Journal, type Repeatable } from './journal.js';
import type { Cause, Mail, ReplyAddress } from './mail.js';
import type { Mark } from './mark.js';
import type { PartitionServices } from './partition-services.js';
import { mayPostpone } from './postponing.js';
import { checkSameStart, START, startedBy } from './start.js';
import { Supervisor } from './supervisor.js';
import { Turn } from './turn.js';
import { stateOf } from './view.js';

/** What became of mail that an actor was given. `postponed` mail is untouched, and still to be dealt with. */
export type Taken = 'taken' | 'ignored' | 'postponed' | 'failed';

/** A turn that is not caused by mail: a timer, news of a call, or a restart. */
export interface OwnTurn {
  /** For its span, and for the report of its failure. */
  event: ChartEvent | undefined;
  cause: Cause;
  mark: Mark;
  act(turn: Turn): void;
}

const SAMPLE_EVERY = 64;

/** The error of a turn that has a verdict against it. It has no stack, which would show only the runtime. */
const condemned = (verdict: string): Error =>
  Object.assign(new CallboardError('TURN_FAILED', verdict), { stack: undefined });

/**
 * What a turn threw, without the secrets that the turn could see. Those are in its event, which the machine may have
 * changed since the mail brought it, and in the contexts, where an earlier event may have left them.
 */
function failureOf(actor: Actor, error: unknown, otherwise: DeadLetterCode, event?: object, mail?: Mail): Described {
  return withoutSecrets(describeError(error, otherwise), actor.agent.secrets, () => [
    payloadOf(event),
    payloadOf(mail?.read()),
    actor.context,
    Array.from(actor.tree?.members.values() ?? [], ({ state }) => state?.context),
  ]);
}

/**
 * Runs turns so that a failed one leaves no trace. Nothing is copied beforehand: after a failure the actor goes back to
 * its stored record, and its unsaved turns run again from the journal.
 */
export class TurnRunner {
  readonly supervisor: Supervisor;
  #unsaved: Actor[] = [];
  readonly #turn: Turn;
  readonly #journal = new Journal();

  /** `redeliver` offers an actor the same mail again, and saves the actor straight after that turn. */
  constructor(
    private readonly partition: PartitionServices,
    private readonly redeliver: (actor: Actor, mail: Mail) => void,
  ) {
    this.#turn = new Turn(partition);
    this.supervisor = new Supervisor(partition, (actor, turn) => this.takeOwn(actor, turn));
  }

  /**
   * Gives the actor one event, and starts it first if it is new. With `saveLater`, saving the actor may wait until the
   * group ends, and the mail stays in the journal until then in case a later turn fails.
   */
  take(actor: Actor, event: CloudEvent, mail: Mail, saveLater: boolean): Taken {
    if (event.type === START && actor.exists) return this.#startAgain(actor, event, mail);
    const { env, actors, recent, turnLog } = this.partition;
    const verdict = env.watch.begin(actor.agent.index, mail);
    const noted = turnLog.sees(actor) ? turnLog.begin(actor, event, mail, verdict) : undefined;
    const span = env.observer.active ? env.observer.begin(actor, event, mail) : undefined;
    if (span) span.subject = mail.raw()?.subject;
    let phase: 'check' | 'run' | 'save' = 'run';
    try {
      if (verdict !== undefined) throw condemned(verdict);
      phase = 'check';
      const started = actor.position === undefined ? startedBy(actor, event, mail) : undefined;
      actor.agent.prepare(event);
      phase = 'run';
      const memory = actor.agent.definition.remember > 0 && event.type !== START && encodeValue(event, 'event');
      const taken = this.#run(actor, event, mail, span, started);
      if (memory && taken !== 'postponed') recent.add(actor, memory);
      const ran = noted && turnLog.ran(actor, noted);
      // A save can still fail and undo the turn. So save at once if the turn makes the actor wait, which changes how
      // later mail is treated, or if it has a span, which must show the outcome.
      if (
        saveLater &&
        span === undefined &&
        noted === undefined &&
        actor.waits === undefined &&
        !actor.position!.done &&
        !this.#samples(actor)
      ) {
        this.#note(actor, mail, taken);
      } else {
        phase = 'save';
        actors.save(actor);
      }
      env.watch.end();
      if (actor.timers !== undefined) actors.wakeBy(actor, actor.nextTimer?.at);
      // The mailbox tells of an event that is postponed. Here it can at most have started its actor.
      if (ran && taken !== 'postponed') turnLog.end(actor, ran, taken);
      else if (ran && ran.view.from === undefined)
        turnLog.end(actor, { ...ran, view: { ...ran.view, event: { type: START } } }, 'taken');
      if (taken === 'postponed') return taken;
      if (env.observer.active) this.#observe(actor, span);
      env.counts.processed++;
      if (taken === 'ignored') env.counts.ignored++;
      if (actor.mailbox?.state.health?.backoffs) this.partition.mailboxes.edit(actor).state.health!.backoffs = 0;
      return taken;
    } catch (error) {
      env.watch.end();
      const failure = failureOf(actor, error, phase === 'check' ? 'INVALID_DATA' : 'TURN_FAILED', event, mail);
      env.observer.end(actor.agent.name, span, failure.reason);
      if (noted) turnLog.end(actor, noted, phase === 'check' ? 'refused' : 'failed', failure.reason);
      this.#mailFailed(actor, mail, failure, phase);
      return 'failed';
    }
  }

  /**
   * Runs a turn. If it fails, the actor is left as before and the error is returned. With `again`, which must repeat
   * the turn, saving may wait until the group ends. Without it, the actor must have no unsaved turns.
   */
  takeOwn(actor: Actor, { event, cause, mark, act }: OwnTurn, again?: () => void): Described | undefined {
    const { env, actors, turnLog } = this.partition;
    const verdict = env.watch.begin(actor.agent.index, mark);
    const noted = event && turnLog.sees(actor) ? turnLog.begin(actor, event, cause, verdict) : undefined;
    const span = event && env.observer.active ? env.observer.begin(actor, event, cause) : undefined;
    try {
      if (verdict !== undefined) throw condemned(verdict);
      if (cause.hops > env.settings.maxHops) {
        const chain = `the result ends a chain of more than ${env.settings.maxHops} quick calls (maxHops)`;
        throw new CallboardError(
          'LIMIT_EXCEEDED',
          `${chain}. The actor seems to be in a loop; put an \`after\` in it.`,
        );
      }
      this.#turn.begin(actor, event, cause, span);
      act(this.#turn);
      this.#turn.rest();
      this.#turn.end();
      const ran = noted && turnLog.ran(actor, noted);
      if (again && !ran)
        this.#note(
          actor,
          { mark0: mark.mark0, mark1: mark.mark1, mark2: mark.mark2, takenAt: env.time, again },
          'taken',
        );
      else actors.save(actor);
      env.watch.end();
      env.observer.end(actor.agent.name, span);
      actors.wakeBy(actor, actor.nextTimer?.at);
      if (ran) turnLog.end(actor, ran, 'taken');
    } catch (error) {
      this.#turn.end();
      env.watch.end();
      const failure = failureOf(actor, error, 'TURN_FAILED', event);
      env.observer.end(actor.agent.name, span, failure.reason);
      this.#redo(actor);
      // A failed actor's retries would push all else out of its history.
      if (noted && !actor.mailbox?.state.failed) turnLog.end(actor, noted, 'failed', failure.reason);
      return failure;
    }
    // An actor becomes `done` only when it is saved, and the next event must find it so.
    if (actor.position?.done) this.save(actor);
    return undefined;
  }

  /** Saves the actor's unsaved turns. If the state cannot be stored, runs them again one by one to find the culprit. */
  save(actor: Actor): void {
    if (actor.journal === undefined) return;
    const { env, actors } = this.partition;
    env.watch.begin(actor.agent.index, this.#journal.markAt(actor.journal));
    try {
      actors.save(actor);
      env.watch.end();
    } catch {
      env.watch.end();
      this.#redo(actor);
    }
  }

  saveAll(): void {
    const unsaved = this.#unsaved;
    this.#unsaved = [];
    for (const actor of unsaved) this.save(actor);
    this.#journal.clear();
  }

  #run(actor: Actor, event: CloudEvent, mail: Mail, span: TurnSpan | undefined, started: Started | undefined): Taken {
    const turn = this.#turn;
    const { replyTo } = mail;
    const applies = replyTo?.applies === true;
    const starts = actor.position === undefined;
    turn.begin(actor, event, mail, span);
    try {
      if (replyTo !== undefined && !applies && event.type !== START) turn.takeAsk(replyTo);
      if (starts) {
        actor.started = started;
        turn.start();
        actor.waits = waitsOf(actor);
      }
      let taken: Taken = 'taken';
      if (event.type === START) {
        if (replyTo) turn.answer(replyTo, { output: undefined });
      } else if (!turn.step(actor.agent.eventFor(event)) && !(starts && actor.agent.definition.startOn)) {
        taken = this.#notTaken(actor, event, applies ? undefined : replyTo);
      }
      turn.rest();
      if (applies && taken !== 'postponed') this.#answerApply(actor, replyTo, taken === 'taken');
      return taken;
    } finally {
      turn.end();
    }
  }

  /** An answer that cannot be sent must not undo a turn that `send` would have kept. */
  #answerApply(actor: Actor, to: ReplyAddress, handled: boolean): void {
    try {
      this.#turn.answer(to, { output: { handled, ...stateOf(actor) } });
    } catch (error) {
      const problem = `the event was applied, but the actor's state cannot be given: ${messageOf(error)}`;
      this.#turn.answer(to, refusal('UNSTORABLE_VALUE', problem));
    }
  }

  #notTaken(actor: Actor, { type }: CloudEvent, replyTo: ReplyAddress | undefined): Taken {
    const open = replyTo !== undefined && actor.asks?.includes(replyTo) === true;
    // The initial state of a new actor may already have answered the ask.
    if (replyTo !== undefined && !open) return 'taken';
    if (actor.waits !== undefined && mayPostpone(actor, type)) {
      if (open) closeAsk(actor, replyTo);
      return 'postponed';
    }
    if (open) {
      const state = JSON.stringify(actor.position!.value).slice(0, 300);
      const problem = `agent "${actor.agent.name}": no transition takes ${quote(type)} in the state ${state}.`;
      this.#turn.answer(replyTo, refusal('NOT_HANDLED', problem));
    }
    return 'ignored';
  }

  #startAgain(actor: Actor, event: CloudEvent, mail: Mail): Taken {
    // The first start may yet fail when it is saved, so save before comparing this start with it.
    if (actor.journal !== undefined) {
      this.save(actor);
      this.redeliver(actor, mail);
      return 'taken';
    }
    try {
      checkSameStart(actor, event.data);
    } catch (error) {
      this.#refuse(actor, mail, failureOf(actor, error, 'INVALID_DATA', event));
      return 'failed';
    }
    this.#endUnapplied(mail, { output: undefined });
    return 'ignored';
  }

  /** Refuses mail that the machine never saw. A caller of `start` gets the error, so that makes no dead letter. */
  #refuse(actor: Actor, mail: Mail, described: Described): void {
    const event = mail.read();
    const about = { stage: 'actor', agent: actor.agent.name, key: actor.key, event } as const;
    if (event.type === START && mail.replyTo) this.#endUnapplied(mail, refusal(described.code, described.reason));
    else if (!this.turnAway(mail, described.code, described.reason))
      this.partition.deadLetters.add({ ...about, ...described, raw: mail.raw() }, mail);
  }

  /**
   * Tells a caller of `apply` who still waits that no actor runs under the key, and returns true. That makes no dead
   * letter: a replay would do what the caller was told had not been done.
   */
  turnAway(cause: Cause, code: DeadLetterCode, reason: string): boolean {
    const waits = cause.replyTo?.applies === true && cause.replyTo.until > this.partition.env.time;
    if (!waits || (code !== 'NOT_STARTED' && code !== 'ACTOR_FINISHED')) return false;
    this.#endUnapplied(cause, refusal(code, reason));
    return true;
  }

  #endUnapplied({ replyTo, hops }: Cause, outcome: Parameters<Turn['answer']>[1]): void {
    const { env, answers } = this.partition;
    if (replyTo) answers.give(replyTo, outcome, hops + 1);
    env.counts.processed++;
    env.counts.ignored++;
  }

  #observe({ agent }: Actor, span: TurnSpan | undefined): void {
    this.partition.env.observer.end(agent.name, span);
    this.partition.env.observer.count(agent.name, 'turns');
  }

  /** Whether to save this turn at once as a sample, whose size is the estimate for the agent's unsaved records. */
  #samples({ journal, agent }: Actor): boolean {
    return journal === undefined && ++agent.unsampled % SAMPLE_EVERY === 0;
  }

  #note(actor: Actor, mail: Mail | Repeatable, taken: Taken): void {
    if (actor.journal === undefined) {
      this.#unsaved.push(actor);
      const { group, watchers } = this.partition.env;
      group.bytes += Math.max(actor.recordBytes, actor.agent.recordBytes);
      // Or the group would linger as if nobody waited for it.
      if (watchers.active) watchers.changed(actor.id);
    }
    actor.journal = this.#journal.add(mail, actor.journal);
    if (taken === 'ignored') actor.journalIgnored++;
  }

  #redo(actor: Actor): void {
    const { env, actors } = this.partition;
    const journal = this.#journal.upTo(actor.journal);
    const events = journal.filter((entry) => !('again' in entry)).length;
    env.counts.processed -= events;
    env.observer.count(actor.agent.name, 'turns', -events);
    env.counts.ignored -= actor.journalIgnored;
    actors.revert(actor);
    const { time } = env;
    for (const mail of journal) {
      env.time = mail.takenAt;
      if ('again' in mail) mail.again();
      else this.redeliver(actor, mail);
    }
    env.time = time;
  }

  #mailFailed(actor: Actor, mail: Mail, failure: Described, phase: 'check' | 'run' | 'save'): void {
    if (phase === 'check') {
      this.#refuse(actor, mail, failure);
      return;
    }
    const mayBeAnEarlierTurn = phase === 'save' && actor.journal !== undefined;
    this.#redo(actor);
    if (mayBeAnEarlierTurn) this.redeliver(actor, mail);
    else this.supervisor.eventFailed(actor, { stage: 'actor', event: mail.read(), ...failure }, mail);
  }
}

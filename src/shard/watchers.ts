import type { Environment, Watchers as Hooks, Saved } from '../actor/environment.js';
import { actorId } from '../agent/keys.js';
import type { Partition } from '../partition/partition.js';
import { isIn } from '../statechart/state-paths.js';
import { answerTo, askAgain, Backlogs, type Follower, hasGap, hasNews, newFollower } from './backlogs.js';
import type { Answer } from './messages.js';
import { ProgressReports } from './progress-reports.js';
import { finalSnapshot, noSnapshot, type Snapshot, snapshotOf } from './snapshots.js';
import { GONE, type Latest, type Wants, type WatchCommand, type Who } from './watch-commands.js';

/** A watcher that has not asked for this long is taken to have died. One whose question is as old is made to ask again. */
const PATIENCE_MS = 60_000;
/** In place of the digest of a snapshot that a follower may have missed. */
const UNKNOWN = '?';

/** `shown` is the digest of the last snapshot that it was offered. */
type Viewer = Follower & { wants: Wants; shown: string };

interface Watched {
  id: string;
  who: Who;
  partition: Partition;
  askedAt: number;
  /** Its present snapshot, if that has been made in this group. */
  snapshot: Snapshot | undefined;
  /** What a watcher has seen that is up to date, if that is known. See `#answerQuestions`. */
  version: string | undefined;
  questions: Map<string, { id: number; seen: string | undefined; askedAt: number }>;
  followers: Map<string, Viewer>;
  /** The last time that an actor with this key left no record: a name for that end, and its last snapshot. */
  end: { name: string; text: string };
}

/** Answers a shard's `WatchCommand`s. */
export class Watchers implements Hooks {
  /** Whether anybody watches any actor. */
  active = false;
  readonly #watched = new Map<string, Watched>();
  readonly #byWaiter = new Map<string, Watched>();
  /** Those to look at when the group ends. */
  readonly #due = new Set<Watched>();
  readonly #backlogs: Backlogs;
  readonly #progress = new ProgressReports();
  #answers: Answer[] = [];
  /** How much more this group may hold in answers. */
  #room = 0;
  #sweptAt = 0;

  constructor(private readonly env: () => Environment) {
    this.#backlogs = new Backlogs(env);
  }

  /** Whether somebody waits for the next group, if only because the last had no room for the answer. */
  get waiting(): boolean {
    return this.#due.size > 0;
  }

  ask(partition: Partition, id: number, command: WatchCommand): void {
    const actor = actorId(command.agent, command.key);
    if (command.op === 'progress') {
      this.#progress.set(actor, { partition, callId: command.callId, text: command.text });
      this.changed(actor);
      this.#answers.push({ id, text: 'null' });
      return;
    }
    const watched = this.#watch(partition, actor, command);
    this.#byWaiter.set(command.waiter, watched);
    if (command.op === 'follow') {
      this.#askToFollow(watched, id, command);
      return;
    }
    watched.questions.set(command.waiter, { id, seen: command.seen, askedAt: watched.askedAt });
    if (command.seen === undefined || command.seen !== watched.version) this.#look(watched);
  }

  forget(waiter: string): void {
    const watched = this.#byWaiter.get(waiter);
    const question = watched?.questions.get(waiter);
    const follower = watched?.followers.get(waiter);
    if (question)
      this.#answers.push({ id: question.id, text: JSON.stringify({ version: question.seen } satisfies Latest) });
    if (follower) this.#backlogs.release(follower);
    if (follower) this.#answerFollower(follower);
    watched?.questions.delete(waiter);
    watched?.followers.delete(waiter);
    this.#byWaiter.delete(waiter);
  }

  /** The partition's next owner gets the questions again. */
  close(closed: Partition): void {
    this.#progress.drop(({ partition }) => partition === closed);
    for (const watched of this.#watched.values()) if (watched.partition === closed) this.#drop(watched);
  }

  follow(id: string): boolean {
    return (this.#watched.get(id)?.followers.size ?? 0) > 0;
  }

  changed(id: string): void {
    const watched = this.#watched.get(id);
    if (!watched) return;
    watched.snapshot = watched.version = undefined;
    this.#look(watched);
  }

  saved(actor: Saved): void {
    const watched = this.#watched.get(actor.id);
    if (!watched) return;
    this.changed(actor.id);
    const final = actor.position!.done && actor.agent.definition.retainMs === 0 ? finalSnapshot(actor) : undefined;
    if (final) watched.end = { name: this.env().newId(), text: final.text };
    const { partition, who, followers } = watched;
    const viewers = [...followers.values()].filter(({ wants }) => wants !== 'turns');
    if (viewers.length > 0) this.#show(final ?? snapshotOf(partition, who, this.#progress.of(actor.id), true), viewers);
  }

  erased(id: string): void {
    const watched = this.#watched.get(id);
    if (!watched) return;
    this.changed(id);
    watched.end = { name: this.env().newId(), text: GONE };
    this.#show(noSnapshot(), watched.followers.values());
    this.turned(id, GONE);
  }

  turned(id: string, text: string): void {
    const watched = this.#watched.get(id);
    if (!watched) return;
    const item = { text, holders: 0 };
    for (const follower of watched.followers.values())
      if (follower.wants === 'turns') this.#backlogs.add(follower, item);
    this.#look(watched);
  }

  /** To be called when every partition is saved. Whoever finds no room goes first in the next group. */
  takeAnswers(): Answer[] {
    this.#room = this.env().settings.budget.groupBytes;
    for (const watched of this.#due) {
      this.#due.delete(watched);
      if (watched.questions.size > 0) this.#answerQuestions(watched);
      if (watched.followers.size > 0) this.#answerFollowers(watched);
      if (this.#room <= 0) {
        this.#due.add(watched);
        break;
      }
      watched.snapshot = undefined;
    }
    if (this.active && Math.abs(this.env().time - this.#sweptAt) >= PATIENCE_MS) this.#sweep();
    return this.#answers.splice(0);
  }

  #watch(partition: Partition, id: string, { agent, key }: Who): Watched {
    const watched = this.#watched.get(id) ?? {
      id,
      who: { agent, key },
      partition,
      askedAt: 0,
      snapshot: undefined,
      version: undefined,
      questions: new Map(),
      followers: new Map(),
      end: { name: '', text: GONE },
    };
    this.#watched.set(id, watched);
    this.active = true;
    watched.askedAt = this.env().time;
    return watched;
  }

  #askToFollow(watched: Watched, id: number, { waiter, wants, after, existed }: WatchCommand & { op: 'follow' }): void {
    let follower = watched.followers.get(waiter);
    if (!follower) {
      // From now on the actor is saved after each turn, so it must begin with none unsaved.
      watched.partition.saveActors();
      follower = { ...newFollower(after), wants, shown: existed ? UNKNOWN : '' };
      watched.followers.set(waiter, follower);
      if (wants !== 'turns') this.#show(this.#snapshot(watched), [follower]);
    }
    // The late repeat of an earlier question may take the place of one that is still awaited.
    if (follower.question?.id !== id) this.#answers.push(...askAgain(follower, follower.shown !== ''));
    this.#backlogs.release(follower, after ?? 0);
    follower.question = { id, after };
    follower.askedAt = watched.askedAt;
    if (hasNews(follower)) this.#look(watched);
  }

  #look(watched: Watched): void {
    if (watched.questions.size + watched.followers.size === 0) return;
    this.#due.add(watched);
    this.env().awaited = true;
  }

  #snapshot(watched: Watched): Snapshot {
    watched.snapshot ??= snapshotOf(watched.partition, watched.who, this.#progress.of(watched.id));
    return watched.snapshot;
  }

  /** A version is the name of the key's last end, and the digest of its snapshot. So a watcher cannot miss an end. */
  #answerQuestions(watched: Watched): void {
    const { questions, end } = watched;
    const { digest, text } = this.#snapshot(watched);
    const version = `${end.name} ${digest}`;
    watched.version = version;
    for (const [waiter, { id, seen }] of questions) {
      if (this.#room <= 0) return;
      if (seen === version) continue;
      const ended = seen !== undefined && end.name !== '' && !seen.startsWith(`${end.name} `);
      const latest: Latest = ended ? { version: `${end.name} `, text: end.text } : { version, text };
      this.#send({ id, text: JSON.stringify(latest) });
      questions.delete(waiter);
      this.#byWaiter.delete(waiter);
    }
  }

  #answerFollowers(watched: Watched): void {
    const { followers } = watched;
    const viewers = [...followers.values()].filter(({ wants }) => wants !== 'turns');
    for (const viewer of viewers)
      if (viewer.shown && viewer.backlog.size === 0 && hasGap(viewer)) viewer.shown = UNKNOWN;
    if (viewers.length > 0) this.#show(this.#snapshot(watched), viewers);
    for (const [waiter, follower] of [...followers]) {
      if (this.#room <= 0) return;
      if (!hasNews(follower)) continue;
      this.#answerFollower(follower);
      followers.delete(waiter);
      followers.set(waiter, follower);
    }
  }

  #answerFollower(follower: Viewer): void {
    follower.askedAt = this.env().time;
    for (const answer of answerTo(follower, follower.shown !== '')) this.#send(answer);
  }

  #send(answer: Answer & { text: string }): void {
    this.#answers.push(answer);
    this.#room -= answer.text.length;
  }

  /** Gives a snapshot to those of the followers that want it and have not had it. */
  #show(snapshot: Snapshot, followers: Iterable<Viewer>): void {
    const { digest, status, value } = snapshot;
    for (const follower of followers) {
      const { wants, shown } = follower;
      if (wants === 'turns' || digest === shown) continue;
      follower.shown = digest;
      if (wants === 'snapshots' || value === undefined || status === 'done' || isIn(value, wants.state))
        this.#backlogs.add(follower, snapshot);
    }
  }

  #sweep(): void {
    this.#sweptAt = this.env().time;
    const isOld = ({ askedAt }: { askedAt: number }): boolean => this.#sweptAt - askedAt >= PATIENCE_MS;
    for (const watched of this.#watched.values()) {
      const { questions, followers } = watched;
      if (questions.size + followers.size === 0 && isOld(watched)) this.#drop(watched);
      for (const [waiter, question] of questions) {
        if (!isOld(question)) continue;
        this.forget(waiter);
        watched.askedAt = this.#sweptAt;
      }
      for (const [waiter, follower] of followers) {
        if (!isOld(follower)) continue;
        if (follower.question === undefined) this.forget(waiter);
        else this.#answerFollower(follower);
      }
    }
  }

  #drop(watched: Watched): void {
    for (const follower of watched.followers.values()) this.#backlogs.release(follower);
    for (const waiter of [...watched.questions.keys(), ...watched.followers.keys()]) this.#byWaiter.delete(waiter);
    this.#watched.delete(watched.id);
    this.#due.delete(watched);
    this.active = this.#watched.size > 0;
  }
}

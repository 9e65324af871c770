import type { StateValue } from 'xstate';
import type { Environment, Watchers as Hooks, Saved } from '../actor/environment.js';
import { actorId } from '../agent/keys.js';
import { digestOf } from '../base/digest.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Partition } from '../partition/partition.js';
import { inspect } from '../partition/reading.js';
import { AS_STORED } from '../partition/stored-actors.js';
import { isIn } from '../statechart/state-paths.js';
import { Backlogs, type Follower } from './backlogs.js';
import type { Answer } from './messages.js';
import { GONE, type Latest, type Wants, type WatchCommand, type Who } from './watch-commands.js';

/** A watcher that has not asked for this long is taken to have died. One whose question is as old is made to ask again. */
const PATIENCE_MS = 60_000;

/** `shown` is the last snapshot that it was offered. */
type Viewer = Follower & { wants: Wants; shown: string };

interface Watched extends Who {
  id: string;
  partition: Partition;
  askedAt: number;
  /** That of its snapshot as of the last group. */
  digest: string | undefined;
  questions: Map<string, { id: number; seen: string | undefined; askedAt: number }>;
  followers: Map<string, Viewer>;
  /** The last snapshot of an actor that was not kept when it finished, and a name for that end. */
  final: { text: string; name: string } | undefined;
  progress: { callId: string; data: unknown } | undefined;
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
  #answers: Answer[] = [];
  #sweptAt = 0;

  constructor(private readonly env: () => Environment) {
    this.#backlogs = new Backlogs(env);
  }

  ask(partition: Partition, id: number, command: WatchCommand): void {
    if (command.op === 'progress') {
      const watched = this.#watched.get(actorId(command.agent, command.key));
      if (watched) watched.progress = { callId: command.callId, data: decodeValue(command.text) };
      if (watched) this.#look(watched);
      this.#answers.push({ id, text: 'null' });
      return;
    }
    const { waiter } = command;
    const watched = this.#watch(partition, command);
    const { askedAt } = watched;
    this.#byWaiter.set(waiter, watched);
    if (command.op === 'watch') {
      watched.questions.set(waiter, { id, seen: command.seen, askedAt });
      if (command.seen === undefined || command.seen !== watched.digest) this.#look(watched);
      return;
    }
    let follower = watched.followers.get(waiter);
    if (!follower) {
      // From now on the actor is saved after each turn, so it must begin with none unsaved.
      partition.delivery.turns.saveAll();
      partition.mailboxes.store();
      follower = { ...this.#backlogs.open(command.after), wants: command.wants, shown: GONE };
      watched.followers.set(waiter, follower);
      this.#show(this.#snapshot(watched) ?? GONE, [follower]);
    }
    if (this.#backlogs.ask(follower, id, command.after, askedAt)) this.#look(watched);
  }

  forget(waiter: string): void {
    const watched = this.#byWaiter.get(waiter);
    const question = watched?.questions.get(waiter);
    const follower = watched?.followers.get(waiter);
    if (question) this.#answers.push({ id: question.id, text: JSON.stringify({ digest: question.seen ?? '' }) });
    if (follower) this.#answers.push(...this.#backlogs.close(follower));
    watched?.questions.delete(waiter);
    watched?.followers.delete(waiter);
    this.#byWaiter.delete(waiter);
  }

  /** The partition's next owner gets the questions again. */
  close(closed: Partition): void {
    for (const watched of this.#watched.values()) {
      if (watched.partition !== closed) continue;
      for (const follower of watched.followers.values()) this.#backlogs.close(follower);
      this.#drop(watched);
    }
  }

  follow(id: string): boolean {
    return (this.#watched.get(id)?.followers.size ?? 0) > 0;
  }

  changed(id: string): void {
    const watched = this.#watched.get(id);
    if (watched) this.#look(watched);
  }

  saved(actor: Saved): void {
    const watched = this.#watched.get(actor.id);
    if (!watched) return;
    this.#look(watched);
    watched.final = undefined;
    if (actor.position!.done && actor.agent.definition.retainMs === 0)
      watched.final = { text: finalSnapshot(actor), name: this.env().newId() };
    const followers = [...watched.followers.values()].filter(({ wants }) => wants !== 'turns');
    if (followers.length > 0) this.#show(watched.final?.text ?? this.#snapshot(watched, actor)!, followers);
  }

  turned(id: string, text: string): void {
    const watched = this.#watched.get(id);
    if (!watched) return;
    for (const follower of watched.followers.values()) {
      if (follower.wants === 'turns') this.#backlogs.add(follower, text);
    }
    this.#look(watched);
  }

  /** To be called when every partition is saved. */
  takeAnswers(): Answer[] {
    for (const watched of this.#due) this.#answer(watched);
    this.#due.clear();
    if (this.active && Math.abs(this.env().time - this.#sweptAt) >= PATIENCE_MS) this.#sweep();
    return this.#answers.splice(0);
  }

  #watch(partition: Partition, { agent, key }: Who): Watched {
    const id = actorId(agent, key);
    const watched = this.#watched.get(id) ?? {
      ...{ agent, key, id, partition, askedAt: 0, digest: undefined, final: undefined, progress: undefined },
      questions: new Map(),
      followers: new Map(),
    };
    this.#watched.set(id, watched);
    this.active = true;
    watched.askedAt = this.env().time;
    return watched;
  }

  #look(watched: Watched): void {
    watched.digest = undefined;
    if (watched.questions.size + watched.followers.size === 0) return;
    this.#due.add(watched);
    this.env().awaited = true;
  }

  #answer(watched: Watched): void {
    const { questions, followers, final } = watched;
    const snapshot = this.#snapshot(watched);
    const digest = snapshot === undefined ? `-${final?.name ?? ''}` : digestOf(snapshot);
    watched.digest = digest;
    for (const [waiter, { id, seen }] of questions) {
      if (seen === digest) continue;
      const text = snapshot ?? (seen === undefined ? undefined : final?.text);
      this.#answers.push({ id, text: JSON.stringify({ digest, text } satisfies Latest) });
      questions.delete(waiter);
      this.#byWaiter.delete(waiter);
    }
    this.#show(snapshot ?? GONE, followers.values());
    for (const follower of followers.values()) this.#answers.push(...this.#backlogs.answer(follower));
  }

  /** Gives a snapshot to those of the followers that want it and have not had it. */
  #show(text: string, followers: Iterable<Viewer>): void {
    let view: { status: string; value: StateValue } | undefined;
    for (const follower of followers) {
      const { wants, shown } = follower;
      if (wants === 'turns' || text === shown) continue;
      follower.shown = text;
      if (wants !== 'snapshots' && text !== GONE) {
        view ??= decodeValue(text);
        if (view!.status !== 'done' && !isIn(view!.value, wants.state)) continue;
      }
      this.#backlogs.add(follower, text);
    }
  }

  /** `saved` is the actor, if it has just had a turn: it is then as its record says, and has not failed. */
  #snapshot(watched: Watched, saved?: Saved): string | undefined {
    const { partition, agent, key, progress } = watched;
    const view = inspect(partition, partition.records, { agent, key, details: false }, saved && AS_STORED);
    if (!view) return undefined;
    if (saved && view.status === 'failed') delete Object.assign(view, { status: 'active' }).failure;
    if (progress && !partition.calls.get(progress.callId)) watched.progress = undefined;
    if (watched.progress) view.progress = watched.progress.data;
    try {
      return encodeValue(view, 'snapshot');
    } catch {
      // Its migration gave a context that cannot be stored, which parks it when it is loaded.
      return encodeValue({ ...view, status: 'parked', context: {} }, 'snapshot');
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
        else this.#answers.push(...this.#backlogs.answer(follower, this.#sweptAt));
      }
    }
  }

  #drop(watched: Watched): void {
    for (const waiter of [...watched.questions.keys(), ...watched.followers.keys()]) this.#byWaiter.delete(waiter);
    this.#watched.delete(watched.id);
    this.#due.delete(watched);
    this.active = this.#watched.size > 0;
  }
}

/** The context of an actor that is not kept need not be storable. */
function finalSnapshot({ position, context, output }: Saved): string {
  const view = { status: 'done', value: position!.value, tags: position!.tags, children: {} };
  try {
    return encodeValue({ ...view, context, output }, 'snapshot');
  } catch {
    return encodeValue({ ...view, context: {} }, 'snapshot');
  }
}

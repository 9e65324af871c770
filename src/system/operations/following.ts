// `watch`, `turns`, `drafts` and `waitFor`. Each asks the actor's partition for what comes next: see `shard/watchers.ts`.

import type { StateValue } from 'xstate';
import type { TurnView } from '../../actor/turn-view.js';
import type { ActorView } from '../../actor/view.js';
import type { DraftPart } from '../../agent/chat-hooks.js';
import { actorId, noActor } from '../../agent/keys.js';
import { afterLong, type Clock } from '../../base/clock.js';
import { CallboardError, quote } from '../../base/errors.js';
import { interruptible, orAbort } from '../../base/streams.js';
import { decodeValue } from '../../event/decode-value.js';
import type { RunOptions } from '../../shard/host/commands.js';
import type { ShardCommand } from '../../shard/messages.js';
import { type Followed, GONE, type Latest, type Wants, type Who } from '../../shard/watch-commands.js';
import { isIn } from '../../statechart/state-paths.js';
import type { DraftAnswer, DraftCursor } from '../node/drafts.js';
import type { ResultOptions, WatchOptions } from './system.js';

type Snapshot = ActorView<StateValue, Record<string, unknown>>;
export type Condition = StateValue | ((snapshot: Snapshot) => unknown);

export interface FollowingDeps {
  clock: Clock;
  newId(): string;
  /** Runs a command in the partition of a key. */
  run(key: string, command: ShardCommand, options?: RunOptions): Promise<unknown>;
}

/** How long a wait that has timed out looks for the actor's state, to name it in the error. */
const LAST_LOOK_MS = 100;

/** This process's readers of actors. */
export class Following {
  /** By actor and version. Readers that have seen the same snapshot share the question for the next. */
  readonly #questions = new Map<string, { waiter: string; answer: Promise<unknown>; readers: number }>();

  constructor(private readonly deps: FollowingDeps) {}

  watch(who: Who, { signal }: WatchOptions = {}): AsyncIterableIterator<Snapshot> {
    return interruptible(signal, (ended) => this.#latest(who, ended));
  }

  turns(who: Who, { signal }: WatchOptions = {}): AsyncIterableIterator<TurnView> {
    return interruptible(signal, (ended) => turnsIn(this.#follow(who, 'turns', ended)));
  }

  drafts(who: Who, { signal }: WatchOptions = {}): AsyncIterableIterator<DraftPart> {
    return interruptible(signal, (ended) => this.#drafts(who, ended));
  }

  /** `checkState` rejects if the machine has no such state. It is called only if the actor is not in it already. */
  async waitFor(who: Who, condition: Condition, { timeoutMs, signal }: ResultOptions, checkState: () => Promise<void>) {
    signal?.throwIfAborted();
    const ended = new AbortController();
    const onAbort = (): void => ended.abort(signal!.reason);
    const expire = async (): Promise<void> => ended.abort(await this.#tooLate(who, condition, timeoutMs!));
    const cancel = timeoutMs === undefined ? undefined : afterLong(this.deps.clock, timeoutMs, () => void expire());
    const isFunction = typeof condition === 'function';
    const matches = isFunction ? condition : ({ value }: Snapshot) => isIn(value, condition);
    signal?.addEventListener('abort', onAbort);
    try {
      let check = isFunction ? undefined : checkState;
      for await (const { items } of this.#follow(who, isFunction ? 'snapshots' : { state: condition }, ended.signal)) {
        for (const text of items) {
          const view = text === GONE ? undefined : decodeValue<Snapshot>(text);
          if (view && (await matches(view))) return view;
          if (view && view.status !== 'done') continue;
          await check?.();
          throw endedWithout(who, condition, view);
        }
        await check?.();
        check = undefined;
      }
      throw ended.signal.reason;
    } finally {
      cancel?.();
      signal?.removeEventListener('abort', onAbort);
      ended.abort();
    }
  }

  async *#latest(who: Who, ended: AbortSignal): AsyncGenerator<Snapshot> {
    let seen: string | undefined;
    let existed = false;
    for (;;) {
      const { version, text } = await this.#next(who, seen, ended);
      seen = version;
      if (text === GONE && existed) return;
      if (text === undefined || text === GONE) continue;
      existed = true;
      // Each reader gets a copy of its own, which it may change.
      const view = decodeValue<Snapshot>(text);
      const { status } = view;
      yield view;
      if (status === 'done') return;
    }
  }

  async *#drafts({ agent, key }: Who, ended: AbortSignal): AsyncGenerator<DraftPart> {
    const actor = actorId(agent, key);
    let seen: DraftCursor | undefined;
    for (;;) {
      const question = this.deps.run(key, { op: 'readDraft', actor, seen }, { stale: true });
      const answer = (await orAbort(question, ended)) as DraftAnswer;
      if (!answer) continue;
      const { cursor, ...part } = answer;
      seen = cursor;
      yield part;
    }
  }

  async #next(who: Who, seen: string | undefined, ended: AbortSignal): Promise<Latest> {
    ended.throwIfAborted();
    const waiter = this.deps.newId();
    // The first question must wait for all that was accepted before it, so it cannot share an earlier one's answer.
    const name = seen === undefined ? waiter : `${seen} ${actorId(who.agent, who.key)}`;
    let question = this.#questions.get(name);
    if (!question) {
      const answer = this.deps.run(who.key, { op: 'watch', ...who, waiter, seen });
      question = { waiter, answer, readers: 0 };
      this.#questions.set(name, question);
      const leave = (): unknown => this.#questions.get(name) === question && this.#questions.delete(name);
      answer.then(leave, leave);
    }
    question.readers++;
    try {
      return (await orAbort(question.answer, ended)) as Latest;
    } finally {
      if (--question.readers === 0 && this.#questions.get(name) === question) {
        this.#questions.delete(name);
        this.#forget(who, question.waiter);
      }
    }
  }

  /** The first question is asked at once, so that it is ahead of whatever the caller sends next. */
  #follow(who: Who, wants: Wants, ended: AbortSignal): AsyncGenerator<Followed> {
    ended.throwIfAborted();
    const waiter = this.deps.newId();
    const ask = ({ after, exists: existed }: Partial<Followed> = {}) =>
      this.deps.run(
        who.key,
        { op: 'follow', ...who, waiter, wants, after, existed },
        after === undefined ? { aheadOf: who.key } : {},
      );
    const first = ask();
    first.catch(() => {});
    ended.addEventListener('abort', () => this.#forget(who, waiter));
    return (async function* () {
      for (let answer = first; ; ) {
        const followed = (await orAbort(answer, ended)) as Followed;
        yield followed;
        ended.throwIfAborted();
        answer = ask(followed);
      }
    })();
  }

  #forget({ key }: Who, waiter: string): void {
    this.deps.run(key, { op: 'forgetWaiter', waiter, key }).catch(() => {});
  }

  async #tooLate(who: Who, condition: Condition, timeoutMs: number): Promise<CallboardError> {
    const look = this.deps.run(who.key, { op: 'inspect', ...who, details: false }, { stale: true }) as Promise<
      Snapshot | undefined
    >;
    const state = await new Promise<string>((resolve) => {
      const cancel = this.deps.clock.after(LAST_LOOK_MS, () => resolve(''));
      look
        .then(stateText, () => '')
        .then(resolve)
        .finally(cancel);
    });
    const problem = `${nameOf(who)} did not ${wanted(condition)} within ${timeoutMs} ms (timeoutMs)`;
    return new CallboardError('TIMEOUT', `${problem}.${state}`);
  }
}

async function* turnsIn(answers: AsyncIterable<Followed>): AsyncGenerator<TurnView> {
  let afterGap = false;
  for await (const { items, gap } of answers) {
    afterGap ||= gap;
    for (const text of items) {
      if (text === GONE) return;
      yield { ...decodeValue<TurnView>(text), ...(afterGap && { afterGap }) };
      afterGap = false;
    }
  }
}

const nameOf = ({ agent, key }: Who): string => `agent "${agent}", key ${quote(key)}`;

const wanted = (condition: Condition): string =>
  typeof condition === 'function' ? 'meet the condition' : `reach the state ${JSON.stringify(condition)}`;

function stateText(view: Snapshot | undefined): string {
  if (!view) return ' There is no such actor.';
  return ` It is in ${JSON.stringify(view.value)}${view.failure ? `, and has failed: ${view.failure.reason}` : '.'}`;
}

function endedWithout(who: Who, condition: Condition, view: Snapshot | undefined): CallboardError {
  if (!view) return noActor(who.agent, who.key, 'It was removed during the wait.');
  const problem = `${nameOf(who)} has finished in ${JSON.stringify(view.value)}, so it will not ${wanted(condition)}.`;
  return new CallboardError('ACTOR_FINISHED', problem);
}

import assert from 'node:assert/strict';
import type { Entry } from './agents.js';
import { type Address, NAP_MS, nameOf, readersOf, type Script } from './script.js';

/** One event that one actor is owed. */
export interface Delivery {
  script: Script;
  to: string;
  from: string;
  /** Its place among all deliveries. Those of one sender are numbered in the order in which they were sent. */
  order: number;
  sentAt: number;
}

/** What the system has to show for a run. */
export interface Evidence {
  /** What the producer sent, in order. */
  sent: { script: Script; to: Address[]; at: number }[];
  diaries: Map<string, Entry[]>;
  deadLetters: { actor: string; token: string; code: string; at: number }[];
  /** What subscribers saw of the agents' events, as `<actor> <token of the cause>`. */
  heard: Set<string>;
  /** With no faults and no slow turns, nothing may be late. */
  punctual: boolean;
}

const FAILURES: Partial<Record<Script['op'], string>> = {
  throw: 'TURN_FAILED',
  kill: 'TURN_FAILED',
  unstorable: 'UNSTORABLE_VALUE',
  invalid: 'INVALID_DATA',
};
const LEFT_WAITING = ['OVERTAKEN', 'POSTPONED_TOO_LONG'];

/**
 * The guarantees, checked from the actors' diaries alone. It knows what each script means and nothing of how the
 * runtime works. One script can reach an actor more than once, by way of both readers of a piece of news.
 */
export class Model {
  readonly scripts = new Map<string, Script>();
  readonly #owed: Delivery[] = [];
  readonly #emitted = new Set<string>();
  /** As `<token> to <actor>`. */
  readonly #dropped = new Set<string>();
  /** How many deliveries were owed, taken, and missing from mailboxes that may drop. */
  readonly totals = { owed: 0, taken: 0, dropped: 0 };

  constructor(private readonly evidence: Evidence) {
    for (const { script, to, at } of evidence.sent) {
      for (let inner: Script | undefined = script; inner; inner = 'next' in inner ? inner.next : undefined) {
        this.scripts.set(inner.token, inner);
      }
      this.#owe('producer', script, to, at);
    }
    for (const [actor, diary] of evidence.diaries) {
      for (const entry of diary) if (entry.kind === 'took') this.#follow(actor, entry.token, entry.at);
    }
  }

  check(): void {
    this.#checkExactlyOnce();
    assert.deepEqual(this.evidence.heard, this.#emitted, 'subscribers hear what was emitted, and nothing else');
    for (const [actor, diary] of this.evidence.diaries) {
      this.#checkOrder(actor, diary);
      this.#checkTimers(actor, diary);
      this.#checkWaits(actor, diary);
    }
  }

  #owe(from: string, script: Script, to: Address[], sentAt: number): void {
    for (const one of to) this.#owed.push({ script, from, to: nameOf(one), order: this.totals.owed++, sentAt });
  }

  #follow(actor: string, token: string, at: number): void {
    const script = this.scripts.get(token);
    assert(script, `exactly once: ${actor} took ${token}, which nobody sent`);
    assert(!FAILURES[script.op], `a failed turn leaves no trace: ${actor} kept ${token}`);
    this.totals.taken++;
    if (script.op === 'tell' || script.op === 'ask') this.#owe(actor, script.next, [script.to], at);
    if (script.op !== 'emit') return;
    this.#owe(actor, script.next, readersOf(script.key), at);
    this.#emitted.add(`${actor} ${token}`);
  }

  #checkExactlyOnce(): void {
    const balance = new Map<string, number>();
    const add = (actor: string, token: string, change: number) =>
      balance.set(`${token} to ${actor}`, (balance.get(`${token} to ${actor}`) ?? 0) + change);
    for (const { to, script } of this.#owed) add(to, script.token, 1);
    for (const [actor, diary] of this.evidence.diaries) {
      for (const entry of diary) if (entry.kind === 'took') add(actor, entry.token, -1);
    }
    for (const { actor, token, code } of this.evidence.deadLetters) {
      add(actor, token, -1);
      const script = this.scripts.get(token);
      const postponed = script?.type === 'work' && LEFT_WAITING.includes(code) && /^(worker|lossy)/.test(actor);
      assert(postponed || (script && FAILURES[script.op] === code), `${token} to ${actor} is a dead letter: ${code}`);
    }
    for (const [delivery, missing] of balance) {
      assert(missing >= 0, `exactly once: ${delivery} was dealt with ${-missing} times too often`);
      assert(missing === 0 || delivery.includes(' to lossy/'), `exactly once: ${delivery} vanished`);
      this.totals.dropped += missing;
      if (missing > 0) this.#dropped.add(delivery);
    }
  }

  /** The delivery behind an entry, unless the script came to the actor by several ways. */
  #deliveryOf(actor: string, token: string): Delivery | undefined {
    const found = this.#owed.filter(({ to, script }) => to === actor && script.token === token);
    return found.length === 1 ? found[0] : undefined;
  }

  #checkOrder(actor: string, diary: Entry[]): void {
    const earlier: (Delivery & { mayOvertake: boolean })[] = [];
    let waiting = false;
    for (const entry of diary) {
      if (entry.kind === 'ended') waiting = false;
      if (entry.kind !== 'took') continue;
      const { type, op } = this.scripts.get(entry.token)!;
      assert(!(waiting && type === 'work'), `${actor} took ${entry.token} while it waited`);
      const delivery = this.#deliveryOf(actor, entry.token);
      if (delivery) {
        const ahead = earlier.find(
          ({ from, order, mayOvertake }) =>
            from === delivery.from && order > delivery.order && !(mayOvertake && type === 'work'),
        );
        assert(!ahead, `order: ${actor} took ${ahead?.script.token} before ${entry.token}, both from ${delivery.from}`);
        earlier.push({ ...delivery, mayOvertake: waiting && type === 'peek' });
      }
      if (type === 'cancel') waiting = false;
      if (op === 'ask' || op === 'call') waiting = true;
    }
  }

  #checkTimers(actor: string, diary: Entry[]): void {
    const armed = new Map<string, { of: string | undefined; deadline: number }>();
    for (const entry of diary) {
      if (entry.kind === 'rang' || entry.kind === 'woke') {
        const [name, of] = entry.kind === 'rang' ? [entry.timer, entry.of] : ['nap'];
        const timer = armed.get(name);
        assert(timer && timer.of === of, `timers: ${name} of ${actor} fired, but was not set`);
        assert(entry.at >= timer.deadline, `timers: ${name} of ${actor} fired early`);
        const onTime = entry.at === timer.deadline || this.#waitedForMail(actor, timer.deadline, entry.at);
        assert(!this.evidence.punctual || onTime, `timers: ${name} of ${actor} fired late`);
        const first = Math.min(...Array.from(armed.values(), ({ deadline }) => deadline));
        assert.equal(timer.deadline, first, `timers: ${name} of ${actor} fired before an earlier one`);
        armed.delete(name);
      }
      if (entry.kind !== 'took') continue;
      const sentAt = this.#deliveryOf(actor, entry.token)?.sentAt ?? -Infinity;
      for (const [name, { deadline }] of armed) {
        assert(sentAt <= deadline, `timers: ${actor} took ${entry.token} before ${name}, which was overdue`);
      }
      const script = this.scripts.get(entry.token)!;
      if (script.op === 'arm') armed.set(script.timer, { of: script.token, deadline: entry.at + script.delayMs });
      if (script.op === 'disarm') armed.delete(script.timer);
      if (script.op === 'nap') armed.set('nap', { of: undefined, deadline: entry.at + NAP_MS });
      if (script.op === 'ask' || script.op === 'call') armed.delete('nap');
    }
    assert.deepEqual([...armed.keys()], [], `timers: some of ${actor} never fired`);
  }

  /** A backoff holds mail up, and a timer goes behind what came before its deadline. It must fire as soon as that has gone. */
  #waitedForMail(actor: string, deadline: number, firedAt: number): boolean {
    const { diaries, deadLetters } = this.evidence;
    const letters = deadLetters.filter((letter) => letter.actor === actor);
    const handled = [...diaries.get(actor)!.filter((entry) => entry.kind === 'took'), ...letters];
    const lastAt = Math.max(...handled.map(({ at }) => (at < firedAt ? at : 0)));
    const backedOff = letters.some(({ at }) => at === lastAt);
    return this.#owed.some(({ to, script: { token }, sentAt }) => {
      if (to !== actor || sentAt >= deadline) return false;
      const times = handled.filter((each) => each.token === token).map(({ at }) => at);
      // Mail that is postponed as a backoff ends leaves no trace at that time.
      const postponed = backedOff && times.some((at) => at > firedAt);
      return times.includes(firedAt) || postponed || this.#dropped.has(`${token} to ${actor}`);
    });
  }

  #checkWaits(actor: string, diary: Entry[]): void {
    let open: { script: Script & { op: 'ask' | 'call' }; at: number } | undefined;
    for (const entry of diary) {
      if (entry.kind === 'took') {
        const script = this.scripts.get(entry.token)!;
        if (script.type === 'cancel') open = undefined;
        if (script.op === 'ask' || script.op === 'call') open = { script, at: entry.at };
      }
      if (entry.kind !== 'ended') continue;
      assert(open, `asks: ${actor} was given ${entry.outcome} while it waited for nothing`);
      const { script, at } = open;
      assert(
        script.op === 'call' || this.#mayEndAsk(script, at, entry),
        `asks: ${script.token} ended with ${entry.outcome}`,
      );
      open = undefined;
    }
    assert(!open, `asks: ${open?.script.token} of ${actor} never ended`);
  }

  #mayEndAsk(
    { to, next, timeoutMs }: Script & { op: 'ask' },
    askedAt: number,
    end: Entry & { kind: 'ended' },
  ): boolean {
    const { diaries, deadLetters, punctual } = this.evidence;
    const reply = diaries.get(nameOf(to))?.find((entry) => entry.kind === 'took' && entry.token === next.token);
    const replied = next.op === 'reply' && reply !== undefined;
    if (end.outcome === 'TOOL_EXCEPTION') {
      if (end.cause === 'BUSY') return this.#dropped.has(`${next.token} to ${nameOf(to)}`);
      return deadLetters.some(({ token, code }) => token === next.token && code === end.cause);
    }
    if (end.outcome !== 'TIMEOUT') return replied && end.outcome === next.token;
    const repliedInTime = replied && reply.at >= askedAt && reply.at < askedAt + timeoutMs;
    const once = this.#deliveryOf(nameOf(to), next.token) !== undefined;
    return end.at >= askedAt + timeoutMs && !(punctual && once && repliedInTime);
  }
}

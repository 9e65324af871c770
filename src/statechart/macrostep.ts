import { CallboardError } from '../base/errors.js';
import type { CallChange, ChartEvent } from './chart.js';
import { endlessSends, MAX_EVENTS_IN_TURN } from './limits.js';
import type { Effects, Member, Registry, Surroundings } from './member.js';
import { needsLiveActor, USE_TELL, unsupported } from './refusals.js';
import { Root } from './root.js';
import { type ChartState, ROOT } from './tree.js';

/** The turn in progress of one of an agent's actors: an event, and all that follows from it in that actor's tree. */
export class Macrostep implements Surroundings {
  readonly root: Root;
  self: Member;
  key = '';
  untidy = false;
  readonly system;
  #effects: Effects | undefined;
  #events = 0;
  #failure: { error: unknown } | undefined;

  constructor(readonly owner: string) {
    this.root = new Root(this);
    this.self = this.root;
    const refuse = (name: string, alternative: string) => (): never => {
      throw needsLiveActor(owner, name, alternative);
    };
    const registered = (): ReadonlyMap<string, Member> => {
      this.effects();
      return this.root.state!.tree?.bySystemId ?? new Map();
    };
    this.system = {
      get: (systemId: string) => registered().get(systemId),
      getAll: () => Object.fromEntries(registered()),
      getSnapshot: refuse('system.getSnapshot', 'Keep what you need in the context'),
      inspect: refuse('system.inspect', 'Use `emit` or `log`'),
    };
  }

  start(state: ChartState, input: unknown, effects: Effects): void {
    this.#open(state, effects);
    this.untidy = true;
    try {
      this.root.prepare(input);
      this.root.start();
      this.checkNotFailed();
    } finally {
      this.#close();
    }
  }

  step(state: ChartState, event: ChartEvent, effects: Effects, to: number): boolean {
    if (state.position.done) return false;
    this.#open(state, effects);
    try {
      let taken = true;
      if (to === ROOT) taken = this.root.take(event);
      else state.tree?.members.get(to)?.receive(event);
      this.checkNotFailed();
      return taken;
    } finally {
      this.#close();
    }
  }

  settle(state: ChartState, child: number, change: CallChange, effects: Effects): void {
    this.#open(state, effects);
    try {
      state.tree?.members.get(child)?.settle(change);
      this.checkNotFailed();
    } finally {
      this.#close();
    }
  }

  effects(): Effects {
    if (this.#effects) return this.#effects;
    throw unsupported({ owner: this.owner, where: 'the machine' }, 'used `self` outside a turn', USE_TELL);
  }

  checkRunning(tree: Registry | undefined): void {
    this.effects();
    if (tree === undefined || tree === this.root.state!.tree) return;
    const site = { owner: this.owner, where: 'the machine' };
    throw unsupported(site, 'used an actor reference that was kept outside the context', 'Keep it in the context');
  }

  countEvent(event: ChartEvent): void {
    this.untidy = true;
    if (typeof event?.type !== 'string') {
      throw new TypeError('an event that is sent to an actor must be an object with a `type`');
    }
    if (++this.#events > MAX_EVENTS_IN_TURN) this.fail(endlessSends(this.owner, event.type));
  }

  fail(error: unknown): never {
    this.untidy = true;
    this.#failure ??= { error };
    throw this.#failure.error;
  }

  checkNotFailed(): void {
    if (this.#failure !== undefined) throw this.#failure.error;
  }

  #open(state: ChartState, effects: Effects): void {
    if (this.#effects) {
      throw new CallboardError('TURN_FAILED', `${this.owner}: a turn cannot begin inside another. ${USE_TELL}.`);
    }
    this.#effects = effects;
    this.root.state = state;
    this.key = state.key;
  }

  #close(): void {
    this.#effects = undefined;
    this.root.state = undefined;
    if (!this.untidy) return;
    this.untidy = false;
    this.self = this.root;
    this.#events = 0;
    this.#failure = undefined;
    this.root.reset();
  }
}

/** XState gives these two types a meaning of their own, which only a live actor can have. */
export function refuseLifecycleEvent(owner: string, type: string): void {
  if (type !== 'xstate.stop' && type !== 'xstate.init') return;
  throw new CallboardError('INVALID_EVENT', `${owner}: the type "${type}" is XState's own. Use another type.`);
}

import { CallboardError, isCallboardError } from '../base/errors.js';
import { REF, type RefAddress, refAsJson } from '../event/actor-ref.js';
import type { CallChange, ChartEvent, MachineState } from './chart.js';
import type { ActorLogic, Logic, LogicSnapshot, MachineLogic } from './logic.js';
import type { ChartPosition } from './position.js';
import { needsLiveActor } from './refusals.js';

export type Children = Record<string, Member>;

/** Ids come from users, so no object of children inherits anything. */
export function copyChildren(children?: Children): Children {
  const copy: Children = Object.create(null);
  for (const id in children) copy[id] = children[id]!;
  return copy;
}
export const NO_CHILDREN: Children = Object.freeze(copyChildren());

/** What a turn asks of the runtime, in the order in which XState would do it. `from` and `to` are members' numbers. */
export interface Effects {
  /** An `after`, or a `raise` or `sendTo` with a delay. `id` is absent when the machine gave none. */
  schedule(id: string | undefined, delayMs: number, event: ChartEvent, from: number, to: number): void;
  cancel(id: string, from: number): void;
  /** A child machine has ended, and its timers with it. */
  cancelAll(from: number): void;
  emit(event: ChartEvent): void;
  /** A child whose logic acts on the world has started. That logic never runs in a turn. */
  startCall(child: Member, input: unknown): void;
  stopCall(child: Member): void;
  /** An event for a callback's `receive`. */
  sendToCall(child: Member, event: ChartEvent): void;
  log(...values: unknown[]): void;
  /** When set, it is told the id of each state that the turn enters, in order. */
  entered: ((stateId: string) => void) | undefined;
}

/** What a member needs of the turn in progress. */
export interface Surroundings {
  /** Names the agent, for errors. */
  readonly owner: string;
  /** Of the actor whose turn it is, or last was. */
  readonly key: string;
  readonly root: Member;
  /** What machines get as `system`. */
  readonly system: object;
  /** The member whose actions are running. */
  self: Member;
  /** Whether the turn has done more than change the root's state. */
  untidy: boolean;
  effects(): Effects;
  /** Throws unless it is the turn of the actor that has this tree. */
  checkRunning(tree: Registry | undefined): void;
  countEvent(event: ChartEvent): void;
  /** Fails the turn, whatever `catch` of a child or of a user's action lies between here and the top. */
  fail(error: unknown): never;
  checkNotFailed(): void;
}

/** Where members are found by `systemId`. */
export interface Registry {
  register(member: Member): void;
  unregister(member: Member): void;
}

/** Thrown by a stepper for an error event that no transition takes. */
export class Unhandled {
  constructor(readonly error: unknown) {}
}

const STOP = { type: 'xstate.stop' };

class Settlement implements ChartEvent {
  readonly type = '';
  constructor(readonly change: CallChange) {}
}

/**
 * One machine or other logic in an actor's tree: the root, or a child. It is what a machine gets as `self` and as an
 * actor reference, and it starts, takes events, fails and stops in the same order as XState's `Actor` does. Unlike that,
 * it runs only during a turn, and all that it keeps between turns is data.
 */
export class Member {
  // What is stored. A member that only a reference has named has none of it, and counts as stopped.
  logic: Logic | undefined = undefined;
  src = '';
  parent: Member | undefined = undefined;
  systemId: string | undefined = undefined;
  /** A state invokes it, and stops it on leaving. */
  invoked = false;
  /** Its parent has `onSnapshot`. */
  syncSnapshot = false;
  phase: 'new' | 'running' | 'ended' = 'ended';
  /** Of a machine, only `status` and `error`: the rest is in `state`. */
  snapshot: LogicSnapshot = { status: 'stopped' };
  state: MachineState | undefined = undefined;
  /** A call's until it starts. A machine's for good, so that a deploy can work out a new context field. */
  input: unknown = undefined;
  /** The text that it was last stored as. Any change clears it. */
  stored: string | undefined = undefined;

  // The macrostep in progress.
  raised: ChartEvent[] = [];
  output: unknown = undefined;
  /** What the last `assign` was given, for a `spawn` in it. */
  assigning: { context: unknown; event: ChartEvent } | undefined = undefined;
  /** While a state's entry actions run: its invokes, to which they may already send. */
  expected: Map<string, { child?: Member }> | undefined = undefined;

  protected deferred: (() => void)[] = [];
  protected inbox: ChartEvent[] = [];
  /** The event of `inbox` that is being taken, or is next. */
  protected next = 0;
  /** It is starting or taking an event, so a new one must queue. */
  protected busy = false;
  /** Its children as the present macrostep found them, once that has changed them. */
  protected earlierChildren: Children | undefined = undefined;
  /** While a child works out its first snapshot: what is left of it if that throws. */
  #first: { context: unknown; children: Children } | undefined = undefined;
  #children = NO_CHILDREN;
  #id: string;
  readonly #turn: Surroundings;
  readonly #tree: Registry | undefined;

  constructor(
    turn: Surroundings,
    tree: Registry | undefined,
    readonly number: number,
    id: string,
  ) {
    this.#turn = turn;
    this.#tree = tree;
    this.#id = id;
  }

  get id(): string {
    return this.#id;
  }

  set id(id: string) {
    this.#id = id;
  }

  get children(): Children {
    return this.#children;
  }

  set children(children: Children) {
    this.#children = children;
  }

  get depth(): number {
    return this.parent ? this.parent.depth + 1 : 0;
  }

  // The rest of what XState's actors offer to machines.

  get sessionId(): string {
    return `x:${this.number}:${this.#turn.key}`;
  }

  get _parent(): Member | undefined {
    return this.parent;
  }

  get ref(): this {
    return this;
  }

  get system(): object {
    return this.#turn.system;
  }

  get send(): (event: ChartEvent) => void {
    return (event) => {
      this.#turn.checkRunning(this.#tree);
      this.receive(event);
    };
  }

  get [REF](): RefAddress {
    return [this.number, this.#id];
  }

  /** As in XState, a machine that is taking an event still shows the state in which that event found it. */
  getSnapshot(): LogicSnapshot {
    this.#turn.checkRunning(this.#tree);
    const { state, snapshot } = this;
    if (state?.position) {
      const children = this.earlierChildren ?? this.children;
      const { context, output, position } = state;
      const { error } = snapshot;
      const status = position.done && snapshot.status === 'active' ? 'done' : snapshot.status;
      return { ...(position as ChartPosition).template(), status, error, context, output, children } as LogicSnapshot;
    }
    if (this.logic?.kind !== 'machine' || snapshot.status !== 'active') return snapshot;
    throw new CallboardError(
      'TURN_FAILED',
      `${this.#turn.owner}: \`self.getSnapshot()\` has nothing to show before the actor has started. Use \`context\`.`,
    );
  }

  toJSON(): object {
    return refAsJson(this.id);
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `[actor ${JSON.stringify(this.id)}]`;
  }

  getPersistedSnapshot(): never {
    throw needsLiveActor(this.#turn.owner, 'self.getPersistedSnapshot', 'Use `getSnapshot`');
  }

  subscribe(): never {
    throw needsLiveActor(this.#turn.owner, 'self.subscribe', 'Use `onSnapshot`, `syncSnapshot` or `emit`');
  }

  select(): never {
    throw needsLiveActor(this.#turn.owner, 'self.select', 'Use `getSnapshot`');
  }

  on(): never {
    throw needsLiveActor(this.#turn.owner, 'self.on', 'Use `sendParent` or `raise`');
  }

  stop(): never {
    throw needsLiveActor(this.#turn.owner, 'self.stop', 'Use `stopChild`, or go to a top-level final state');
  }

  // For actions.

  /** A custom action runs at once, or when the machine starts if this is its initial transition. */
  run(action: () => void): void {
    if (this.phase === 'running') action();
    else this.defer(action);
  }

  /** A built-in action takes effect when the machine has come to rest. */
  effect(work: () => void): void {
    if (this.phase === 'running') this.defer(work);
    else this.defer(() => this.defer(work));
  }

  defer(work: () => void): void {
    this.#turn.untidy = true;
    this.deferred.push(work);
  }

  editChildren(): Children {
    if (this.earlierChildren === undefined) {
      this.#turn.untidy = true;
      this.earlierChildren = this.children;
      this.children = copyChildren(this.children);
    }
    return this.children;
  }

  stopChild(child: Member): void {
    const stop = (): void => {
      if (child.parent !== this) throw new Error(`"${this.id}" cannot stop "${child.id}", which is not its child`);
      child.#stop();
    };
    this.run(() => {
      child.#unregisterAll();
      if (child.phase === 'running') this.defer(stop);
      else stop();
    });
  }

  // Its life.

  /** Works out its first snapshot. Nothing takes effect until `start`. */
  prepare(input: unknown): void {
    const turn = this.#turn;
    const logic = this.logic!;
    const outer = turn.self;
    this.phase = 'new';
    this.busy = true;
    this.snapshot = { status: 'active', output: undefined, error: undefined };
    turn.self = this;
    try {
      if (logic.kind === 'transition') {
        this.snapshot = (logic.source as ActorLogic).getInitialSnapshot(this.#scope(), input);
      } else if (logic.kind === 'machine') {
        this.state = Object.assign(this.state ?? {}, logic.stepper.start(this, input));
        if (this.state.position.done) this.#finish();
      }
      if (logic.kind === 'machine' ? logic.takesInput : logic.kind !== 'transition') this.input = input;
    } catch (error) {
      this.#caught(error);
      const { context = {}, children = NO_CHILDREN } = this.#first ?? {};
      if (logic.kind === 'machine') this.state = { position: logic.unstarted(), context, output: undefined };
      this.children = children;
    } finally {
      turn.self = outer;
      this.#first = undefined;
      this.earlierChildren = undefined;
    }
  }

  noteFirstContext(context: unknown): void {
    if (this.parent) this.#first = { context, children: copyChildren(this.children) };
  }

  start(): void {
    if (this.phase !== 'new') return;
    this.#tree?.register(this);
    this.phase = 'running';
    this.stored = undefined;
    const { kind } = this.logic!;
    if (this.snapshot.status === 'active') {
      try {
        if (kind === 'promise' || kind === 'lasting') {
          this.#turn.effects().startCall(this, this.input);
          this.input = undefined;
        }
        if (this.children !== NO_CHILDREN)
          for (const child of Object.values(this.children)) if (child.snapshot.status === 'active') child.start();
      } catch (error) {
        this.#caught(error);
      }
    }
    if (this.snapshot.status === 'error') this.#fail();
    else this.update();
    this.flush();
  }

  receive(event: ChartEvent): void {
    if (this.phase === 'ended') return;
    this.#turn.countEvent(event);
    this.inbox.push(event);
    if (!this.busy) this.flush();
  }

  settle(change: CallChange): void {
    this.receive(new Settlement(change));
  }

  protected flush(): void {
    this.busy = true;
    for (; this.next < this.inbox.length && this.phase === 'running'; this.next++) {
      this.#process(this.inbox[this.next]!);
    }
    this.inbox = [];
    this.next = 0;
    this.busy = false;
  }

  /** Runs what the macrostep put off, and tells the parent what has come of it. */
  protected update(): void {
    this.earlierChildren = undefined;
    try {
      for (let index = 0; index < this.deferred.length; index++) this.deferred[index]!();
    } catch (error) {
      this.#caught(error);
    }
    if (this.deferred.length > 0) this.deferred = [];
    const { status } = this.snapshot;
    if (status === 'error') {
      this.#fail();
    } else if (status === 'done') {
      this.#end();
      const { output } = this.state ?? this.snapshot;
      this.#tellParent({ type: `xstate.done.actor.${this.id}`, output, actorId: this.id });
    } else if (status === 'active' && this.syncSnapshot) {
      this.#tellParent({ type: `xstate.snapshot.${this.id}`, snapshot: this.getSnapshot() });
    }
  }

  /** Returns whether a transition was taken. */
  protected takeEvent(event: ChartEvent): boolean {
    const taken = (this.logic as MachineLogic).stepper.take(this, event);
    if (this.state!.position.done) this.#finish();
    return taken;
  }

  #process(event: ChartEvent): void {
    const turn = this.#turn;
    const outer = turn.self;
    turn.self = this;
    this.stored = undefined;
    try {
      this.#transition(event);
    } catch (error) {
      this.#caught(error);
      if (!(error instanceof Unhandled)) {
        this.children = this.earlierChildren ?? this.children;
        this.deferred = [];
      } else {
        this.#stopChildren();
      }
    } finally {
      turn.self = outer;
    }
    this.update();
    if (event === STOP) this.#end();
  }

  #transition(event: ChartEvent): void {
    const { kind, source } = this.logic!;
    if (kind === 'transition') {
      this.snapshot = (source as ActorLogic).transition(this.snapshot, event, this.#scope());
    } else if (event === STOP) {
      if (kind === 'machine') this.#stopChildren();
      else this.#turn.effects().stopCall(this);
      this.snapshot = { ...this.snapshot, status: 'stopped' };
    } else if (kind === 'machine') {
      this.takeEvent(event);
    } else if (event instanceof Settlement) {
      const { change } = event;
      const status = 'output' in change ? 'done' : 'error' in change ? 'error' : 'active';
      this.snapshot = Object.assign({}, this.snapshot, change, { status });
    } else if (kind === 'lasting') {
      this.#turn.effects().sendToCall(this, event);
    }
  }

  /** A machine that is done stops its children, but goes on listing them. */
  #finish(): void {
    this.#turn.untidy = true;
    for (const child of Object.values(this.children)) this.stopChild(child);
    this.snapshot = { status: 'done' };
  }

  #stopChildren(): void {
    const left = copyChildren(this.children);
    for (const child of Object.values(this.children)) {
      this.stopChild(child);
      delete left[child.id];
    }
    // As in XState, one that `spawnChild` listed under "undefined" stays listed.
    this.children = left;
  }

  #stop(): void {
    if (this.phase === 'ended') return;
    this.inbox.length = Math.min(this.inbox.length, this.next + 1);
    this.stored = undefined;
    if (this.phase === 'new') this.phase = 'ended';
    else this.receive(STOP);
  }

  /** A child's error is its parent's to handle. The root's, and the runtime's own, fail the turn. */
  #caught(thrown: unknown): void {
    const error = thrown instanceof Unhandled ? thrown.error : thrown;
    if (this.parent === undefined || (error === thrown && isCallboardError(error))) this.#turn.fail(error);
    this.#turn.checkNotFailed();
    this.snapshot = { ...this.snapshot, status: 'error', error };
  }

  #fail(): void {
    this.#end();
    this.#tellParent({ type: `xstate.error.actor.${this.id}`, error: this.snapshot.error, actorId: this.id });
  }

  #end(): void {
    if (this.phase !== 'running') return;
    this.phase = 'ended';
    this.input = undefined;
    this.stored = undefined;
    if (this.#tree === undefined) return;
    if (this.logic!.kind === 'machine') this.#turn.effects().cancelAll(this.number);
    this.#tree.unregister(this);
  }

  #tellParent<Event extends ChartEvent>(event: Event): void {
    this.parent?.receive(event);
  }

  #unregisterAll(): void {
    const children = this.earlierChildren ?? this.children;
    for (const id in children) children[id]!.#unregisterAll();
    this.#tree?.unregister(this);
  }

  /** What XState calls an actor scope: a logic's way to the world. */
  #scope(): object {
    const turn = this.#turn;
    return {
      self: this,
      id: this.id,
      sessionId: this.sessionId,
      system: turn.system,
      defer: (work: () => void) => this.defer(work),
      emit: (event: ChartEvent) => turn.effects().emit(event),
      logger: (...values: unknown[]) => turn.effects().log(...values),
    };
  }
}

import { chatHooksOf } from '../agent/chat-hooks.js';
import type { StoredState } from '../agent/define-agent.js';
import { messageOf } from '../base/errors.js';
import { nameOfRef } from '../event/decode-value.js';
import { kindOf } from '../event/refusal.js';
import type { Position, StoredPosition } from '../statechart/chart.js';
import { isInline } from '../statechart/inline-logics.js';
import type { Logic, MachineLogic } from '../statechart/logic.js';
import { type Children, copyChildren, type Member } from '../statechart/member.js';
import { ROOT, type Tree } from '../statechart/tree.js';
import type { Call, Timer } from './actor.js';
import { decodeActor, type Extras } from './actor-record.js';
import { type ChildList, named, type StoredChild, type StoredTree } from './children.js';
import { type Deploy, fitTimers, withNudge } from './fit-timers.js';
import { incompatible, pair } from './pairing.js';
import type { RunningAgent } from './running-agent.js';
import { inputOf } from './start.js';

/** A stored actor, fitted to the deployed code. An actor that is done is left as it is, with no position. */
export interface Upgraded extends Extras {
  position?: Position;
  context: unknown;
  tree?: Tree | undefined;
  /** What had to change, each completing the sentence "these actors ...". Absent if nothing did. */
  changes?: string[];
  /** `calls` as the record has them. */
  storedCalls?: Extras['calls'];
  /** The calls whose logic now has another name. */
  renamed?: Extras['calls'];
}

/** What a chat agent's migration is given. */
export interface StoredWithWaits extends StoredState {
  /** By the id of its invoke, the id of each call that has a deadline: one that awaits approval, or an ask. */
  awaiting: Record<string, string>;
  /** When its state's `after` is due. */
  dueAt: number | undefined;
  deployedAt: number;
}

/** What the migration of one of the runtime's own agents may return. */
export interface Detaching extends StoredState {
  /** The ids of invokes that go on as spawned children. */
  spawned?: readonly string[];
}

/** One machine of a stored actor. */
interface StoredMachine {
  position: StoredPosition;
  context: Record<string, unknown>;
  children?: ChildList | undefined;
}

/** Fits an actor's record to the deployed code. Throws `INCOMPATIBLE_STATE` if that would lose or invent state. */
export function upgrade(
  agent: RunningAgent,
  key: string,
  text: string,
  time: number,
  settings?: Deploy['settings'],
): Upgraded {
  const { chart, definition } = agent;
  let tree: Tree | undefined;
  const [version, position, context, extras = {}, stored] = decodeActor(text, (number, id) => {
    tree ??= chart.emptyTree();
    return number === ROOT ? chart.selfOf(key) : tree.member(number, id);
  });
  if (extras.doneAt !== undefined) return { ...decodeActor(text, nameOfRef)[3], context };
  if (version > definition.version) {
    throw incompatible(`at version ${version}, which is newer than this code's ${definition.version}`);
  }
  if (stored) tree ??= chart.emptyTree();
  const migrated = version < definition.version && definition.migrate !== undefined;
  const fitting = new Fitting(extras, tree, stored, migrated, time, settings);
  const root = { position, context, children: stored?.children };
  const state = migrated && { ...fitting.stateOf(root), ...(chatHooksOf(definition) && fitting.waits()) };
  const next = state ? runMigration(agent, state, version) : undefined;
  if (migrated) fitting.changes.push(`will be migrated from version ${version}`);
  const fitted = fitting.fitMachine(chart.selfOf(key), chart.root, root, () => inputOf(extras.started, key), next);
  if (tree) tree.children = fitted.children;
  const renamed = fitting.renameCalls();
  const { timers, calls, changes } = fitting;
  return {
    ...extras,
    position: fitted.position,
    context: fitted.context,
    tree,
    timers: timers.length > 0 ? timers : undefined,
    calls: calls.length > 0 ? calls : undefined,
    storedCalls: extras.calls,
    ...(changes.length > 0 && { changes, renamed }),
  };
}

function runMigration(agent: RunningAgent, state: StoredState, version: number): StoredState {
  const check = (next: StoredState): void => {
    if (next?.value === undefined || typeof next.context !== 'object' || next.context === null) {
      throw new Error(`it returned ${kindOf(next)}, not { value, context }`);
    }
    Object.values(next.children ?? {}).forEach(check);
  };
  try {
    const next = agent.definition.migrate!(state, version);
    check(next);
    return next;
  } catch (error) {
    throw incompatible(`at version ${version}, and \`migrate\` failed: ${messageOf(error)}`);
  }
}

function restore(logic: MachineLogic, stored: StoredPosition, next: StoredState | undefined): Position {
  if (next === undefined) return logic.restore(stored);
  try {
    return logic.restore({ ...stored, value: next.value });
  } catch {
    // `migrate` cannot change history, so history that names removed states is dropped instead of failing.
    return logic.restore({ value: next.value });
  }
}

/**
 * Throws if the upgrade leaves a machine in a final state that needs an `onDone` or an `output`. A deploy runs no
 * transition, so neither would ever happen.
 */
function checkNotDone({ hasOutput }: MachineLogic, position: Position, isRoot: boolean, moved: boolean): void {
  const done = moved && position.doneState();
  if (done) throw incompatible(`migrated to the end of \`${done}\`, whose \`onDone\` only a transition can set off`);
  if (position.done && (hasOutput || !isRoot))
    throw incompatible('in a final state that no transition led to, and so has no `output`');
}

const NOT_SPAWNED = Symbol('a child that a deploy cannot spawn');
const NO_MEMBERS = new Map<number, StoredChild>();

/** Puts one actor's machines back together, the root first and then each child, with their timers and calls. */
class Fitting implements Deploy {
  readonly changes: string[] = [];
  readonly cronAt: number | undefined;
  timers: Timer[];
  calls: NonNullable<Extras['calls']>;
  readonly #stored: ReadonlyMap<number, StoredChild> = NO_MEMBERS;
  readonly #lost = new Set<number>();
  readonly #byParent: Map<number, StoredChild[]> | undefined;

  constructor(
    extras: Extras,
    private readonly tree: Tree | undefined,
    stored: StoredTree | undefined,
    readonly migrated: boolean,
    readonly time: number,
    readonly settings: Deploy['settings'],
  ) {
    this.cronAt = extras.cronAt;
    this.timers = extras.timers ?? [];
    this.calls = extras.calls ?? [];
    if (!stored) return;
    Object.assign(tree!, { count: stored.count, namedByNumber: stored.namedByNumber === true });
    this.#stored = new Map(stored.members.map((child) => [child.number, child]));
    this.#byParent = new Map();
    for (const child of stored.members) {
      if (!this.#byParent.get(child.parent)?.push(child)) this.#byParent.set(child.parent, [child]);
    }
  }

  /** A stored machine in the form that `migrate` is given. */
  stateOf({ position, context, children = [] }: StoredMachine): StoredState {
    const machines = named(children, (number) => this.#stored.get(number)!)
      .filter(([, child]) => child.position && !child.phase)
      .map(([, child]) => [child.id, this.stateOf(child as StoredMachine)]);
    return { value: position.value, context, ...(machines.length > 0 && { children: Object.fromEntries(machines) }) };
  }

  waits(): Omit<StoredWithWaits, keyof StoredState> {
    const awaiting = this.calls
      .filter(({ id }) => this.timers.some(({ call }) => call === id))
      .map(({ id, child }) => [this.#stored.get(child)!.id, id]);
    const after = this.timers.find(({ event, call }) => event === undefined && call === undefined);
    return { awaiting: Object.fromEntries(awaiting), dueAt: after?.at ?? undefined, deployedAt: this.time };
  }

  /** `next` is what `migrate` made of this machine. */
  fitMachine(self: Member, logic: MachineLogic, stored: StoredMachine, input: () => unknown, next?: StoredState) {
    const position = restore(logic, stored.position, next);
    const context = next?.context ?? stored.context;
    this.#addFields(context, () => logic.initialContext(logic.takesInput && input(), self, () => NOT_SPAWNED));
    const moved = next !== undefined && JSON.stringify(stored.position.value) !== JSON.stringify(position.value);
    if (moved || position.done) checkNotDone(logic, position, self.number === ROOT, moved);
    this.#detach(self.number, (next as Detaching | undefined)?.spawned);
    if (this.#byParent || moved) this.#fitInvokes(self.number, logic, position, moved);
    if (this.timers.length > 0 || position.afters.length > 0) {
      this.timers = fitTimers(this.timers, { logic, self, position, context }, this);
    }
    if (position.redirects) this.timers = withNudge(this.timers, self.number, this.changes);
    return { position, context, children: this.#fitChildren(self, logic, stored.children, next) };
  }

  /** Updates the logic names by which calls that start or restart find their tools. Returns the renamed calls. */
  renameCalls(): Call[] {
    return this.calls.filter((call) => {
      const name = call.name && this.tree!.members.get(call.child)!.logic!.name;
      if (name === call.name) return false;
      this.changes.push(`will go on with \`${call.name}\` as \`${name}\``);
      call.name = name!;
      return true;
    });
  }

  #addFields(context: Record<string, unknown>, initialContext: () => unknown): void {
    let initial: Record<string, unknown>;
    try {
      initial = initialContext() as Record<string, unknown>;
    } catch (error) {
      // The new code may need input that older actors never had. `migrate` is then responsible for their context.
      if (this.migrated) return;
      throw incompatible(`stored with an input on which the \`context\` function fails: ${messageOf(error)}`);
    }
    for (const field in initial) {
      if (Object.hasOwn(context, field)) continue;
      if (initial[field] === NOT_SPAWNED) throw incompatible(`without the child that is now spawned for \`${field}\``);
      context[field] = initial[field];
      this.changes.push(`will get the initial value of the new context field \`${field}\``);
    }
  }

  #detach(parent: number, ids: readonly string[] | undefined): void {
    if (ids) for (const child of this.#byParent?.get(parent) ?? []) if (ids.includes(child.id)) delete child.invoked;
  }

  /** Gives each stored invoke the id and `src` that it has in this code. */
  #fitInvokes(parent: number, logic: MachineLogic, position: Position, moved: boolean): void {
    const invoked = (this.#byParent?.get(parent) ?? []).filter((child) => child.invoked && !child.phase);
    const sameKind = (child: StoredChild, { src }: { src: string }): boolean => logic.child(src)?.kind === child.kind;
    const pairs = pair(
      invoked,
      [...position.invokes],
      [
        (child, invoke) =>
          child.id === invoke.id && child.src === invoke.src && !isInline(child.src) && sameKind(child, invoke),
        // Across a change of inline `src`, match only ids that the user gave. A generated id merely says where the
        // invoke stands in the machine, and may belong to another invoke in the new code.
        (child, invoke) =>
          child.id === invoke.id &&
          !child.src.endsWith(`.${child.id}`) &&
          isInline(child.src) &&
          isInline(invoke.src) &&
          sameKind(child, invoke),
        (child, invoke) => logic.inline.find(child.src, child.print) === invoke.src && sameKind(child, invoke),
        (child, invoke) => this.migrated && sameKind(child, invoke),
      ],
    );
    for (const child of invoked) {
      const invoke = pairs.get(child);
      if (!invoke) {
        this.#lose(child, `waiting for the invoke \`${child.src}\`, which the state no longer has`);
        continue;
      }
      const call = child.src !== invoke.src && this.calls.find((each) => each.child === child.number);
      if (call) call.src = invoke.src;
      // A migration may hand a call to another tool's invoke, but never runs that tool in its place.
      if (call && !isInline(child.src)) delete call.name;
      const { id, src, systemId, syncSnapshot } = invoke;
      const registered = systemId !== undefined && (systemId !== child.systemId || child.registered);
      Object.assign(child, { id, src, systemId, registered, syncSnapshot });
    }
    const started = (this.#byParent?.get(parent) ?? []).filter((child) => child.invoked).map(({ id }) => id);
    const idle = moved && position.invokes.find(({ id }) => !started.includes(id));
    if (idle) throw incompatible(`migrated into \`${idle.stateId}\`, whose invoke \`${idle.src}\` was never started`);
  }

  /** Stops a running child that the new code has no place for. Without a migration, it throws instead. */
  #lose(child: StoredChild, problem: string): void {
    if (!this.migrated) throw incompatible(problem);
    this.changes.push(`will stop waiting for \`${child.src}\``);
    this.#stop(child);
    this.#lost.add(child.number);
  }

  #stop(child: StoredChild): void {
    const call = this.calls.find((each) => each.child === child.number);
    this.calls = this.calls.filter((each) => each !== call);
    this.timers = this.timers.filter((timer) => timer.from !== child.number && (!call || timer.call !== call.id));
    Object.assign(child, {
      phase: 'ended',
      snapshot: { status: 'stopped' },
      invoked: undefined,
      registered: undefined,
    });
    for (const below of this.#byParent!.get(child.number) ?? []) if (!below.phase) this.#stop(below);
  }

  #fitChildren(parent: Member, logic: Logic | undefined, list: ChildList = [], next?: StoredState): Children {
    const children = copyChildren();
    for (const child of this.#byParent?.get(parent.number) ?? []) {
      const migrated = next?.children && Object.hasOwn(next.children, child.id) ? next.children[child.id] : undefined;
      this.#fitChild(parent, logic?.kind === 'machine' ? logic : undefined, child, migrated);
    }
    for (const [name, { number, id }] of named(list, (number) => this.#stored.get(number)!)) {
      if (!this.#lost.has(number)) children[name] = this.tree!.member(number, id);
    }
    return children;
  }

  #fitChild(parent: Member, parentLogic: MachineLogic | undefined, child: StoredChild, next?: StoredState): void {
    const src = child.invoked ? child.src : parentLogic?.inline.find(child.src, child.print);
    const found = src === undefined ? undefined : parentLogic?.child(src);
    const logic = found?.kind === child.kind ? found : undefined;
    if (!logic && !child.phase)
      this.#lose(
        child,
        `running the child \`${child.src}\`, which this code does not have, or cannot tell from another`,
      );
    const member = this.tree!.member(child.number, child.id);
    member.id = child.id;
    member.logic = logic;
    member.src = src ?? child.src;
    member.parent = parent;
    member.phase = child.phase ?? 'running';
    member.invoked = child.invoked === true;
    member.syncSnapshot = child.syncSnapshot === true;
    member.systemId = child.systemId;
    member.snapshot = child.snapshot ?? { status: 'active', output: undefined, error: undefined };
    member.input = child.input;
    if (child.registered) this.tree!.register(member);
    if (!child.position) return;
    if (member.phase !== 'running') {
      this.#keepEnded(member, child);
      return;
    }
    try {
      const fitted = this.fitMachine(member, logic as MachineLogic, child as StoredMachine, () => child.input, next);
      member.state = { position: fitted.position, context: fitted.context, output: undefined };
      member.children = fitted.children;
    } catch (error) {
      throw incompatible(`running a child \`${child.src}\` that is ${messageOf(error)}`);
    }
  }

  /** A child machine that has ended never parks its actor. If the new code lacks its states, it is kept as data. */
  #keepEnded(member: Member, { position, context, output, children }: StoredChild): void {
    member.children = this.#fitChildren(member, member.logic, children);
    try {
      member.state = { position: (member.logic as MachineLogic).restore(position!), context, output };
    } catch {
      member.snapshot = Object.assign({ value: position!.value, context }, member.snapshot, { output });
    }
  }
}

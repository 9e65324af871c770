import { spawningParts, spawnsOf } from './find-spawns.js';
import { BY_ID } from './inline-logics.js';
import {
  type ActionFunction,
  actionsOf,
  lineageOf,
  type Machine,
  type StateNode,
  statesOf,
  transitionsOf,
} from './internals.js';
import { type ActorLogic, isLogic } from './logic.js';
import { LIST_THE_LOGIC, missing, type Site, stateSite, USE_TELL, unsupported } from './refusals.js';
import { lookUp, vetAction, vetGuard } from './vet.js';

/** What a machine can start. */
export interface Startable {
  /** By the `src` under which a child is stored. */
  logics: Map<string, ActorLogic>;
  /** The names of those that it is seen to start. The others are only listed in `actors`. */
  certain: Set<string>;
  /** The refusal of its `sendParent`, should it turn out to have no parent. */
  needsParent: Error | undefined;
}

/** Throws `UNSUPPORTED_MACHINE` for what cannot be durable. */
export function checkMachine(base: Site, machine: Machine): Startable {
  const stateIds = new Set<string>();
  const invokers = new Map<string, StateNode[]>();
  const sends: { site: Site; to: string }[] = [];
  const starts = new Starts(machine);
  starts.search({ ...base, where: 'the `context` function' }, 'context', [machine.config.context]);

  for (const node of statesOf(machine.root)) {
    const site = stateSite(base, node);
    if (stateIds.has(node.id)) {
      throw unsupported(site, `has the id "${node.id}", as another state does`, 'Give each state an id of its own');
    }
    stateIds.add(node.id);

    for (const action of actionsOf(node)) {
      const found = vetAction(site, action);
      starts.addAction(site, node.id, found);
      if (found.type === 'xstate.sendTo' && typeof found.to === 'string') sends.push({ site, to: found.to });
    }
    for (const transition of transitionsOf(node)) {
      // XState skips any falsy guard of an event's transition, but only an undefined one of an `always`.
      const guarded = node.always?.includes(transition) ? transition.guard !== undefined : transition.guard;
      if (guarded) vetGuard(site, transition.guard!);
    }

    node.invoke.forEach(({ id, src }, index) => {
      starts.add(site, [node.config.invoke].flat()[index]?.src, src);
      const others = invokers.get(id) ?? [];
      if (others.some((other) => canBeActiveTogether(node, other))) {
        throw unsupported(
          site,
          `invokes "${src}" with the id "${id}", which another invoke may be using at the same time`,
          'Give each an id of its own',
        );
      }
      invokers.set(id, [...others, node]);
    });
  }
  // `enqueueActions` can name an action that no state does.
  for (const [name, action] of Object.entries(machine.implementations.actions)) {
    if (action?.resolve) starts.addAction({ ...base, where: `action "${name}"` }, name, action);
  }

  const { logics, spawns } = starts;
  const certain = spawns ? new Set(logics.keys()) : starts.seen;
  const stray = sends.find(({ to }) => !to.startsWith('#_') && !invokers.has(to));
  if (stray && !spawns && certain.size === logics.size) {
    const what = `uses \`sendTo\` or \`forwardTo\` to reach the actor "${stray.to}", which is none of its children`;
    throw unsupported(stray.site, what, USE_TELL);
  }
  const upward = sends.find(({ to }) => to === '#_parent');
  const needsParent = upward && unsupported(upward.site, 'uses `sendParent`, but an actor has no parent', USE_TELL);
  return { logics, certain, needsParent };
}

class Starts {
  readonly logics = new Map<string, ActorLogic>();
  readonly seen = new Set<string>();
  /** Whether one of its functions spawns, and so may name any of its `actors`. */
  spawns = false;
  readonly #searched = new Set<ActionFunction>();

  constructor({ implementations }: Machine) {
    for (const [name, logic] of Object.entries(implementations.actors))
      if (isLogic(logic)) this.logics.set(name, logic);
  }

  /** `name` is for a logic that is given as an object. */
  add(site: Site, src: unknown, name: string): void {
    const logic = typeof src === 'string' ? lookUp(site.implementations.actors, src) : src;
    if (!isLogic(logic)) throw missing(site, 'actor', typeof src === 'string' ? src : name);
    this.logics.set(name, logic);
    this.seen.add(name);
  }

  addAction(site: Site, place: string, action: ActionFunction): void {
    if (!action.resolve || this.#searched.has(action)) return;
    this.#searched.add(action);
    if (action.type !== 'xstate.spawnChild') {
      this.search(site, place, spawningParts(action));
      return;
    }
    this.spawns = true;
    if (typeof action.src === 'string') this.add(site, action.src, action.src);
    else this.#addSpawned(site, place, action.src, action.id);
  }

  search(site: Site, place: string, functions: readonly unknown[]): void {
    const { any, logics, makesLogic } = spawnsOf(functions);
    if (makesLogic) {
      const what = 'spawns a logic that it makes on the spot, which could not be made again after a restart';
      throw unsupported(site, what, LIST_THE_LOGIC);
    }
    this.spawns ||= any;
    for (const [logic, id] of logics) this.#addSpawned(site, place, logic, id);
  }

  /** A machine's own id, or else the child's, makes a name that survives the moving of states. */
  #addSpawned(site: Site, place: string, logic: unknown, childId: unknown): void {
    if ([...this.logics.values()].includes(logic as ActorLogic)) return;
    const id = (logic as { config?: { id?: unknown } } | undefined)?.config?.id ?? childId;
    let name = typeof id === 'string' ? BY_ID + id : `xstate.spawn.0.${place}`;
    for (let count = 1; this.logics.has(name); count++) name = `xstate.spawn.${count}.${place}`;
    this.add(site, logic, name);
  }
}

function canBeActiveTogether(one: StateNode, other: StateNode): boolean {
  const around = lineageOf(other);
  const common = lineageOf(one).find((node) => around.includes(node))!;
  return common === one || common === other || common.type === 'parallel';
}

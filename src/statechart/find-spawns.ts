import type { ActionFunction } from './internals.js';
import { isLogic } from './logic.js';

/**
 * What a function of the user's may spawn. A logic that is given to `spawn` as an object has no name, and after a restart
 * the function that knows it is not run again. So it is tried once beforehand, on a stand-in for any context and event.
 */
export interface Spawns {
  /** Whether it mentions `spawn` at all. */
  any: boolean;
  /** Each with the id that it was spawned under, if any. */
  logics: Map<object, unknown>;
  /** It makes a new logic each time, as with `spawn(createMachine(…))`. */
  makesLogic: boolean;
}

const SPAWN = /\bspawn(Child)?\b/;
/** A compiler may write the call of an import as `(0, xstate.spawnChild)(…)`. */
const SPAWN_OF_OBJECT = /\bspawn(Child\)?)?\s*\(\s*[^\s'"`]/;
/** Ends a loop whose condition the stand-in always meets. */
const MAX_TOUCHES = 10_000;

export function spawnsOf(parts: readonly unknown[]): Spawns {
  const functions = parts.filter((part) => typeof part === 'function');
  const tried = functions.filter((part) => SPAWN_OF_OBJECT.test(String(part)));
  const [first, second] = [new Map(tried.flatMap(tryOut)), new Map(tried.flatMap(tryOut))];
  return {
    any: functions.some((part) => SPAWN.test(String(part))),
    logics: new Map(Array.from(first, ([logic, id]) => [logic, id === second.get(logic) ? id : undefined])),
    makesLogic: [...first.keys()].some((logic) => !second.has(logic)),
  };
}

/** The functions of a built-in action that are handed `spawn` or `enqueue`. */
export function spawningParts({ assignment, collect }: ActionFunction): unknown[] {
  return typeof assignment === 'object' ? Object.values(assignment) : [assignment, collect];
}

function tryOut(start: unknown): [logic: object, id: unknown][] {
  const found: [object, unknown][] = [];
  let touches = 0;
  const touch = (): void => {
    if (++touches > MAX_TOUCHES) throw new RangeError('the function does not end');
  };
  // Every field of it is itself, it has one item, and each of its methods calls back once.
  const anything: unknown = new Proxy(() => {}, {
    get(_target, name) {
      touch();
      if (name === Symbol.toPrimitive) return () => 1;
      return name === Symbol.iterator ? () => [anything, anything].values() : anything;
    },
    apply(_target, _this, given: unknown[]) {
      for (const each of given) if (typeof each === 'function' && each !== anything) each(anything, anything);
      return anything;
    },
  });
  const spawn = (src: unknown, options?: { id?: unknown }): unknown => {
    touch();
    if (isLogic(src)) found.push([src, options?.id]);
    return anything;
  };
  const call = (part: unknown): void => {
    try {
      if (typeof part === 'function') part(args, anything);
    } catch {
      // What it spawned up to there still counts. Any other logic is refused in the turn that spawns it.
    }
  };
  const enqueue = (action: Partial<ActionFunction>): void => {
    spawn(action.src, action);
    spawningParts(action as ActionFunction).forEach(call);
  };
  const methods: Record<string | symbol, unknown> = {
    spawnChild: spawn,
    assign: (assignment: ActionFunction['assignment']) => enqueue({ assignment } as ActionFunction),
  };
  const args = {
    ...Object.fromEntries(['context', 'event', 'input', 'self', 'system', 'check'].map((name) => [name, anything])),
    spawn,
    enqueue: new Proxy(enqueue, { get: (_target, name) => methods[name] ?? touch }),
  };
  call(start);
  return found;
}

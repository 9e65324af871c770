type Method = (...args: any[]) => any;

/** Calls `look` before each call of a method. If that returns a function, it is given the call's result. */
type Spy = <Self extends Record<Name, Method>, Name extends string>(
  target: Self,
  name: Name,
  look: (self: Self, ...args: Parameters<Self[Name]>) => ((result: ReturnType<Self[Name]>) => unknown) | undefined,
) => void;

/** Sets spies that call `arose` whenever a situation does. They only look, so the run is the same as without them. */
export type Watch = (spy: Spy, arose: () => undefined) => void;

/** Counts how often a situation arises during a run. The spies are on classes, so only one run may be under way. */
export async function watching<Result>(watch: Watch, run: () => Promise<Result>) {
  let times = 0;
  const restores: (() => void)[] = [];
  const spy: Spy = (target, name, look) => {
    const method = target[name];
    restores.unshift(() => Object.assign(target, { [name]: method }));
    Object.assign(target, {
      [name](this: typeof target, ...args: Parameters<typeof method>) {
        const then = look(this, ...args);
        const result = method.apply(this, args);
        then?.(result);
        return result;
      },
    });
  };
  watch(spy, () => void times++);
  try {
    const result = await run();
    return { result, times };
  } finally {
    for (const restore of restores) restore();
  }
}

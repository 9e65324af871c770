// These checks run at start-up on what the machine declares, and in a turn on what `enqueueActions` comes up with.
import { type Action, type ActionFunction, type Guard, nameOf } from './internals.js';
import { missing, type Site, unsupported } from './refusals.js';

function isAsync(value: unknown): boolean {
  return (
    typeof value === 'function' && (value as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] === 'AsyncFunction'
  );
}

export function lookUp<T>(table: Record<string, T>, name: string): T | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}

function hasAsyncPart(action: ActionFunction): boolean {
  if (!action.resolve) return isAsync(action);
  const { assignment } = action;
  if (typeof assignment === 'object') return Object.values(assignment).some(isAsync);
  return [assignment, action.collect, action.event, action.delay, action.input].some(isAsync);
}

const doNothing = (): void => {};

/** Returns the action's implementation, or throws if a durable actor cannot run it. */
export function vetAction(site: Site, action: Action): ActionFunction {
  const inline = typeof action === 'function';
  const found = inline ? action : lookUp(site.implementations.actions, nameOf(action));
  if (found === undefined && site.unimplemented?.add(`the action "${nameOf(action as string)}"`)) return doNothing;
  if (typeof found !== 'function') throw missing(site, 'action', nameOf(action as string));
  const by = inline ? '' : ` in the action "${nameOf(action)}"`;

  if (hasAsyncPart(found) || (typeof action === 'object' && isAsync(action.params))) {
    const which = inline ? `${found.type?.replace('xstate.', '') ?? found.name}` : nameOf(action);
    throw unsupported(
      site,
      `has an \`async\` function in ${which ? `the action "${which}"` : 'an action'}, but a turn cannot wait`,
      'Move the work into a tool and invoke that',
    );
  }
  if (!found.resolve) return found;

  if (typeof found.event === 'string' && found.type !== 'xstate.emit') {
    throw unsupported(
      site,
      `gives the event "${found.event}" as a string${by}`,
      `Write \`{ type: '${found.event}' }\``,
    );
  }
  if (typeof found.delay === 'string') {
    const delay = lookUp(site.implementations.delays, found.delay);
    if (delay === undefined && !site.unimplemented?.add(`the delay "${found.delay}"`)) {
      throw missing(site, 'delay', found.delay);
    }
    if (isAsync(delay)) {
      throw unsupported(site, `uses the delay "${found.delay}", an \`async\` function`, 'Return the number at once');
    }
  }
  return found;
}

/** Throws if the guard, or one inside it, cannot answer at once. `names` are the named guards that led here. */
export function vetGuard(site: Site, guard: Guard, names: readonly string[] = []): void {
  if (isAsync(guard) || (typeof guard === 'object' && isAsync(guard?.params))) {
    const name = typeof guard === 'function' ? (names.at(-1) ?? guard.name) : nameOf(guard);
    throw unsupported(
      site,
      `has an \`async\` function in ${name ? `the guard "${name}"` : 'a guard'}, but a turn cannot wait`,
      'Invoke a tool, and guard on its result',
    );
  }
  if (typeof guard === 'function') {
    if (guard.check) for (const inner of guard.guards ?? []) vetGuard(site, inner, names);
    return;
  }
  const name = nameOf(guard);
  const found = lookUp(site.implementations.guards, name);
  if (!found) throw missing(site, 'guard', name);
  if (names.includes(name)) {
    throw unsupported(site, `uses the guard "${name}", which is defined in terms of itself`, 'Break the cycle');
  }
  vetGuard(site, found, [...names, name]);
}

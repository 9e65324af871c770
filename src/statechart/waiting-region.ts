import { matchesDescriptor } from './descriptor.js';
import { descriptorsOf } from './event-types.js';
import { lineageOf, type StateNode, statesOf } from './internals.js';

const anyOf = (nodes: readonly StateNode[]): ((type: string) => boolean) => {
  const descriptors = descriptorsOf(nodes);
  return (type) => descriptors.some((descriptor) => matchesDescriptor(type, descriptor));
};

const invokerOf = (active: readonly StateNode[], invokeId: string): StateNode | undefined =>
  active.find((node) => node.invoked.some(({ id }) => id === invokeId));

/**
 * Tells the event types for which the end of an invoke may bring a transition. Those are the types of the other states
 * of its region, and of the states that follow its parallel state, unless they are another region's business. Other
 * regions, and the states inside the one that invokes, go on during the wait, and must get their events in order.
 */
export function handledAfter(active: readonly StateNode[], invokeId: string): (type: string) => boolean {
  const waiting = invokerOf(active, invokeId);
  if (!waiting) return () => false;
  const lineage = lineageOf(waiting);
  const inside = statesOf(waiting).slice(1);
  const endsInside = ['done', 'error'].some((end) =>
    waiting.transitions
      .get(`xstate.${end}.actor.${invokeId}`)
      ?.some(({ target }) => target?.some((node) => inside.includes(node))),
  );
  const region = statesOf(lineage.find((node) => node.parent?.type === 'parallel') ?? active[0]!);
  const beside = lineage
    .filter((node) => node.parent?.type === 'parallel')
    .flatMap((node) => Object.values(node.parent!.states).filter((other) => other !== node))
    .flatMap(statesOf);
  const inactive = statesOf(active[0]!).filter((node) => !active.includes(node));
  const inRegion = anyOf(inactive.filter((node) => region.includes(node) && (endsInside || !inside.includes(node))));
  const beyond = anyOf(inactive.filter((node) => !region.includes(node) && !beside.includes(node)));
  const alongside = anyOf(beside);
  return (type) => inRegion(type) || (beyond(type) && !alongside(type));
}

/** Tells the event types that the region of an invoke sees while it waits. */
export function handledInRegion(active: readonly StateNode[], invokeId: string): (type: string) => boolean {
  const waiting = invokerOf(active, invokeId);
  if (!waiting) return () => false;
  return anyOf(active.filter((node) => lineageOf(waiting).includes(node) || lineageOf(node).includes(waiting)));
}

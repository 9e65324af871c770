// What a child machine can learn of the transitions of the machine that started it. While that machine is taking an
// event it shows the state in which the event found it, so a child must not ask before it has started.
import type { ChartEvent } from './chart.js';
import type { Member } from './member.js';

/** Whether the parent of `self` has a transition for this event now, whose guard passes. */
export function parentTakes(self: object, event: ChartEvent): boolean {
  const snapshot = (self as Member)._parent?.getSnapshot() as { can(event: ChartEvent): boolean } | undefined;
  return snapshot?.can(event) ?? false;
}

/** The same for an event whose payload is not known yet. A guard that looks at the payload might pass, so it counts. */
export function parentMayTake(self: object, type: string): boolean {
  let looked = false;
  const look = (): never => {
    looked = true;
    throw new Error(`the payload of "${type}" is not known yet`);
  };
  const event = new Proxy(
    { type },
    {
      get: (_event, field) => (field === 'type' ? type : look()),
      has: (_event, field) => field === 'type' || look(),
      getOwnPropertyDescriptor: look,
      ownKeys: look,
    },
  );
  try {
    return parentTakes(self, event) || looked;
  } catch (error) {
    if (looked) return true;
    throw error;
  }
}

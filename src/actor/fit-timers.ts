import { messageOf } from '../base/errors.js';
import type { Position } from '../statechart/chart.js';
import type { MachineLogic } from '../statechart/logic.js';
import type { Member } from '../statechart/member.js';
import { ROOT } from '../statechart/tree.js';
import type { Timer } from './actor.js';
import { incompatible, pair } from './pairing.js';

const AFTER = 'xstate.after.';

/** An event whose only purpose is to make the machine try its `always` transitions. */
const DEPLOYED = 'xstate.deployed';

const ownedBy = (member: number) => (member === ROOT ? {} : { from: member, to: member });

type After = Position['afters'][number];

interface Machine {
  logic: MachineLogic;
  self: Member;
  position: Position;
  context: unknown;
}

function newDelay({ logic, self, context }: Machine, { delay, stateId }: After): unknown {
  const named = typeof delay === 'number' ? delay : logic.delays[delay];
  try {
    return typeof named === 'function' ? named({ context, event: { type: 'xstate.init' }, self }) : named;
  } catch (error) {
    throw incompatible(`in \`${stateId}\`, whose new delay \`${delay}\` cannot be worked out: ${messageOf(error)}`);
  }
}

/** An actor's timers, with the `after` timers of one of its machines fitted to the present code. */
export function fitTimers(
  timers: Timer[],
  machine: Machine,
  { migrated, time, changes }: { migrated: boolean; time: number; changes: string[] },
): Timer[] {
  const { self, position } = machine;
  const isAfter = (timer: Timer): boolean =>
    timer.event === undefined && timer.call === undefined && (timer.from ?? ROOT) === self.number;
  const stored = timers.filter(isAfter);
  const { afters } = position;
  if (stored.length === afters.length && stored.every(({ id }) => afters.some((after) => after.id === id))) {
    return timers;
  }
  const inState = (timer: Timer, { stateId }: After): boolean =>
    timer.id.endsWith(`.${stateId}`) && /^([^.]+|\d+\.\d+)$/.test(timer.id.slice(AFTER.length, -stateId.length - 1));
  const rank = (delay: number, among: number[]): number => among.filter((other) => other < delay).length;
  const storedDelay = (timer: Timer): number => Number.parseFloat(timer.id.slice(AFTER.length));
  // Where several delays of one state changed, the shortest is still the shortest.
  const sameRank = (timer: Timer, after: After): boolean => {
    const olds = stored.filter((other) => inState(other, after)).map(storedDelay);
    const news = afters.filter(({ stateId }) => stateId === after.stateId).map(({ delay }) => Number(delay));
    return olds.length === news.length && rank(storedDelay(timer), olds) === rank(Number(after.delay), news);
  };
  const pairs = pair(
    stored,
    [...afters],
    [
      (timer, after) => timer.id === after.id,
      inState,
      (timer, after) => inState(timer, after) && sameRank(timer, after),
      (timer, after) => timer.id.startsWith(`${AFTER}${after.delay}.`),
      () => migrated,
    ],
  );
  const orphan = stored.find((timer) => !pairs.has(timer) && timer.at !== null);
  if (orphan && !migrated) throw incompatible(`waiting for the timer \`${orphan.id}\`, which the state no longer has`);
  if (orphan) changes.push(`will lose the timer \`${orphan.id}\``);
  const fitted = timers.filter((timer) => !isAfter(timer));
  for (const [timer, { id }] of pairs) {
    if (timer.id !== id) changes.push(`will keep their deadline for the timer that is now \`${id}\``);
    fitted.push({ ...timer, id });
  }
  for (const after of afters.filter((candidate) => ![...pairs.values()].includes(candidate))) {
    const delay = newDelay(machine, after);
    if (typeof delay === 'number') changes.push(`will start the new timer \`${after.id}\``);
    fitted.push({ id: after.id, at: typeof delay === 'number' ? time + delay : null, ...ownedBy(self.number) });
  }
  return fitted;
}

/** Adds a timer that fires at once, for a member whose state has gained an `always` transition in a deploy. */
export function withNudge(timers: Timer[], member: number, changes: string[]): Timer[] {
  if (timers.some(({ id, to = ROOT }) => id === DEPLOYED && to === member)) return timers;
  changes.push('will take the `always` that their state now has');
  // The deadline of 0 puts the timer ahead of all mail.
  return [...timers, { id: DEPLOYED, at: 0, event: { type: DEPLOYED }, ...ownedBy(member) }];
}

import type { AnyStateMachine } from 'xstate';
import { expressionOf } from '../agent/cron.js';
import { type TurnScope, turnSlot } from '../agent/turn-scope.js';
import { messageOf } from '../base/errors.js';
import { localTimeIn } from '../base/local-time.js';
import type { Position } from '../statechart/chart.js';
import { checkDelay } from '../statechart/delay.js';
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

/** The deploy that an actor is fitted to. */
export interface Deploy {
  time: number;
  /** Absent if the system's options are not known, as in `check`. */
  settings: { timeZone?: string | undefined } | undefined;
  migrated: boolean;
  /** The actor's own. */
  cronAt: number | undefined;
  changes: string[];
}

const delayOf = ({ logic }: Machine, { delay }: After): unknown =>
  typeof delay === 'number' ? delay : logic.delays[delay];

/** The timer of an `after`, as if its state had been entered at the time of the deploy. */
function newTimer(machine: Machine, after: After, deploy: Deploy): Timer {
  const delay = newDelay(machine, after, deploy);
  const cron = expressionOf(delayOf(machine, after));
  const at = typeof delay === 'number' ? deploy.time + delay : null;
  return { id: after.id, at, ...ownedBy(machine.self.number), ...(cron && { cron, zone: deploy.settings?.timeZone }) };
}

function newDelay(machine: Machine, after: After, { time, settings, cronAt = time }: Deploy): unknown {
  const { self, context } = machine;
  const { delay, stateId } = after;
  const named = delayOf(machine, after);
  const slot = turnSlot();
  const outer = slot.current;
  // There is no turn, but a delay may read the clock, which must show the time of the deploy.
  slot.current = {
    now: () => time,
    acceptedAt: () => time,
    localTime: (ms) => localTimeIn(settings?.timeZone).at(ms),
    timeZone: () => settings?.timeZone,
    cronFrom: () => Math.max(time, cronAt),
  } as TurnScope;
  try {
    if (typeof named !== 'function') return named;
    return checkDelay(named({ context, event: { type: 'xstate.init' }, self }), delay);
  } catch (error) {
    throw incompatible(`in \`${stateId}\`, whose new delay \`${delay}\` cannot be worked out: ${messageOf(error)}`);
  } finally {
    slot.current = outer;
  }
}

/**
 * The id that each `after` had before the machine's own `id` changed, which begins the id of every state that is given
 * none. The former one is not stored, so it is taken to be the one that explains more stored timers than any other.
 */
function formerIds(stored: Timer[], { logic, position }: Machine): Map<After, string> {
  const { id: machineId } = logic.source as AnyStateMachine;
  const byMachineId = new Map<string, Map<After, string>>();
  for (const after of position.afters) {
    if (!`${after.stateId}.`.startsWith(`${machineId}.`)) continue;
    const [head, path] = [after.id.slice(0, -after.stateId.length), after.stateId.slice(machineId.length)];
    for (const { id } of stored) {
      if (!id.startsWith(head) || !id.endsWith(path)) continue;
      const former = id.slice(head.length, id.length - path.length);
      byMachineId.set(former, (byMachineId.get(former) ?? new Map()).set(after, id));
    }
  }
  const [best, second] = [...byMachineId.values()].sort((a, b) => b.size - a.size);
  return best && best.size !== second?.size ? best : new Map();
}

/** An actor's timers, with the `after` timers of one of its machines fitted to the present code. */
export function fitTimers(timers: Timer[], machine: Machine, deploy: Deploy): Timer[] {
  const { self, position } = machine;
  const { migrated, time, settings, changes } = deploy;
  // A match of the old schedule that came before the deploy is still owed, and fires first.
  const isRescheduled = ({ at, cron, zone }: Timer, after: After): boolean => {
    const expression = expressionOf(delayOf(machine, after));
    if (expression === undefined || at === null || at <= time) return false;
    return cron !== expression || (settings !== undefined && zone !== settings.timeZone);
  };
  const isAfter = (timer: Timer): boolean =>
    timer.event === undefined && timer.call === undefined && (timer.from ?? ROOT) === self.number;
  const stored = timers.filter(isAfter);
  const { afters } = position;
  const fits = (timer: Timer): boolean => afters.some((after) => after.id === timer.id && !isRescheduled(timer, after));
  if (stored.length === afters.length && stored.every(fits)) return timers;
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
  const former = formerIds(stored, machine);
  const pairs = pair(
    stored,
    [...afters],
    [
      (timer, after) => timer.id === after.id,
      inState,
      (timer, after) => inState(timer, after) && sameRank(timer, after),
      (timer, after) => timer.id === former.get(after),
      (timer, after) => timer.id.startsWith(`${AFTER}${after.delay}.`),
      () => migrated,
    ],
  );
  const orphan = stored.find((timer) => !pairs.has(timer) && timer.at !== null);
  if (orphan && !migrated) throw incompatible(`waiting for the timer \`${orphan.id}\`, which the state no longer has`);
  if (orphan) changes.push(`will lose the timer \`${orphan.id}\``);
  const fitted = timers.filter((timer) => !isAfter(timer));
  for (const [timer, after] of pairs) {
    const { id } = after;
    if (isRescheduled(timer, after)) {
      changes.push(`will follow the new schedule of the timer \`${id}\``);
      fitted.push(newTimer(machine, after, deploy));
      continue;
    }
    if (timer.id !== id) changes.push(`will keep their deadline for the timer that is now \`${id}\``);
    fitted.push({ ...timer, id });
  }
  for (const after of afters.filter((candidate) => ![...pairs.values()].includes(candidate))) {
    const timer = newTimer(machine, after, deploy);
    if (timer.at !== null) changes.push(`will start the new timer \`${after.id}\``);
    fitted.push(timer);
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

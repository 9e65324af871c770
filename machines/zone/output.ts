import { isToolError, now } from 'callboard';
import { assign, enqueueActions } from 'xstate';
import * as type from '../events/names.js';
import { site } from '../settings/site.js';
import { failureOf, isLive } from '../tools/results.js';
import type { Given } from './conditions.js';
import type { Setting } from './priorities.js';
import { MINUTE, type Output, type ZoneContext, zone } from './setup.js';

const TOOLS = { setpoint: 'setSetpoint', lighting: 'setLighting', ventilation: 'setVentilation' } as const;
const RETRY_MINUTES = 15;
const URGENT_RETRY_MINUTES = 1;
const INSIST_MINUTES = 3;

/**
 * A region that keeps one output at the setting that is wanted. After each command it rests, so that it cannot
 * chatter; only a demand of comfort or above cuts that short.
 */
export function output(name: Output, wanted: (context: ZoneContext) => Setting | undefined, restMinutes: number) {
  const last = ({ context }: Pick<Given, 'context'>) => context.commands[name];
  const isDue = (given: Given): boolean => {
    const setting = wanted(given.context);
    return setting !== undefined && (setting.value !== last(given)?.value || !last(given)?.taken);
  };
  const isVital = ({ context }: Given): boolean =>
    ['life safety', 'security'].includes(wanted(context)?.priority ?? '');
  const isLifeSafety = ({ context }: Given): boolean => wanted(context)?.priority === 'life safety';
  const isUrgent = (given: Given): boolean => {
    const [setting, sent] = [wanted(given.context), last(given)];
    if (setting?.value !== sent?.value) return (setting?.priority ?? 'cost') !== 'cost';
    return isVital(given) && !sent?.taken && setting?.priority !== sent?.priority;
  };

  const noting = (given: Pick<Given, 'context'>, news: object) => ({
    commands: { ...given.context.commands, [name]: { ...last(given), ...news } },
  });

  return zone.createStateConfig({
    on: {
      // A command that an earlier release stored has no `shadowedAt`, and may have been shadowed.
      [type.RESTARTED]: {
        guard: (given) => {
          const { shadowedAt = 0 } = last(given) ?? { shadowedAt: null };
          return shadowedAt !== null && shadowedAt < given.event.data.before;
        },
        actions: assign((given) => noting(given, { taken: false })),
      },
    },
    initial: 'steady',
    states: {
      steady: { always: { guard: (given) => isDue(given) || isLifeSafety(given), target: 'commanding' } },
      commanding: {
        entry: assign((given) => noting(given, { priority: undefined, ...wanted(given.context), taken: false })),
        invoke: {
          src: TOOLS[name] as 'setLighting',
          input: (given) => inputOf(name, given.context.zone, last(given)!) as never,
          onDone: {
            target: 'insisting',
            actions: assign((given) =>
              noting(given, {
                taken: true,
                shadowedAt: isLive(given.event.output) ? null : (last(given)?.shadowedAt ?? now()),
              }),
            ),
          },
          onError: {
            target: 'failing',
            actions: enqueueActions(({ context, event, enqueue }) => {
              const { value } = last({ context })!;
              enqueue.emit({ type: type.COMMAND_FAILED, data: { output: name, value, ...failureOf(event.error) } });
              if (isToolError(event.error, 'DENIED')) enqueue.raise({ type: 'denied', output: name, value });
            }),
          },
        },
        always: { guard: (given) => isLifeSafety(given) && isUrgent(given), target: 'commanding', reenter: true },
      },
      // An earlier command that timed out may yet land, so what life safety demands is repeated for as long as it does.
      insisting: {
        always: [
          { guard: (given) => !isLifeSafety(given), target: 'resting' },
          { guard: isDue, target: 'commanding' },
        ],
        after: { [INSIST_MINUTES * MINUTE]: 'commanding' },
      },
      resting: {
        always: [
          { guard: (given) => isUrgent(given) || isLifeSafety(given), target: 'commanding' },
          { guard: (given) => !last(given)?.taken, target: 'steady' },
        ],
        after: { [restMinutes * MINUTE]: 'steady' },
      },
      failing: { always: [{ guard: isVital, target: 'retrying' }, 'failed'] },
      failed: {
        always: { guard: (given) => isUrgent(given) || isVital(given), target: 'commanding' },
        after: { [RETRY_MINUTES * MINUTE]: 'steady' },
      },
      retrying: {
        always: { guard: isUrgent, target: 'commanding' },
        after: { [URGENT_RETRY_MINUTES * MINUTE]: 'steady' },
      },
    },
  });
}

function inputOf(name: Output, zone_id: string, { value, reason }: Setting) {
  return name === 'setpoint'
    ? { zone_id, setpoint_f: value, mode: site.season, reason }
    : { zone_id, level: value, reason };
}

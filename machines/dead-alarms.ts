import { agentTypes, tell } from 'callboard';
import { setup } from 'xstate';
import { z } from 'zod';
import { FIRE_ALARM, FIRE_PROBLEM, SITE_FIRE_ALARM } from './events/names.js';

const ADDED = 'callboard.dead_letter.added';

export const deadAlarmsEvents = {
  [ADDED]: z.object({
    deadLetter: z.string(),
    code: z.string(),
    subject: z.string().default(''),
    type: z.string().default(''),
  }),
};

/** Each is both a type and a subject. An alert is neither, so one that becomes a dead letter leads to no other. */
const ALARMS: string[] = [FIRE_ALARM, SITE_FIRE_ALARM];
/** One message is a dead letter for each agent that refuses it, and people are to get one alert for that. */
const GATHER_MS = 1000;
/** A panel may repeat itself every second. */
const REST_MS = 60_000;

/** The dead letters on one subject that people have yet to be told of, with the id and code of the first. */
type Untold = { subject: string; count: number; deadLetter: string; code: string };

/** It quotes nothing from the message, so that a producer cannot put words into an alert. */
function problemOf({ subject, count, deadLetter, code }: Untold): string {
  const which = count === 1 ? 'dead letter' : `${count} dead letters, the first`;
  return `a fire alarm on ${subject} could not be read (${which} ${deadLetter}, ${code}), so its doors may still be locked`;
}

const machine = setup({ types: agentTypes<{ untold: Untold[] }, typeof deadAlarmsEvents>() });

const report = machine.enqueueActions(({ context, enqueue }) => {
  for (const each of context.untold)
    enqueue(tell('security', 'site', { type: FIRE_PROBLEM, data: { problem: problemOf(each) } }));
  enqueue.assign({ untold: [] });
});

/** Counts the fire alarms that became dead letters, and passes them on as a problem with a fire, at most once a minute. */
export const deadAlarmsMachine = machine.createMachine({
  id: 'dead-alarms',
  context: { untold: [] },
  on: {
    [ADDED]: {
      guard: ({ event: { data } }) => ALARMS.includes(data.subject) || ALARMS.includes(data.type),
      actions: machine.assign(({ context: { untold }, event: { data } }) => {
        const subject = data.subject || data.type;
        const first = { subject, count: 0, deadLetter: data.deadLetter, code: data.code };
        const all = untold.some((each) => each.subject === subject) ? untold : [...untold, first];
        return { untold: all.map((each) => (each.subject === subject ? { ...each, count: each.count + 1 } : each)) };
      }),
    },
  },
  initial: 'quiet',
  states: {
    quiet: { always: { guard: ({ context }) => context.untold.length > 0, target: 'gathering' } },
    gathering: { after: { [GATHER_MS]: { target: 'resting', actions: report } } },
    resting: { after: { [REST_MS - GATHER_MS]: 'quiet' } },
  },
});

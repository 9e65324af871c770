import { defineAgent } from 'callboard';
import { deadAlarmsEvents, deadAlarmsMachine } from '../machines/dead-alarms.js';

/** One actor. It hears of every dead letter, so it is apart from `site`, where a flood of them would hold up an alarm. */
export const deadAlarms = defineAgent({
  name: 'dead-alarms',
  description: 'Has the security team told of each fire alarm that became a dead letter.',
  subscribe: Object.keys(deadAlarmsEvents),
  events: deadAlarmsEvents,
  key: () => 'site',
  machine: deadAlarmsMachine,
});

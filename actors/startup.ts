import { defineAgent } from 'callboard';
import { startupEvents, startupMachine } from '../machines/startup.js';

/** One actor, for ten minutes after a node has started. */
export const startup = defineAgent({
  name: 'startup',
  description: 'After a restart, has shadowed commands sent again, and new doors told of fires and lockdowns.',
  subscribe: Object.keys(startupEvents),
  events: startupEvents,
  key: () => 'startup',
  retainMs: 0,
  machine: startupMachine,
});

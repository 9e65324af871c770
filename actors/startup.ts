import { defineAgent } from 'callboard';
import { startupEvents, startupMachine } from '../machines/startup.js';

/** One actor, for ten minutes after a node has started. */
export const startup = defineAgent({
  name: 'startup',
  description: 'Has the commands that shadow mode only logged sent again after a restart.',
  subscribe: Object.keys(startupEvents),
  events: startupEvents,
  key: () => 'startup',
  retainMs: 0,
  machine: startupMachine,
});

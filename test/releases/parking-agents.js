// The same agents, but for a lift that has no state `charging`. A lift that is in that state is parked.
import { defineAgent } from 'callboard';
import { createMachine } from 'xstate';

export * from './agents.js';

export const lift = defineAgent({ name: 'lift', machine: createMachine({ initial: 'idle', states: { idle: {} } }) });

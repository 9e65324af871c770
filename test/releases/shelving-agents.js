import { defineAgent } from 'callboard';
import { createMachine } from 'xstate';
import { z } from 'zod';

/** Refuses every `grain` whose `n` is no number. */
export const sieve = defineAgent({
  name: 'sieve',
  events: { grain: z.object({ n: z.number() }) },
  machine: createMachine({ on: { grain: {} } }),
});

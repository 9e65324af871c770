import { defineAgent } from 'callboard';
import { explore, type World } from 'callboard/testing';
import { createMachine } from 'xstate';

const lamp = defineAgent({ name: 'lamp', machine: createMachine({ on: { press: {} } }) });
const door = defineAgent({ name: 'door', machine: createMachine({}) });

export const listed: World = { agents: [lamp, door], invariants: { any: (system) => system.inspect('lamp', 'a') } };
export const named: World = { agents: { lamp } };
// @ts-expect-error: a name is no agent
export const wrong: World = { agents: ['lamp'] };
// @ts-expect-error: its type names another agent
export const other: World<{ lamp: typeof lamp }> = { agents: [door] };

await explore(() => listed);
await explore(() => ({ agents: [lamp] }));
await explore(() => ({
  agents: { lamp },
  // @ts-expect-error: there is no such agent
  invariants: { typed: (system) => system.inspect('door', 'a') },
}));

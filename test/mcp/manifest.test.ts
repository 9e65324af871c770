import { ask, defineAgent, defineTool } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { expect, it } from 'vitest';
import { and, fromPromise, not, setup } from 'xstate';
import { z } from 'zod';
import { cli, fromRoot } from '../cli/child.js';
import { ORDERS } from '../cli/orders.js';

const tool = (name: string, more = {}) =>
  defineTool({ name, input: z.object({ door: z.string() }), run() {}, ...more });

const door = defineAgent({
  name: 'door',
  description: 'A door',
  version: 3,
  subscribe: ['doors.>'],
  events: {
    requested: z.object({ badge: z.string().transform(Number), seconds: z.number().default(5) }),
    odd: z.object({ at: z.date(), count: z.bigint().default(1n), custom: z.custom(() => true) }),
  },
  tools: [tool('off', { enabled: false }), tool('switched.off')],
  machine: setup({
    actors: {
      unlock: tool('door.unlock', { description: 'Unlocks', idempotent: true }),
      plain: fromPromise(async () => {}),
    },
    guards: { known: () => true, late: () => false },
  }).createMachine({
    id: 'd',
    initial: 'locked',
    states: {
      locked: { on: { requested: { guard: and(['known', not('late')]), target: 'busy' }, odd: { guard: () => true } } },
      busy: {
        initial: 'unlocking',
        states: {
          unlocking: { invoke: [{ src: 'unlock', onDone: 'over' }, { src: 'plain' }, { src: ask, onError: 'over' }] },
          over: { type: 'final' },
        },
        after: { 5000: 'locked' },
        always: { guard: 'late', target: 'locked' },
        onDone: 'locked',
      },
    },
  } as never),
});

const system = await createTestSystem({
  agents: [door],
  policy: () => ({ effect: 'allow' }),
  disabledTools: ['switched.off'],
  trustDomain: 'example.org',
});
const manifest = await system.manifest();
const [agent] = manifest.agents;

it('describes an agent and only its enabled tools, in plain JSON', () => {
  expect(JSON.parse(JSON.stringify(manifest))).toStrictEqual(manifest);
  expect(agent).toMatchObject({ id: 'spiffe://example.org/agents/door', version: 3, subjects: ['doors.>'] });
  expect(agent.tools).toMatchObject([
    { name: 'door.unlock', description: 'Unlocks', idempotent: true, input: { required: ['door'] } },
    { name: 'door.plain', idempotent: false },
  ]);
});

it('gives the schema of what a producer sends, and puts up with what JSON Schema cannot express', () => {
  expect(agent.events.requested).toMatchObject({ properties: { badge: { type: 'string' } }, required: ['badge'] });
  expect(Object.keys(agent.events)).toEqual(['requested', 'odd']);
});

it('outlines the statechart', () => {
  expect(agent.chart.root).toMatchObject({
    initial: 'locked',
    states: [
      { id: 'd.locked', type: 'atomic' },
      { initial: 'unlocking', states: [{ invokes: ['door.unlock', 'door.plain', 'ask'] }, { type: 'final' }] },
    ],
  });
  expect(agent.chart.transitions).toEqual([
    { source: 'd.locked', targets: ['d.busy'], event: 'requested', guard: 'and(known, not(late))' },
    { source: 'd.locked', targets: [], event: 'odd', guard: 'inline' },
    { source: 'd.busy', targets: ['d.locked'], event: 'done' },
    { source: 'd.busy', targets: ['d.locked'], delay: 5000 },
    { source: 'd.busy', targets: ['d.locked'], guard: 'late' },
    { source: 'd.busy.unlocking', targets: ['d.busy.over'], event: 'done', invoke: 'door.unlock' },
    { source: 'd.busy.unlocking', targets: ['d.busy.over'], event: 'error', invoke: 'ask' },
  ]);
});

it('prints the same manifest from a module as a system gives', async () => {
  const module = fromRoot('test/cli/fixtures/agents.js');
  const running = await createTestSystem({ agents: module, policy: () => ({ effect: 'allow' }) });
  expect((await cli(['manifest', module, '--json'])).json()).toEqual(await running.manifest());
});

it("says how an actor starts, and names a child machine's calls as the policy sees them", async () => {
  const { agents } = (await cli(['manifest', ORDERS, '--json'])).json();
  expect(agents.find(({ name }: any) => name === 'order')).toMatchObject({
    plain: true,
    startOn: ['placed'],
    input: { required: ['items'] },
    tools: [{ name: 'order.courier.track' }],
    chart: { root: { states: [{ invokes: [], children: ['courier'] }, {}] } },
    children: { courier: { root: { states: [{ invokes: ['order.courier.track'] }] } } },
  });
  expect(agent).toMatchObject({ plain: false, children: {} });
});

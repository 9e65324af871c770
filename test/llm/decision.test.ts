import { defineAgent } from 'callboard';
import { defineDecision } from 'callboard/llm';
import { createTestSystem, everyCrashPoint } from 'callboard/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { and, assign, raise, setup, stateIn } from 'xstate';
import { z } from 'zod';
import { chartOf } from '../../src/agent/chart-of.js';
import { deferred } from '../../src/base/deferred.js';
import { startSystem } from '../support/systems.js';
import { call, eventually, hangs, keptLogger, scripted } from './support.js';

const allow = () => ({ effect: 'allow' });
const picks = (type, data, reason = 'It fits.') => [call(type, { reason, ...(data !== undefined && { data }) })];
const offered = (engine) => engine.requests.map(({ tools }) => tools.map(({ name }) => name));

const decisionOf = (options) =>
  defineDecision({
    name: 'route',
    instructions: 'Route the ticket.',
    events: {
      'ticket.refund': { description: 'Pay back.', data: z.object({ euros: z.number().positive() }) },
      'ticket.escalate': { description: 'Ask a person.' },
      close: { description: 'Nothing to do.' },
    },
    ...options,
  });

const take = assign({ taken: ({ context, event }) => [...context.taken, event] });
const invoke = {
  id: 'route',
  src: 'route',
  input: { shop: 'north', card: '4111-1111' },
  onDone: { actions: assign({ done: ({ event }) => event.output }) },
  onError: { target: '#failed', actions: assign({ error: ({ event }) => event.error }) },
};
const REFUND = { guard: ({ event }) => event.data.euros <= 50, target: 'settled', actions: take };
const ON = {
  'ticket.refund': REFUND,
  close: { target: 'settled', actions: take },
  cancel: 'idle',
  unlisted: 'settled',
};

/** `deciding` is the state that invokes, and `root` replaces parts of the machine. */
function machineOf(options, deciding = { on: ON }, root = {}) {
  return setup({ actors: { route: decisionOf(options) } }).createMachine({
    context: { taken: [], vip: false },
    initial: 'idle',
    states: {
      idle: { on: { opened: 'deciding', 'ticket.escalate': 'settled' } },
      deciding: { invoke, ...deciding },
      settled: { on: { noted: { actions: take } } },
      failed: { id: 'failed' },
    },
    ...root,
  });
}

describe.each([undefined, 'reference'])('a decision, with the path %s', (path) => {
  async function opened(machine, settings = {}, agent = {}) {
    const logger = keptLogger();
    const agents = [defineAgent({ name: 'ticket', machine, path, ...agent })];
    const system = await createTestSystem({ agents, policy: allow, logger, ...settings });
    onTestFinished(() => system.stop({ timeoutMs: 0 }));
    const send = (type) => system.send('ticket', 't', { type });
    const look = async () => {
      const { value, context } = await system.inspect('ticket', 't');
      return { value, ...context };
    };
    const audit = async (kind) => (await system.audit.list()).filter((each) => each.kind === kind);
    await send('opened');
    return { system, logs: logger.lines, send, look, audit, ...(await look()) };
  }

  it('takes the event that the model picks, and audits it with the reason', async () => {
    const engine = scripted(picks('ticket.refund', { euros: 20 }, 'Charged twice.'));
    const { system, value, taken, done, audit } = await opened(machineOf({ engine }));
    expect({ value, taken, done }).toEqual({
      value: 'settled',
      taken: [{ type: 'ticket.refund', data: { euros: 20 } }],
    });
    const input = { tool: 'route', callId: system.calls[0].callId, data: { euros: 20 } };
    expect(await audit('note')).toMatchObject([{ outcome: 'ticket.refund', reason: 'Charged twice.', input }]);
    expect(engine.requests[0]).toMatchObject({
      toolChoice: 'required',
      messages: [{ text: JSON.stringify(invoke.input) }],
    });
  });

  it('offers the listed events of the state that is entered, and not of the one that is left', async () => {
    const engine = scripted(picks('close'));
    await opened(machineOf({ engine }));
    expect(offered(engine)).toEqual([['ticket.refund', 'close']]);
  });

  it('asks guards about the context that the entry actions and raised events leave', async () => {
    const engine = scripted(picks('close'));
    const on = {
      promoted: { actions: assign({ vip: true }) },
      close: { guard: ({ context }) => context.vip, target: 'settled' },
      'ticket.escalate': { guard: ({ context }) => !context.vip, target: 'settled' },
      'ticket.refund': { ...REFUND, guard: and([({ context }) => !context.vip, REFUND.guard]) },
    };
    await opened(machineOf({ engine }, { entry: raise({ type: 'promoted' }), on }));
    expect(offered(engine)).toEqual([['close']]);
  });

  it('works in the initial state', async () => {
    const engine = scripted(picks('close'));
    expect((await opened(machineOf({ engine }, undefined, { initial: 'deciding' }))).value).toBe('settled');
  });

  it('follows wildcards, and an inner state that forbids an event', async () => {
    const engine = scripted(picks('ticket.escalate'));
    const deciding = {
      initial: 'inner',
      states: { inner: { on: { 'ticket.refund': {} } } },
      on: { 'ticket.*': { target: 'settled', actions: take } },
    };
    expect((await opened(machineOf({ engine }, deciding))).taken).toEqual([{ type: 'ticket.escalate' }]);
    expect(offered(engine)).toEqual([['ticket.escalate']]);
  });

  it('sees the other regions of a parallel state', async () => {
    const engine = scripted(picks('close'));
    const deciding = {
      type: 'parallel',
      states: {
        desk: { initial: 'open', states: { open: { on: { close: 'shut' } }, shut: { id: 'shut' } } },
        work: {
          on: {
            'ticket.escalate': { guard: stateIn({ deciding: { desk: 'open' } }), actions: take },
            'ticket.refund': { guard: stateIn('#shut'), actions: take },
          },
        },
      },
    };
    expect((await opened(machineOf({ engine }, deciding))).value).toEqual({ deciding: { desk: 'shut', work: {} } });
    expect(offered(engine)).toEqual([['ticket.escalate', 'close']]);
  });

  it('decides for the child machine that invokes it', async () => {
    const engine = scripted(picks('close'));
    const states = { deciding: { invoke, on: { close: 'over' } }, over: { type: 'final' }, failed: { id: 'failed' } };
    const child = machineOf({ engine }, undefined, { initial: 'deciding', states });
    const deciding = { invoke: { src: child, onDone: 'settled' }, on: { 'ticket.escalate': 'idle' } };
    const root = setup({}).createMachine({ initial: 'deciding', states: { idle: {}, deciding, settled: {} } });
    expect((await opened(root)).value).toBe('settled');
    expect(offered(engine)).toEqual([['close']]);
  });

  it('is done with the pick if the transition stays in the state', async () => {
    const engine = scripted(picks('close'));
    const { taken, done } = await opened(machineOf({ engine }, { on: { close: { actions: take } } }));
    expect({ taken, done }).toEqual({ taken: [{ type: 'close' }], done: { type: 'close', reason: 'It fits.' } });
  });

  it('decides afresh, with no stale onDone, each time a pick enters the state again', async () => {
    const engine = scripted(picks('ticket.escalate'), picks('ticket.escalate'), picks('close'));
    const on = { ...ON, 'ticket.escalate': { target: 'deciding', reenter: true, actions: take } };
    const { taken, done } = await opened(machineOf({ engine, budget: { maxSteps: 1 } }, { on }));
    expect(taken.map(({ type }) => type)).toEqual(['ticket.escalate', 'ticket.escalate', 'close']);
    expect(done).toBeUndefined();
  });

  it('gives a plain agent the fields beside the type', async () => {
    const engine = scripted(picks('ticket.refund', { euros: 90 }), picks('ticket.refund', { euros: 9 }));
    const on = { 'ticket.refund': { ...REFUND, guard: ({ event: { ...fields } }) => fields.euros <= 50 } };
    const { taken } = await opened(machineOf({ engine }, { on }), {}, { plain: true });
    expect(taken).toEqual([{ type: 'ticket.refund', euros: 9 }]);
  });

  it('tells the model when a guard refuses its data, and asks again through the gate', async () => {
    const engine = scripted(picks('ticket.refund', { euros: 500 }), picks('ticket.refund', { euros: 50 }));
    const { system, taken, audit } = await opened(machineOf({ engine }));
    expect(taken).toEqual([{ type: 'ticket.refund', data: { euros: 50 } }]);
    expect(engine.requests[1].messages[0].text).toMatch(/"euros":500.*do not allow/s);
    expect(system.calls.map(({ input }) => input.spent.steps)).toEqual([0, 1]);
    expect(await audit('note')).toHaveLength(1);
  });

  it.each([
    ['an event that the state does not allow', picks('ticket.escalate'), /not one of the tools/],
    ['an event that is not listed', picks('unlisted'), /not one of the tools/],
    ['invalid data', picks('ticket.refund', { euros: -1 }), /data\.euros/],
    ['two events', [...picks('close'), ...picks('ticket.refund', { euros: 1 })], /one call/],
    ['text', 'close', /one call/],
    ['a cut call', { toolCalls: picks('ticket.refund', { euros: 1 }), cut: 'length' }, /cut off/],
    ['more than an audit record holds', picks('close', undefined, 'x'.repeat(70_000)), /16384 bytes/],
  ])('takes nothing, and asks again, if the model answers with %s', async (_what, first, told) => {
    const engine = scripted(first, picks('close'));
    expect((await opened(machineOf({ engine }))).taken).toEqual([{ type: 'close' }]);
    expect(engine.requests[1].messages[0].text).toMatch(told);
  });

  it('has one budget for invalid answers and refused picks', async () => {
    const engine = scripted('hm', picks('ticket.refund', { euros: 500 }));
    const { value, taken, error, audit } = await opened(machineOf({ engine, budget: { maxSteps: 3 } }));
    expect({ value, taken }).toEqual({ value: 'failed', taken: [] });
    expect(error).toMatchObject({ name: 'ToolError', tool: 'route', cause: { code: 'BUDGET_EXCEEDED' } });
    expect(engine.requests).toHaveLength(3);
    expect(await audit('note')).toEqual([]);
  });

  it('counts the tokens of refused picks', async () => {
    const usage = { inputTokens: 55, outputTokens: 5 };
    const engine = scripted({ toolCalls: picks('ticket.refund', { euros: 500 }), usage });
    const { error } = await opened(machineOf({ engine, budget: { maxSteps: 9, maxTokens: 100 } }));
    expect(error.message).toContain('maxTokens');
    expect(engine.requests).toHaveLength(2);
  });

  it('fails without a call if the state allows nothing', async () => {
    const { system, error } = await opened(machineOf({ engine: scripted(picks('close')) }, {}));
    expect(error).toMatchObject({ code: 'NOT_HANDLED', cause: { code: 'NOTHING_ALLOWED' } });
    expect(system.calls).toEqual([]);
  });

  it("gives onError a guard's own exception", async () => {
    const on = { close: { guard: ({ context }) => context.missing.field, target: 'settled' } };
    const { error } = await opened(machineOf({ engine: scripted(picks('close')) }, { on }));
    expect(error.message).toContain('field');
  });

  it('checks the pick against the state as it is when the answer comes', async () => {
    const answer = deferred();
    const engine = scripted(() => answer.promise, picks('ticket.escalate'));
    const on = {
      promoted: { actions: assign({ vip: true }) },
      close: { guard: ({ context }) => !context.vip, target: 'settled', actions: take },
      'ticket.escalate': { guard: ({ context }) => context.vip, target: 'settled', actions: take },
    };
    const { send, look } = await opened(machineOf({ engine }, { on }), { toolWaitMs: 50 });
    await send('promoted');
    answer.resolve(picks('close'));
    await eventually(async () => expect((await look()).taken).toEqual([{ type: 'ticket.escalate' }]));
    expect(offered(engine)).toEqual([['close'], ['ticket.escalate']]);
  });

  it('cancels the call, and takes no late answer, when the state is left', async () => {
    const answer = deferred();
    const engine = scripted(() => answer.promise);
    const root = { on: { close: { actions: take } } };
    const { system, send, look, audit } = await opened(machineOf({ engine }, undefined, root), { toolWaitMs: 50 });
    await send('cancel');
    expect(engine.requests[0].signal.aborted).toBe(true);
    answer.resolve(picks('close'));
    await system.idle();
    expect(await look()).toMatchObject({ value: 'idle', taken: [] });
    expect(await audit('note')).toEqual([]);
  });

  it('waits for approval, through a restart, and then takes the events that were postponed', async () => {
    const engine = scripted(picks('close'));
    const policy = () => ({ effect: 'require_approval' });
    const { system, send, look } = await opened(machineOf({ engine }), { policy });
    await send('noted');
    await system.restart();
    const [approval] = await system.approvals.list();
    expect(approval.input).toMatchObject({ input: invoke.input, allowed: ['ticket.refund', 'close'] });
    expect(engine.requests).toEqual([]);
    await system.approvals.decide(approval.id, { approve: true, by: 'ana' });
    expect((await look()).taken.map(({ type }) => type)).toEqual(['close', 'noted']);
  });

  it('tells the invoking machine that its call awaits approval', async () => {
    const machine = machineOf(
      { engine: scripted(hangs) },
      { on: { ...ON, 'callboard.approval.pending': { actions: take } } },
    );
    const { taken } = await opened(machine, { policy: () => ({ effect: 'require_approval' }) });
    expect(taken).toMatchObject([{ data: { tool: 'route' } }]);
  });

  it("gives onError the gate's denial", async () => {
    const engine = scripted(picks('close'));
    const { error } = await opened(machineOf({ engine }), { policy: () => ({ effect: 'deny' }) });
    expect(error).toMatchObject({ code: 'DENIED', tool: 'route' });
    expect(engine.requests).toEqual([]);
  });

  it('asks no model and takes no event in shadow mode', async () => {
    const engine = scripted(picks('close'));
    const { taken, error } = await opened(machineOf({ engine }), { shadow: true });
    expect([taken, error.cause.code, engine.requests]).toEqual([[], 'NOT_ASKED', []]);
  });

  it('asks again after a restart in mid-call, and remembers what was refused', async () => {
    const engine = scripted(picks('ticket.refund', { euros: 500 }), hangs, picks('close'));
    const { system, look } = await opened(machineOf({ engine }), { toolWaitMs: 50 });
    await system.restart();
    expect((await look()).taken).toEqual([{ type: 'close' }]);
    expect(engine.requests[2].messages).toEqual(engine.requests[1].messages);
  });

  it('takes and audits one event wherever the process is killed', async () => {
    const engine = scripted(({ messages }) =>
      picks('ticket.refund', { euros: /500/.test(messages[0].text) ? 5 : 500 }),
    );
    const machine = machineOf({ engine }, { on: { 'ticket.refund': { guard: REFUND.guard, actions: take } } });
    await everyCrashPoint(
      { agents: [defineAgent({ name: 'ticket', machine, path })], policy: allow },
      async (system) => {
        await system.send('ticket', 't', { type: 'opened' });
        expect((await system.inspect('ticket', 't')).context.taken).toEqual([
          { type: 'ticket.refund', data: { euros: 5 } },
        ]);
        expect((await system.audit.list()).filter(({ kind }) => kind === 'note')).toHaveLength(1);
      },
    );
  });

  it.each([[['card']], [true]])(
    'keeps the secret %j out of the audit trail, though the model repeats it',
    async (secret) => {
      const events = {
        'ticket.refund': { description: 'An event.', data: z.object({ euros: z.number(), to: z.string() }) },
      };
      const refund = (euros) => picks('ticket.refund', { euros, to: '4111-1111' }, 'Back to 4111-1111.');
      const input = z.object({ shop: z.string(), card: z.string() });
      const { system, taken, audit } = await opened(
        machineOf({ engine: scripted(refund(500), refund(5)), events, input, secret }),
      );
      expect(taken[0].data.to).toBe('4111-1111');
      expect(await audit('note')).toMatchObject([{ reason: 'Back to [redacted].' }]);
      expect(JSON.stringify(await system.audit.list())).not.toContain('4111-1111');
    },
  );

  it("shows a limit's `by` the machine's own input", async () => {
    const shops = new Set();
    const by = ({ input }) => void shops.add(input.shop);
    const limits = { concurrency: { limit: 1, by }, rateLimit: { limit: 9, perMs: 1000, by } };
    await opened(machineOf({ engine: scripted(picks('close')), ...limits }));
    expect([...shops]).toEqual(['north']);
  });

  it("holds a test's stub to the list and the guards", async () => {
    const answers = [{ type: 'unlisted' }, { type: 'ticket.refund', data: { euros: 500 } }, { type: 'close' }];
    const tools = { route: () => ({ ...answers.shift(), reason: 'stub' }) };
    expect((await opened(machineOf({ engine: scripted(hangs) }), { tools })).taken).toEqual([{ type: 'close' }]);
  });
});

it.each([
  [{ events: {} }, /must list an event/],
  [{ events: { 'ticket.*': { description: 'An event.' } } }, /no wildcard/],
  [{ events: { 'xstate.stop': { description: 'An event.' } } }, /runtime's/],
  [{ events: { close: {} } }, /event "close".*description/],
  [{ events: { close: { description: 'An event.', data: {} } } }, /zod/],
])('refuses a decision with %j', (options, message) => {
  expect(() => decisionOf({ engine: scripted(hangs), ...options })).toThrow(message);
});

it('classifies and decides on real threads', async () => {
  const engine = scripted('{"topic":"billing"}', picks('refund', { euros: 500 }), picks('refund', { euros: 20 }));
  const agents = new URL('./fixtures/deciding-agents.js', import.meta.url);
  const system = await startSystem({ agents, policy: allow, services: { engine } });
  await system.send('ticket', 't', { type: 'opened', data: 'Charged twice.' });
  await system.idle();
  expect(await system.inspect('ticket', 't')).toMatchObject({ value: 'refunded', context: { euros: 20 } });
});

it('leaves its agent on the compiled path', () => {
  expect(chartOf(defineAgent({ name: 'ticket', machine: machineOf({ engine: scripted(hangs) }) })).path).toBe(
    'compiled',
  );
});

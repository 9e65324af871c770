import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../src/index.js';
import { agentOf, codeOf, DAY, fail, HOUR, log, start } from './support.js';

/** Throws while `broken` is set, as an action that reads the outside world might. */
function flaky() {
  const state = { broken: true, tries: 0 };
  const action = () => {
    state.tries++;
    if (state.broken) throw new Error('out of order');
  };
  return { state, action };
}

function account(invoke: object, run: () => unknown = () => 'booked', settings: object = {}) {
  const book = defineTool({ name: 'book', input: z.any(), run });
  const onDone = { target: 'idle', actions: log(({ event }) => event.output) };
  const states = { idle: { on: { deposit: 'booking' } }, booking: { invoke: { src: book, onDone, ...invoke } } };
  return agentOf({ initial: 'idle', states }, settings);
}

describe('a result whose turn fails', () => {
  it('fails the actor and keeps its mail, until code with an onError arrives', async () => {
    let calls = 0;
    const run = () => (++calls === 1 ? Promise.reject(new Error('503')) : 'booked');
    const { system, send, view, deploy, codes, announced } = await start(account({}, run));
    for (let n = 0; n <= 100; n++) await send('deposit');
    await system.advance(30 * DAY);
    expect(await view()).toMatchObject({
      status: 'failed',
      mail: 100,
      failure: { code: 'TURN_FAILED', reason: expect.stringMatching(/book.*onError.*503/) },
    });
    expect([calls, await codes(), announced('actor.failed').length]).toEqual([1, [], 1]);
    expect(await system.actors()).toMatchObject([{ status: 'failed' }]);

    await deploy(account({ onError: { target: 'idle', actions: log(({ event }) => event.error.code) } }, run));
    const after = await view();
    expect(after).toMatchObject({ status: 'active', mail: 0 });
    expect([after?.context.log, after?.failure]).toEqual([['TOOL_EXCEPTION', ...Array(100).fill('booked')], undefined]);
  });

  it('is tried again by itself, without its tool', async () => {
    const { state, action } = flaky();
    const { system, send, view } = await start(
      account({ onDone: { target: 'idle', actions: [action, log(() => 1)] } }),
    );
    await Promise.all([send('deposit'), send('deposit')]);
    await system.advance(1000);
    expect([system.calls.length, state.tries > 2]).toEqual([1, true]);
    state.broken = false;
    await system.advance(5000);
    expect([system.calls.length, (await view())?.context.log]).toEqual([2, [1, 1]]);
  });

  it('is tried at once when the actor is resumed', async () => {
    const { state, action } = flaky();
    const { system, send, view } = await start(account({ onDone: { target: 'idle', actions: action } }));
    await send('deposit');
    await system.resume('a', 'k');
    expect((await view())?.failure?.attempts).toBe(2);
    state.broken = false;
    await system.resume('a', 'k');
    expect(await view()).toMatchObject({ status: 'active', value: 'idle' });
    expect(await codeOf(system.resume('a', 'nobody'))).toBe('NOT_FOUND');
  });

  it('is kept under the strategy stop, and taken when its dead letter is replayed', async () => {
    const { state, action } = flaky();
    const onDone = { target: 'idle', actions: [action, log(() => 1)] };
    const { system, send, view, codes } = await start(
      account({ onDone }, undefined, { supervision: { strategy: 'stop' } }),
    );
    await send('deposit');
    await system.advance(HOUR);
    expect([(await view())?.status, state.tries]).toEqual(['stopped', 1]);
    state.broken = false;
    await system.deadLetters.replay((await system.deadLetters.list())[0]!.id);
    expect([await codes(), system.calls.length]).toEqual([[], 1]);
    expect(await view()).toMatchObject({ status: 'active', value: 'idle', context: { log: [1] } });
  });
});

describe('among the results of many children', () => {
  const fanOut = (count: number, onDone: object) => {
    const work = defineTool({ name: 'work', input: z.any(), run: (n) => ({ n }) });
    const invoke = Array.from({ length: count }, (_, n) => ({ src: work, input: n, onDone }));
    return agentOf({ invoke });
  };

  it('the policy is asked once for each, and sees each start before it', async () => {
    const seen: number[] = [];
    const policy = ({ recentCalls }: any) => ({ effect: seen.push(recentCalls.length) <= 40 ? 'allow' : 'deny' });
    const { system, logged } = await start(fanOut(40, { actions: log(({ event }) => event.output.n) }), { policy });
    await system.start('a', 'k');
    const all = Array.from({ length: 40 }, (_, n) => n);
    expect([seen, await logged()]).toEqual([all, all]);
  });

  it.each([
    ['throws', (): never => JSON.parse('{')],
    ['leaves what cannot be stored', () => () => {}],
  ])('one whose turn %s holds up those after it, and undoes none before it', async (_, fault) => {
    let broken = true;
    // Each also changes its result in place, which a turn that runs again must not find.
    const entry = ({ event }: any) => (broken && event.output.n === 2 ? fault() : event.output.n++);
    const { system, view } = await start(fanOut(5, { actions: log(entry) }));
    await system.start('a', 'k');
    expect(await view()).toMatchObject({ status: 'failed', context: { log: [0, 1] } });
    broken = false;
    await system.resume('a', 'k');
    expect(await view()).toMatchObject({ status: 'active', context: { log: [0, 1, 2, 3, 4] } });
  });
});

it('fails an actor whose last result gives an output that cannot be stored', async () => {
  const states = {
    busy: { invoke: { src: defineTool({ name: 't', input: z.any(), run() {} }), onDone: 'end' } },
    end: { type: 'final' },
  };
  const { system, view } = await start(agentOf({ initial: 'busy', states, output: () => ({ close() {} }) }));
  await system.start('a', 'k');
  expect(await view()).toMatchObject({ status: 'failed', value: 'busy', failure: { code: 'UNSTORABLE_VALUE' } });
});

describe('a timer whose turn fails', () => {
  it('goes on ticking once its action works, with the mail that waited in order', async () => {
    const { state, action } = flaky();
    const ticking = { after: { 1000: { target: 'ticking', reenter: true, actions: [action, log(() => 'tick')] } } };
    const { system, send, logged, codes } = await start(
      agentOf({ initial: 'ticking', on: { note: { actions: log() } }, states: { ticking } }),
    );
    await send('note', 1);
    await system.advance(1000);
    await send('note', 2);
    state.broken = false;
    await system.advance(2100);
    expect([await logged(), await codes()]).toEqual([[1, 'tick', 2, 'tick', 'tick'], []]);
    expect((await system.stats()).timersFired).toBe(3);
  });
});

it('takes mail that came before a deadline first, though the actor was backing off', async () => {
  const states = { waiting: { on: { paid: 'paid' }, after: { 100: 'expired' } }, paid: {}, expired: {} };
  const supervision = { maxRestarts: 0, backoffMs: 1000 };
  const { action } = flaky();
  const { system, send, value } = await start(
    agentOf({ initial: 'waiting', on: { bad: { actions: action } }, states }, { supervision }),
  );
  for (const type of ['placed', 'bad', 'paid']) await send(type);
  await system.advance(5000);
  expect(await value()).toBe('paid');
});

describe('under the strategy restart', () => {
  const supervision = { strategy: 'restart', maxRestarts: 3, backoffMs: 5000 } as const;
  const order = (run: () => unknown, more: object = {}, entry?: () => void) => {
    const src = defineTool({ name: 'charge', input: z.any(), run });
    const states = { charging: { entry, invoke: { src, ...more } }, paid: {} };
    return agentOf({ initial: 'charging', on: { bad: { actions: fail } }, states }, { supervision });
  };
  const declined = () => Promise.reject(new Error('declined'));

  it('a call that succeeded is not made again when the turn of its result fails', async () => {
    const { state, action } = flaky();
    const { system, view } = await start(order(() => 1, { onDone: { target: 'paid', actions: action } }));
    await system.start('a', 'k');
    await system.advance(HOUR);
    expect([system.calls.length, (await view())?.status]).toEqual([1, 'failed']);
    state.broken = false;
    await system.resume('a', 'k');
    expect([system.calls.length, (await view())?.value]).toEqual([1, 'paid']);
  });

  it('an initial state whose call keeps failing backs off, and goes on when the call succeeds', async () => {
    let run: () => unknown = declined;
    const { system, view } = await start(
      order(() => run(), { onDone: 'paid' }),
      { toolWaitMs: 1000 },
    );
    await system.start('a', 'k');
    await system.advance(2000);
    expect([system.calls.length, (await view())?.status]).toEqual([5, 'failed']);
    await system.advance(60_000);
    expect(system.calls.length).toBeLessThan(110);
    run = () => 1;
    await system.advance(60_000);
    expect(await view()).toMatchObject({ status: 'active', value: 'paid' });
  });

  it('an actor whose initial transition fails now stays as it was', async () => {
    const { state, action } = flaky();
    state.broken = false;
    const { system, send, view, codes } = await start(order(() => 1, { onDone: 'paid' }, action));
    await system.start('a', 'k');
    await system.advance(0);
    state.broken = true;
    await send('bad');
    expect([await view(), await codes()]).toMatchObject([{ value: 'paid', context: { log: [] } }, ['TURN_FAILED']]);
  });
});

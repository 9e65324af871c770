import { callTool, defineAgent } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { describe, expect, it } from 'vitest';
import { fromPromise } from 'xstate';
import { z } from 'zod';
import { allow, callerOf, held, start, unlockWith } from './support.js';

const fail = () => Promise.reject(new Error('jammed'));

describe('a tool call', () => {
  it('gets the checked input and the services, and its output reaches onDone', async () => {
    const input = z.object({ door: z.string().trim(), seconds: z.number().default(5) });
    const run = (given: unknown, { services, agent, key, attempt }: any) => ({ given, services, agent, key, attempt });
    const { go, ends } = await start(unlockWith({ input, run }), { services: { site: 'north' } });
    await go({ door: ' 7 ', extra: true });
    expect(await ends()).toEqual([
      {
        output: { given: { door: '7', seconds: 5 }, services: { site: 'north' }, agent: 'door', key: 'k', attempt: 1 },
      },
    ]);
  });

  it('fails for a bad input, naming the field, before the policy is asked', async () => {
    const { go, ends, trail, system } = await start(unlockWith());
    await go({ door: 7 });
    expect(await ends()).toEqual([{ code: 'TOOL_EXCEPTION', message: expect.stringContaining('input.door') }]);
    expect([await trail(), system.calls]).toEqual([['result TOOL_EXCEPTION'], []]);
  });

  it('is gated for a plain fromPromise actor too, as <agent>.<src>', async () => {
    const policy = ({ tool, input }: any) => ({ effect: tool === 'door.act' && input === 1 ? 'allow' : 'deny' });
    const { go, ends } = await start(
      fromPromise(async ({ input }: any) => input + 1),
      { policy },
    );
    await go(1);
    await go(2);
    expect(await ends()).toMatchObject([{ output: 2 }, { code: 'DENIED' }]);
  });

  it('times out, aborts its signal, and ignores the result that comes later', async () => {
    const { runs, run } = held();
    const { go, ends, system } = await start(unlockWith({ run, timeoutMs: 1000 }));
    await go();
    await system.advance(999);
    expect([await ends(), runs[0]!.signal.aborted]).toEqual([[], false]);
    await system.advance(1);
    expect(runs[0]!.signal.reason.name).toBe('TimeoutError');
    runs[0]!.finish('late');
    expect(await ends()).toMatchObject([{ code: 'TIMEOUT' }]);
  });

  it('is cancelled when its state is left, and its result does not end the next call', async () => {
    const { runs, run } = held();
    const { go, ends, system, trail } = await start(unlockWith({ run }));
    await go();
    await system.send('door', 'k', { type: 'alarm' });
    await go({ door: '8' });
    expect(runs.map(({ signal }) => signal.aborted)).toEqual([true, false]);
    runs[0]!.finish('first');
    expect(await ends()).toEqual(['alarm']);
    // What the cancelled tool did is on record all the same.
    await expect
      .poll(async () => (await trail()).filter((step) => step.startsWith('result')))
      .toEqual(['result cancelled', 'result succeeded']);
    runs[1]!.finish('second');
    await system.idle();
    expect(await ends()).toEqual(['alarm', { output: 'second' }]);
  });

  it('is tried again if idempotent, with the same id and input, a growing wait, and new consent', async () => {
    const input = z.object({ door: z.string(), nonce: z.number().default(() => Math.random()) });
    const tool = unlockWith({ input, run: fail, idempotent: true, retries: 2, backoffMs: 1000 });
    const { go, ends, system, trail } = await start(tool);
    await go();
    await system.advance(10_000);
    const [first, second, third] = system.calls as any[];
    expect(system.calls).toMatchObject(
      [1, 2, 3].map((attempt) => ({ attempt, callId: first.callId, input: first.input })),
    );
    expect(second.time - first.time).toSatisfy((ms: number) => ms >= 500 && ms <= 1000);
    expect(third.time - second.time).toSatisfy((ms: number) => ms >= 1000 && ms <= 2000);
    expect(await ends()).toEqual([{ code: 'TOOL_EXCEPTION', message: 'jammed' }]);
    expect((await trail()).filter((step) => step === 'decision allow')).toHaveLength(3);
  });

  it('is not tried again once the policy has changed its mind', async () => {
    const effects = ['allow', 'deny'];
    const { go, ends, system } = await start(unlockWith({ run: fail, idempotent: true }), {
      policy: () => ({ effect: effects.shift() }),
    });
    await go();
    await system.advance(10_000);
    expect([system.calls.length, await ends()]).toMatchObject([1, [{ code: 'OUTCOME_UNKNOWN' }]]);
  });

  it('is never tried again if not idempotent', async () => {
    const { go, ends, system } = await start(unlockWith({ run: fail }));
    await go();
    await system.advance(60_000);
    expect([system.calls.length, await ends()]).toEqual([1, [{ code: 'TOOL_EXCEPTION', message: 'jammed' }]]);
    expect(() => unlockWith({ retries: 1 })).toThrow('only an idempotent tool');
  });

  it('waits its turn beyond `concurrency`, meets the policy of that moment, and expires if it waits too long', async () => {
    const { runs, run } = held();
    let effect = 'allow';
    const tool = unlockWith({ run, concurrency: 2, validForMs: 5000 });
    const { go, ends, system } = await start(tool, { policy: () => ({ effect }) });
    for (const key of 'abcd') await go({ door: key }, key);
    expect(runs.map(({ input }) => input.door)).toEqual(['a', 'b']);
    runs[0]!.finish();
    await expect.poll(() => runs.map(({ input }) => input.door)).toEqual(['a', 'b', 'c']);
    await system.advance(5001);
    await go({ door: 'e' }, 'e');
    effect = 'deny';
    for (const { finish } of runs) finish();
    await system.idle();
    expect([runs.length, await ends('d'), await ends('e')]).toMatchObject([
      3,
      [{ code: 'EXPIRED' }],
      [{ code: 'DENIED' }],
    ]);
  });

  it('has an unknown outcome, not a failure, if its result cannot be stored', async () => {
    const { go, ends } = await start(unlockWith({ run: () => ({ close() {} }), idempotent: true }));
    await go();
    expect(await ends()).toEqual([{ code: 'OUTCOME_UNKNOWN', message: expect.stringContaining('output.close') }]);
  });

  it.each([
    [{ enabled: false }, {}],
    [{}, { disabledTools: ['unlock'] }],
  ])('is denied if the tool is switched off: %j %j', async (settings, options) => {
    const { go, ends, system } = await start(unlockWith(settings), options);
    await go();
    expect([await ends(), system.calls]).toEqual([[{ code: 'DENIED', message: 'the tool is switched off' }], []]);
  });

  it("is denied if it names another agent's tool", async () => {
    const other = defineAgent({ name: 'other', machine: callerOf(unlockWith()).machine });
    const { go, ends, system } = await start(callTool, { agents: [callerOf(callTool), other] });
    await go({ tool: 'unlock', input: { door: '7' } });
    expect([await ends(), system.calls]).toEqual([[{ code: 'DENIED', message: 'the agent has no such tool' }], []]);
  });
});

describe('a system with tools', () => {
  const agents = [callerOf(unlockWith())];

  it('does not start without a policy, and gives the fix', async () => {
    await expect(createTestSystem({ agents })).rejects.toThrow(/tools \(unlock\).*policy: '\.\/policy\.wasm'/);
  });

  it('does not start if a tool to switch off is misspelt', async () => {
    await expect(createTestSystem({ agents, policy: allow, disabledTools: ['unlok'] })).rejects.toThrow('"unlok"');
  });
});

import { PermanentError } from 'callboard';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { held, start, unlockWith } from './support.js';

const MINUTE_MS = 60_000;
const failing = () => Promise.reject(new Error('the line is down'));

describe('a call whose earlier attempt may have acted', () => {
  it.each([
    ['the retry is denied', 'deny', async () => {}, 'DENIED'],
    ['a person rejects the retry', 'require_approval', ({ decide }: any) => decide(false), 'REJECTED'],
    ['nobody approves the retry', 'require_approval', ({ system }: any) => system.advance(16 * MINUTE_MS), 'EXPIRED'],
  ])('ends with OUTCOME_UNKNOWN when %s', async (_, later, then, code) => {
    let effect = 'allow';
    const rig = await start(unlockWith({ idempotent: true, run: failing }), { policy: () => ({ effect }) });
    await rig.go();
    effect = later;
    await rig.system.advance(1000);
    await then(rig);
    expect(await rig.errors()).toMatchObject([{ code: 'OUTCOME_UNKNOWN', cause: { code } }]);
  });

  it('ends with OUTCOME_UNKNOWN when an outage outlasts its backoff', async () => {
    const { go, ends, system, trail } = await start(unlockWith({ idempotent: true, run: failing }));
    await go();
    await system.restart({ downtimeMs: 6 * MINUTE_MS });
    expect([await ends(), (await trail()).at(-1)]).toMatchObject([
      [{ code: 'OUTCOME_UNKNOWN' }],
      'result OUTCOME_UNKNOWN',
    ]);
  });
});

describe('retryForMs', () => {
  const patient = { idempotent: true, retryForMs: 60 * MINUTE_MS };

  it('runs a call that an outage of ten minutes interrupted again, under the same id', async () => {
    const { runs, run } = held();
    const { go, ends, system } = await start(unlockWith({ ...patient, run }));
    await go();
    await system.restart({ downtimeMs: 10 * MINUTE_MS });
    runs[1]!.finish('refunded');
    await system.advance(0);
    expect(await ends()).toEqual([{ output: 'refunded' }]);
    expect(system.calls).toMatchObject([{ attempt: 1 }, { attempt: 2, callId: system.calls[0]!.callId }]);
  });

  it('retries to the end of its time, through restarts, as one recent call, and holds up no `idle`', async () => {
    const counts = new Set<number>();
    const policy = ({ recentCounts }: any) => counts.add(recentCounts.unlock) && { effect: 'allow' };
    const { go, ends, system } = await start(unlockWith({ ...patient, run: failing }), { policy });
    const began = system.now();
    await go();
    await system.idle();
    expect(system.now()).toBe(began);
    await system.advance(20 * MINUTE_MS);
    await system.restart({ downtimeMs: 10 * MINUTE_MS });
    await system.advance(29 * MINUTE_MS);
    expect(await ends()).toEqual([]);
    await system.advance(2 * MINUTE_MS);
    expect(await ends()).toEqual([{ code: 'TOOL_EXCEPTION', message: 'the line is down' }]);
    expect([system.calls.at(-1)!.time - began, [...counts]]).toEqual([60 * MINUTE_MS, [0]]);
  });

  it('does not run a call again after its time, nor one that keeps crashing its node', async () => {
    const { go, ends, system } = await start(unlockWith({ ...patient, run: held().run }));
    await go();
    for (let crashes = 0; crashes < 6; crashes++) await system.restart();
    await go({ door: '8' }, 'late');
    await system.restart({ downtimeMs: 61 * MINUTE_MS });
    expect([system.calls.length, await ends(), await ends('late')]).toMatchObject([
      7,
      [{ code: 'OUTCOME_UNKNOWN' }],
      [{ code: 'OUTCOME_UNKNOWN' }],
    ]);
  });

  it('ends at once with a PermanentError, also of a subclass', async () => {
    class Declined extends PermanentError {}
    const { go, errors, system } = await start(
      unlockWith({ ...patient, run: () => Promise.reject(new Declined('no')) }),
    );
    await go();
    expect([system.calls.length, await errors()]).toMatchObject([1, [{ cause: { name: 'PermanentError' } }]]);
  });
});

describe('what a tool throws', () => {
  it.each([
    ['a plain object', { status: 401, token: 'HIDE', headers: { authorization: 'Bearer HIDE' } }, '"status":401'],
    ['raw headers', Object.assign(new Error('no'), { rawHeaders: ['Authorization', 'Bearer HIDE'] }), 'no'],
    ['a secret in a URL', new Error('GET /?door=HIDE%20me failed'), 'failed'],
    ['a getter that throws', Object.defineProperty(new Error(), 'message', { get: () => JSON.parse('') }), 'Error'],
  ])('is described, with no credential: %s', async (_, thrown, said) => {
    const { go, errors, system } = await start(unlockWith({ secret: ['door'], run: () => Promise.reject(thrown) }));
    await go({ door: 'HIDE me' });
    expect(await errors()).toMatchObject([{ code: 'TOOL_EXCEPTION', message: expect.stringContaining(said) }]);
    expect(JSON.stringify([await errors(), await system.audit.list()])).not.toContain('HIDE');
  });

  it('reaches the machine, the audit trail and the log, less secrets', async () => {
    const cause = Object.assign(new RangeError('4711 is too low'), { code: 7 });
    const request = { headers: { Authorization: 'Bearer abc' }, body: { pin: '12' }, socket: new (class Socket {})() };
    const error = Object.assign(new Error('refused', { cause }), {
      code: 'E_LOCK',
      status: 423,
      tried: [4711],
      request,
    });
    Object.assign(request, { loop: error });
    const logger = { debug() {}, info() {}, warn: vi.fn(), error() {} };
    const tool = unlockWith({
      input: z.object({ pin: z.string() }),
      secret: ['pin'],
      run: () => Promise.reject(error),
    });
    const { go, errors, system } = await start(tool, { logger });
    await go({ pin: '4711' });
    const expected = {
      name: 'Error',
      message: 'refused',
      code: 'E_LOCK',
      status: 423,
      tried: ['[redacted]'],
      request: { headers: { Authorization: '[redacted]' }, body: { pin: '[redacted]' } },
      cause: { name: 'RangeError', message: '[redacted] is too low', code: 7 },
    };
    expect((await errors())[0].cause).toEqual(expected);
    expect((await system.audit.list()).at(-1)!.cause).toEqual(expected);
    expect(logger.warn.mock.calls[0]![0].cause).toEqual(expected);
  });

  it.each([
    ['a text', 'no', { message: 'no' }],
    ['an object', { code: 5 }, { code: 5, message: '{"code":5}' }],
    [
      'a huge error',
      Object.assign(new Error('big'), { code: 'E', rows: [Array(1e5).fill('x')] }),
      { code: 'E', message: 'big' },
    ],
  ])('may be %s', async (_, thrown, cause) => {
    const { go, errors } = await start(unlockWith({ run: () => Promise.reject(thrown) }));
    await go();
    expect(await errors()).toMatchObject([{ code: 'TOOL_EXCEPTION', cause }]);
  });
});

it("gives the machine the JSON form of a result's objects that have one, and keeps a Date", async () => {
  class ObjectId {
    toJSON = () => 'abc123';
  }
  const at = new Date(5);
  const { go, ends } = await start(
    unlockWith({ run: () => ({ ids: [new ObjectId()], at, url: new URL('http://x/') }) }),
  );
  await go();
  expect(await ends()).toEqual([{ output: { ids: ['abc123'], at, url: 'http://x/' } }]);
});

import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { held, needsApproval, start, unlockWith } from './support.js';

const HOUR = 3_600_000;
const asking = (settings?: object, options?: object) =>
  start(unlockWith(settings), { policy: needsApproval, ...options });

describe('an approval', () => {
  it('is listed, announced and told to the machine, and outlasts a restart without a second request', async () => {
    const { go, system, context, decide, ends } = await asking();
    await go();
    await system.restart({ downtimeMs: 60_000 });
    const approvals = await system.approvals.list();
    expect(approvals).toEqual([
      {
        id: expect.any(String),
        agent: 'door',
        key: 'k',
        tool: 'unlock',
        input: { door: '7' },
        reason: 'out of hours',
        requestedAt: '2030-01-01T00:00:00.000Z',
        expiresAt: '2030-01-01T00:15:00.000Z',
      },
    ]);
    expect([(await context()).pending, system.calls]).toEqual([
      { ...approvals[0], invokeId: '0.(machine).calling' },
      [],
    ]);
    await decide(true);
    expect(await ends()).toEqual([{ output: 'opened' }]);
    const requests = system.announced.filter(({ type }) => type === 'callboard.approval.requested');
    expect(requests.map(({ data }) => data)).toEqual(approvals);
  });

  it('for door 7 opens neither door 8, nor door 7 twice', async () => {
    const { go, system } = await asking();
    await go({ door: '7' }, 'a');
    await go({ door: '8' }, 'b');
    const [seven] = await system.approvals.list();
    const approve = () => system.approvals.decide(seven!.id, { approve: true, by: 'ada' });
    const raced = await Promise.allSettled([approve(), approve()]);
    expect(raced.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
    await go({ door: '7' }, 'a');
    await expect(approve()).rejects.toMatchObject({ code: 'NOT_FOUND' });
    expect(system.calls).toMatchObject([{ input: { door: '7' }, callId: seven!.id }]);
    expect(await system.approvals.list()).toMatchObject([{ input: { door: '8' } }, { input: { door: '7' } }]);
  });

  it('shows the very input that the tool gets, defaults and all', async () => {
    const input = z.object({ door: z.string().trim(), nonce: z.number().default(() => Math.random()) });
    const { go, system, decide } = await asking({ input });
    await go({ door: ' 7 ', note: 'only a test' });
    const [{ input: shown }] = (await system.approvals.list()) as any[];
    await system.restart();
    await decide(true);
    expect(shown).toEqual({ door: '7', nonce: expect.any(Number) });
    expect(system.calls.map((call) => call.input)).toEqual([shown]);
  });

  it('can be rejected, with a reason, and needs a name', async () => {
    const { go, system, decide, ends } = await asking();
    await go();
    const [{ id }] = (await system.approvals.list()) as any[];
    await expect(system.approvals.decide(id, { approve: true, by: ' ' })).rejects.toMatchObject({
      code: 'INVALID_OPTION',
    });
    await decide(false, 'no work order');
    expect([await ends(), system.calls]).toEqual([
      [{ code: 'REJECTED', message: 'ada rejected the call: no work order' }],
      [],
    ]);
  });

  it('expires when the policy said, also while the system is down', async () => {
    const { go, system, ends, trail } = await asking({}, { policy: () => ({ ...needsApproval(), expiresInMs: HOUR }) });
    await go();
    await system.advance(HOUR - 1);
    const [{ id }] = (await system.approvals.list()) as any[];
    await system.restart({ downtimeMs: 1 });
    await expect(system.approvals.decide(id, { approve: true, by: 'ada' })).rejects.toMatchObject({
      code: 'NOT_FOUND',
    });
    expect(await ends()).toMatchObject([{ code: 'EXPIRED' }]);
    expect(await trail()).toEqual(['decision require_approval', 'approval expired']);
  });

  it('does not open the door after ten hours of downtime', async () => {
    // The system goes down while the policy is asked for the second time.
    let down = false;
    const policy = ({ approval }: any) => (approval && !down ? new Promise(() => {}) : needsApproval());
    const { go, system, decide, ends, trail } = await asking({ idempotent: true }, { policy });
    await go();
    await decide(true);
    down = true;
    await system.restart({ downtimeMs: 10 * HOUR });
    expect([await ends(), system.calls]).toMatchObject([[{ code: 'EXPIRED' }], []]);
    expect(await trail()).toEqual(['decision require_approval', 'approval approved', 'result EXPIRED']);
  });

  it('does not repeat an interrupted idempotent call after ten hours either', async () => {
    const { go, system, decide, ends } = await asking({ idempotent: true, run: held().run });
    await go();
    await decide(true);
    await system.restart({ downtimeMs: 10 * HOUR });
    expect([await ends(), system.calls.length]).toMatchObject([[{ code: 'OUTCOME_UNKNOWN' }], 1]);
  });

  it('holds a second incident back, which is handled next', async () => {
    const { go, system, decide } = await asking();
    await go({ door: '7' });
    await go({ door: '8' });
    await decide(true);
    await decide(true);
    expect(system.calls).toMatchObject([{ input: { door: '7' } }, { input: { door: '8' } }]);
    expect(await system.deadLetters.list()).toEqual([]);
  });

  it('lets a fire alarm through at once, which withdraws it', async () => {
    const { go, system, ends, trail } = await asking();
    await go({ door: '7' });
    await go({ door: '8' });
    const [{ id }] = (await system.approvals.list()) as any[];
    await system.send('door', 'k', { type: 'alarm' });
    expect([await ends(), await system.approvals.list()]).toEqual([['alarm'], []]);
    await expect(system.approvals.decide(id, { approve: true, by: 'ada' })).rejects.toMatchObject({
      code: 'NOT_FOUND',
    });
    await system.advance(HOUR);
    expect([await trail(), system.calls]).toEqual([['decision require_approval', 'result cancelled'], []]);
    expect(await system.deadLetters.list()).toMatchObject([{ code: 'OVERTAKEN', event: { data: { door: '8' } } }]);
  });
});

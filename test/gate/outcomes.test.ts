import { defineAgent, recordDecision } from 'callboard';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { upTo } from '../support/systems.js';
import { callerOf, needsApproval, start, unlockWith } from './support.js';

const NOON = '2030-01-01T00:00:00.000Z';

async function waiting(tool = unlockWith(), policy: unknown = needsApproval) {
  const rig = await start(tool, { policy });
  await rig.go();
  const { approvals } = rig.system;
  const { id } = (await approvals.list())[0]!;
  const again = () =>
    approvals.decide(id, { approve: true, by: 'ben' }).catch(({ code, message }) => `${code} ${message}`);
  return { ...rig, again, outcome: () => approvals.outcome(id) };
}

describe('what came of an approval', () => {
  it('is a rejection, with who and why', async () => {
    const { decide, again, outcome } = await waiting();
    await decide(false, 'no work order');
    expect(await outcome()).toEqual({ status: 'rejected', by: 'ada', at: NOON, reason: 'no work order' });
    expect(await again()).toMatch(new RegExp(`^NOT_FOUND .*"ada" rejected it at ${NOON} \\(no work order\\)`));
  });

  it('is its expiry', async () => {
    const { system, again, outcome } = await waiting();
    await system.advance(15 * 60_000);
    expect(await outcome()).toEqual({ status: 'expired', at: '2030-01-01T00:15:00.000Z' });
    expect(await again()).toContain('it expired at 2030-01-01T00:15:00.000Z');
  });

  it('is that the actor withdrew it', async () => {
    const { system, again, outcome } = await waiting();
    await system.send('door', 'k', { type: 'alarm' });
    expect(await outcome()).toMatchObject({ status: 'withdrawn', at: NOON });
    expect(await again()).toContain('it was withdrawn at');
  });

  const jammed = unlockWith({ run: () => Promise.reject(new Error('jammed')) });
  const relenting = ({ approval }: any) => (approval ? { effect: 'deny', reason: 'lockdown' } : needsApproval());
  it.each([
    ['deny', 'lockdown', unlockWith(), relenting],
    ['TOOL_EXCEPTION', 'jammed', jammed, needsApproval],
  ])("is %s, which is not under the approver's name", async (ending, reason, tool, policy) => {
    const { system, decide, outcome } = await waiting(tool, policy);
    await decide(true);
    const { then, ...decision } = (await outcome())!;
    expect(decision).toEqual({ status: 'approved', by: 'ada', at: NOON });
    expect(then).toEqual({ outcome: ending, reason: expect.stringContaining(reason), time: NOON });
    expect((await system.audit.list({ outcome: ending })).map((record) => 'approver' in record)).toEqual([false]);
  });

  it('is unknown for a call that needed none', async () => {
    const { system, go } = await start(unlockWith());
    await go();
    expect(await system.approvals.outcome(system.calls[0]!.callId)).toBeUndefined();
    expect(await system.approvals.outcome('nonsense')).toBeUndefined();
  });
});

it('shows an urgent approval among hundreds, and pages in each order', async () => {
  const policy = ({ input }: any) => ({ effect: 'require_approval', expiresInMs: 1000 * Number(input.door) });
  const { system, go } = await start(unlockWith(), { policy });
  const seconds = upTo(210).map((n) => 1000 + ((n * 37) % 211));
  for (const door of [...seconds, 5]) await go({ door: String(door) }, `k${door}`);
  expect(await system.approvals.count()).toBe(211);
  async function all(order: 'oldest' | 'newest' | 'expiry') {
    const doors: number[] = [];
    for (let after: string | undefined; ; ) {
      const page = await system.approvals.list({ order, limit: 50, after });
      if (page.length === 0) return doors;
      doors.push(...page.map(({ key }) => Number(key.slice(1))));
      after = page.at(-1)!.id;
    }
  }
  expect(await all('expiry')).toEqual([5, ...seconds.toSorted()]);
  expect(await all('newest')).toEqual((await all('oldest')).reverse());
});

describe('a search of the audit trail', () => {
  it('finds a call behind 41 notes', async () => {
    const machine = createMachine({ on: { note: { actions: recordDecision({ decision: 'noted' }) } } });
    const { system, go } = await start(undefined, {
      agents: [callerOf(unlockWith()), defineAgent({ name: 'log', machine })],
    });
    await go();
    for (const _ of upTo(41)) await system.send('log', 'k', { type: 'note' });
    for (const kind of ['decision,result', ['decision', 'result']] as const)
      expect(await system.audit.list({ key: 'k', kind, newest: true, limit: 40 })).toMatchObject([
        { kind: 'result' },
        { kind: 'decision' },
      ]);
    await expect(system.audit.list({ kind: 'notes' as never })).rejects.toThrow(
      '`kind` must be one or more of decision',
    );
  });

  it('finds what one person approved on one day, and text in whatever case and normal form', async () => {
    const { system } = await start(unlockWith(), { policy: needsApproval });
    const calls = [
      ['Zoë', 'TÜR 1'],
      ['Zoë', 'Tu\u0308r 2'],
      ['Ben', 'Straße'],
      ['Zoë', 'Tur 4'],
    ] as const;
    for (const [at, [by, door]] of calls.entries()) {
      await system.send('door', `k${at}`, { type: 'go', data: { door } }, { caller: 'Zoë' });
      await system.approvals.decide((await system.approvals.list())[0]!.id, { approve: true, by });
      await system.advance(at === 1 ? 0 : 86_400_000);
    }
    const keys = async (filter: object) =>
      (await system.audit.list({ outcome: 'approved', ...filter })).map(({ key }) => key);
    expect(await keys({ person: 'ZOE\u0308', since: '2030-01-02T00:00:00Z', until: '2030-01-03T00:00:00Z' })).toEqual([
      'k1',
    ]);
    for (const about of ['tür', 'TU\u0308R']) expect(await keys({ about })).toEqual(['k0', 'k1']);
    expect([await keys({ about: 'STRASSE' }), await keys({ about: 'K3' }), await keys({ person: 'Zo' })]).toEqual([
      ['k2'],
      ['k3'],
      [],
    ]);
  });
});

import type { ApprovalDecision, PolicyInput } from 'callboard';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { cli, fromRoot } from '../cli/child.js';
import { handlerOf, serve, tokenOf } from '../http/support.js';
import { startSystem } from '../support/systems.js';
import { allow, needsApproval, start, unlockWith } from './support.js';

const MINUTE = 60_000;
const needsCaller = () =>
  ({ effect: 'require_approval', approver: 'caller', reason: 'rule 7', publicReason: 'It costs $5.' }) as const;

const CONFIRM = { approve: true, by: 'kim', approver: 'caller' } as const;
const APPROVE = { approve: true, by: 'ada' } as const;

/** Makes one call for the caller `kim`. */
async function calling(options: object, tool = unlockWith(), data: object = { door: '7' }) {
  const started = await start(tool, options);
  const { system } = started;
  await system.send('door', 'k', { type: 'go', data }, { caller: 'kim' });
  const id = (await system.audit.list())[0]!.callId!;
  return {
    ...started,
    id,
    decide: (decision: ApprovalDecision) => system.approvals.decide(id, decision),
    waitsFor: async () => (await system.approvals.list()).map(({ approver = 'operator' }) => approver).join(),
    roles: async () =>
      (await system.audit.list()).map(({ outcome, approver, approverRole }) =>
        [outcome, approver, approverRole].filter(Boolean).join(' '),
      ),
  };
}

describe("a caller's confirmation", () => {
  it.each([
    ['the policy', { policy: needsCaller }],
    ['a guard', { guards: [needsCaller] }],
  ])('that %s asks for outlasts a restart, and is audited with its role', async (_, options) => {
    const { system, id, decide, ends, roles } = await calling(options);
    await system.restart();
    expect(await system.approvals.list()).toMatchObject([
      { caller: 'kim', approver: 'caller', reason: 'rule 7', publicReason: 'It costs $5.' },
    ]);
    expect(await system.approvals.outcome(id)).toEqual({ status: 'waiting', approver: 'caller' });
    await decide(CONFIRM);
    expect(await ends()).toEqual([{ output: 'opened' }]);
    expect(await roles()).toEqual([
      'require_approval caller',
      'approved kim caller',
      'allow kim caller',
      'started kim caller',
      'succeeded kim caller',
    ]);
    expect(await system.approvals.outcome(id)).toMatchObject({ status: 'approved', by: 'kim', approver: 'caller' });
  });

  it('cannot be given by an operator, who can reject the call', async () => {
    const { decide, waitsFor, errors, roles } = await calling({ policy: needsCaller });
    await expect(decide(APPROVE)).rejects.toMatchObject({
      code: 'CONFLICT',
      message: expect.stringContaining('waits for its caller, "kim"'),
    });
    expect(await waitsFor()).toBe('caller');
    await decide({ approve: false, by: 'ada', reason: 'looks like fraud' });
    const [error] = await errors();
    expect([error.code, 'publicReason' in error]).toEqual(['REJECTED', false]);
    expect(await roles()).toEqual(['require_approval caller', 'rejected ada']);
  });

  it('needs only the name of the caller, where the program vouches for it', async () => {
    const { decide, roles } = await calling({ policy: needsCaller });
    await decide({ approve: true, by: 'kim' });
    expect(await roles()).toContain('succeeded kim caller');
  });

  it('is a denial for a call that has no caller, before any operator is asked', async () => {
    const { go, errors, trail } = await start(unlockWith(), { policy: needsApproval, guards: [needsCaller] });
    await go();
    expect(await errors()).toMatchObject([
      { code: 'DENIED', message: 'the call needs the confirmation of its caller, and has no caller (rule 7)' },
    ]);
    expect(await trail()).toEqual(['decision deny']);
  });

  it('does not satisfy a policy that allows whatever has an approval', async () => {
    const policy = ({ approval }: PolicyInput) => (approval ? allow() : needsApproval());
    const { system, decide, waitsFor } = await calling({ policy, guards: [needsCaller] });
    await decide(CONFIRM);
    expect([await waitsFor(), system.calls]).toEqual(['operator', []]);
  });

  it.each([
    ['operator', { approver: 'operator' }],
    ['operator', { approver: 'the night shift' }],
    ['', { approver: 'Caller' }],
  ])('is not what the call waits for (%j) after the decision %j', async (whom, more) => {
    const { system, waitsFor } = await calling({ policy: () => ({ ...needsApproval(), ...more }) });
    expect([await waitsFor(), system.calls]).toEqual([whom, []]);
  });
});

describe('a decision as a caller', () => {
  const refusal = (promise: Promise<unknown>) => promise.catch(({ code, message }) => ({ code, message }));
  const unknown = (id: string) => ({
    code: 'NOT_FOUND',
    message: `no call "${id}" waits for approval. It may have been decided, have expired, or been cancelled.`,
  });

  it.each([true, false])(
    "is refused as for an unknown id, unless it is that caller's (approve: %s)",
    async (approve) => {
      const operators = await calling({ policy: needsApproval });
      expect(await refusal(operators.decide({ ...CONFIRM, approve }))).toEqual(unknown(operators.id));
      const kims = await calling({ policy: needsCaller });
      expect(await refusal(kims.decide({ ...CONFIRM, approve, by: 'lee' }))).toEqual(unknown(kims.id));
      expect([await operators.waitsFor(), await kims.waitsFor()]).toEqual(['operator', 'caller']);
      expect(await refusal(kims.system.approvals.decide('none', CONFIRM))).toEqual(unknown('none'));
    },
  );

  it('does not learn which operator decided before it, or why', async () => {
    const { id, decide } = await calling({ policy: needsCaller });
    await decide({ approve: false, by: 'ada', reason: 'looks like fraud' });
    expect(await refusal(decide(CONFIRM))).toEqual(unknown(id));
  });

  it('takes no other role', async () => {
    const { decide } = await calling({ policy: needsApproval });
    await expect(decide({ ...CONFIRM, approver: 'Caller' as never })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });
});

describe('a call that needs both its caller and an operator', () => {
  it.each([
    ['a guard', { policy: needsApproval, guards: [needsCaller] }],
    ['the policy', { policy: needsCaller, guards: [needsApproval] }],
    ['the last guard', { guards: [needsApproval, needsCaller] }],
  ])('waits once for each, the caller first, if %s asks the caller', async (_, options) => {
    const { system, decide, waitsFor, ends, roles } = await calling(options);
    expect(await waitsFor()).toBe('caller');
    await decide(CONFIRM);
    await system.restart();
    await expect(decide(CONFIRM)).rejects.toMatchObject({ code: 'NOT_FOUND' });
    expect([await waitsFor(), system.calls]).toEqual(['operator', []]);
    await decide(APPROVE);
    expect(await ends()).toEqual([{ output: 'opened' }]);
    expect(await roles()).toEqual([
      'require_approval caller',
      'approved kim caller',
      'require_approval',
      'approved ada',
      'allow ada',
      'started ada',
      'succeeded ada',
    ]);
  });

  it("waits for the caller after an operator's approval, and shows the policy each apart", async () => {
    const seen: unknown[] = [];
    const policy = ({ approval, confirmation }: PolicyInput) => {
      seen.push([approval?.by, confirmation?.by]);
      return approval ? needsCaller() : needsApproval();
    };
    const { decide, waitsFor, roles } = await calling({ policy, guards: [needsApproval] });
    await decide(APPROVE);
    expect(await waitsFor()).toBe('caller');
    await decide(CONFIRM);
    expect(seen).toEqual([
      [undefined, undefined],
      ['ada', undefined],
      ['ada', 'kim'],
    ]);
    expect((await roles()).slice(3)).toEqual(['approved kim caller', 'allow ada', 'started ada', 'succeeded ada']);
  });

  it('gives the second request its own time, and then expires', async () => {
    const { system, decide, waitsFor, ends } = await calling({ policy: needsApproval, guards: [needsCaller] });
    await system.advance(10 * MINUTE);
    await decide(CONFIRM);
    await system.advance(10 * MINUTE);
    expect(await waitsFor()).toBe('operator');
    await system.advance(5 * MINUTE);
    expect(await ends()).toMatchObject([{ code: 'EXPIRED' }]);
  });
});

describe('a public reason', () => {
  const secretive = unlockWith({ input: z.object({ pin: z.string() }), secret: ['pin'] });

  it("is a denial's own, and never its reason", async () => {
    const told = await calling({ guards: [() => ({ effect: 'deny', reason: 'rule 7', publicReason: 'Not today.' })] });
    expect(await told.errors()).toMatchObject([{ code: 'DENIED', message: 'rule 7', publicReason: 'Not today.' }]);
    const untold = await calling({ policy: () => ({ effect: 'deny', reason: 'rule 7' }) });
    expect((await untold.errors())[0]).not.toHaveProperty('publicReason');
  });

  it.each(['deny', 'require_approval'])('of %s has no secrets, and is shortened', async (effect) => {
    const policy = () => ({ effect, publicReason: `4711 is wrong${'.'.repeat(5000)}` });
    const { system, errors } = await calling({ policy }, secretive, { pin: '4711' });
    const [{ publicReason }] = [...(await errors()), ...(await system.approvals.list())];
    expect(publicReason).toMatch(/^\[redacted\] is wrong\.{986}…$/);
  });

  it('must be a string', async () => {
    const { errors } = await calling({ policy: () => ({ effect: 'allow', publicReason: 7 }) });
    expect(await errors()).toMatchObject([
      { code: 'DENIED', message: expect.stringContaining('publicReason must be') },
    ]);
  });

  it.each([
    [undefined, 'the person declined'],
    ['too dear', 'the person declined: too dear'],
  ])('says that the caller declined, with the reason %j', async (reason, publicReason) => {
    const { decide, errors, roles } = await calling({ policy: needsCaller });
    await decide({ ...CONFIRM, approve: false, reason });
    expect(await errors()).toMatchObject([{ code: 'REJECTED', publicReason }]);
    expect(await roles()).toContain('rejected kim caller');
  });

  it('is left out if an earlier attempt may have acted', async () => {
    const flaky = unlockWith({ idempotent: true, run: () => Promise.reject(new Error('no answer')) });
    const policy = ({ timeMs }: PolicyInput) =>
      timeMs === Date.UTC(2030, 0) ? allow() : { effect: 'deny', publicReason: 'Nothing was done.' };
    const { system, errors } = await calling({ policy }, flaky);
    await system.advance(MINUTE);
    const [error] = await errors();
    expect([error.code, 'publicReason' in error]).toEqual(['OUTCOME_UNKNOWN', false]);
  });
});

describe('a confirmation, through a service', () => {
  it('is marked on the command line, refused to an operator, and audited with its role', { tags: 'slow' }, async () => {
    const agents = fromRoot('test/console/fixtures/agents.js');
    const system = await startSystem({ agents, workers: 1, policy: needsCaller });
    const url = await serve(handlerOf(system));
    const as = (name: string, ...args: string[]) =>
      cli([...args, '--url', url], { env: { CALLBOARD_TOKEN: tokenOf(name) } });
    await system.send('door', 'k', { type: 'request' }, { caller: 'ana' });
    await system.idle();
    const { id } = (await system.approvals.list())[0]!;
    const post = async (body: object) => {
      const headers = { authorization: `Bearer ${tokenOf('approve')}`, 'content-type': 'application/json' };
      return (await fetch(`${url}/api/approvals/${id}`, { method: 'POST', headers, body: JSON.stringify(body) }))
        .status;
    };

    expect((await as('approve', 'approvals')).stdout).toContain('Waits for its caller, "ana", to confirm it.');
    expect([await post({ approve: true }), await post({ approve: false, approver: 'caller' })]).toEqual([409, 404]);
    await as('ana', 'approvals', 'approve', id);
    await system.idle();
    expect((await as('ana', 'approvals', 'outcome', id)).stdout).toContain('approved by ana, as its caller.');
    expect((await as('ana', 'audit')).stdout).toMatch(
      /needs approval by its caller: rule 7.*\n.*approved by ana, as its caller/,
    );
  });
});

import { defineAgent, recordDecision } from 'callboard';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { needsApproval, start, unlockWith } from './support.js';

describe('the audit trail', () => {
  it('has each step with its cause, actor, revision, reason and approver, and publishes each', async () => {
    const { system, decide } = await start(unlockWith(), { policy: needsApproval });
    await system.send('door', 'k', { type: 'go', id: 'e1', source: '/reader', data: { door: '7' } });
    await decide(true, 'expected');
    const records = await system.audit.list();
    const event = { id: 'e1', source: '/reader', type: 'go' };
    const common = {
      agent: 'door',
      key: 'k',
      tool: 'unlock',
      callId: system.calls[0]!.callId,
      input: { door: '7' },
      event,
    };
    const policyRevision = expect.stringMatching(/^function-/);
    expect(records).toMatchObject([
      { ...common, kind: 'decision', outcome: 'require_approval', reason: 'out of hours', policyRevision },
      { ...common, kind: 'approval', outcome: 'approved', approver: 'ada', reason: 'expected' },
      { ...common, kind: 'decision', outcome: 'allow', approver: 'ada', policyRevision },
      { ...common, kind: 'execution', outcome: 'started', attempt: 1 },
      { ...common, kind: 'result', outcome: 'succeeded' },
    ]);
    const published = system.announced.filter(({ type }) => type.startsWith('callboard.audit.'));
    expect(published).toMatchObject(records.map((data) => ({ type: `callboard.audit.${data.kind}`, data })));
  });

  it('is searched by actor, text, call and time, and paged in both directions', async () => {
    const { system, go } = await start(unlockWith(), { policy: () => ({ effect: 'deny' }) });
    for (const key of 'abcd') {
      await go({ door: `door "${key}"` }, key);
      await system.advance(1000);
    }
    const keys = async (options: object) => (await system.audit.list(options)).map(({ key }) => key).join('');
    const [, { id, callId }] = (await system.audit.list()) as any[];
    const searches = [
      { key: 'c' },
      { about: 'door "d' },
      { callId },
      { since: '2030-01-01T00:00:01Z', until: '2030-01-01T00:00:03Z' },
      { after: id, limit: 1 },
      { newest: true, limit: 3 },
      { newest: true, after: id },
      { tool: 'lock' },
    ];
    expect(await Promise.all(searches.map(keys))).toEqual(['c', 'd', 'b', 'bc', 'c', 'dcb', 'a', '']);
  });

  const cards = z.object({ door: z.string(), cards: z.array(z.object({ pin: z.string() })) });
  const redacted = { door: '7', cards: [{ pin: '[redacted]' }] };

  it.each([
    ['by path', cards, ['cards.pin'], redacted],
    ['all of it', cards, true, '[redacted]'],
    [
      'where a transform moves it',
      cards.transform(({ cards }) => ({ code: cards[0]!.pin })),
      ['cards.pin'],
      { code: '[redacted]' },
    ],
  ])('keeps a secret out of records, approvals, events, errors and logs: %s', async (_, input, secret, shown) => {
    const logs: unknown[] = [];
    const log = (...line: unknown[]) => logs.push(line);
    const run = (given: unknown) => Promise.reject(new Error(`refused ${JSON.stringify(given)}`));
    const { system, go, decide, context } = await start(unlockWith({ input, secret, run }), {
      policy: ({ input }: any) => ({ effect: 'require_approval', reason: `check ${JSON.stringify(input)}` }),
      logger: { debug: log, info: log, warn: log, error: log },
    });
    await go({ door: '7', cards: [{ pin: 'se"same' }] });
    const approvals = await system.approvals.list();
    await decide(true);
    const records = await system.audit.list();
    expect(records.map((record) => record.input)).toEqual(Array(5).fill(shown));
    expect(JSON.stringify(logs)).toContain('refused');
    expect(JSON.stringify([records, approvals, system.announced, await context(), logs])).not.toContain('same');
    expect(JSON.stringify(system.calls)).toContain('same');
  });

  it('refuses a secret that the input does not have', () => {
    const input = z.object({ cards: z.array(z.object({ pan: z.string() })).optional(), more: z.unknown() });
    for (const path of ['cards.*.pan', 'cards.nope', 'more.*'])
      expect(() => unlockWith({ input, secret: [path] })).toThrow(path);
    expect(unlockWith({ input, secret: ['cards.pan', 'cards.0.pan', 'more.pin'] }).tool.secret).toHaveLength(3);
    expect(() => unlockWith({ secret: ['pin'] })).toThrow('`secret` names "pin"');
  });

  it('drops what is older than the retention', async () => {
    const day = 86_400_000;
    const { system, go } = await start(unlockWith(), { policy: () => ({ effect: 'deny' }), auditRetentionMs: 3 * day });
    for (const door of ['1', '2', '3']) {
      await system.advance(2 * day);
      await go({ door });
    }
    await system.restart();
    expect(await system.audit.list()).toMatchObject([{ input: { door: '2' } }, { input: { door: '3' } }]);
  });

  it("has a machine's own decision, unless its turn fails", async () => {
    const note = recordDecision(({ event }: any) => ({ decision: 'lockdown', reason: 'forced', data: event.data }));
    const check = ({ event }: any) => event.data.zone.length;
    const agent = defineAgent({ name: 'door', machine: createMachine({ on: { go: { actions: [note, check] } } }) });
    const { system, go } = await start(unlockWith(), { agents: [agent] });
    await go({ zone: 'east' });
    await go({});
    expect(await system.audit.list()).toMatchObject([
      { kind: 'note', outcome: 'lockdown', reason: 'forced', input: { zone: 'east' }, key: 'k', event: { type: 'go' } },
    ]);
    expect(await system.deadLetters.list()).toHaveLength(1);
  });
});

import { execFile, execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { checkAuditTrail, checkOrdersDone } from '../../bench/calls/check-orders.js';
import { STEPS, type Step } from '../../bench/calls/order.js';
import { policy } from '../../bench/calls/policy.js';
import { Tally } from '../../bench/calls/tally.js';
import { formatReport } from '../../bench/output/format.js';
import { opaOrSkip } from '../support/opa.js';

const opa = await opaOrSkip();
const benchFile = (path: string) => fileURLToPath(new URL(`../../bench/${path}`, import.meta.url));

function reportText(rates: Record<string, number[]>, skipped: object[] = []): string {
  const contenders = Object.entries(rates).map(([name, perSecond]) => ({
    name,
    unit: 'orders',
    inFlight: 1,
    perSecond,
    quietMs: [],
    loaded: [],
  }));
  const report: any = { hardware: {}, calls: { quick: false, skipped, contenders } };
  return formatReport(report, 'markdown').replace(/ +/g, ' ');
}

describe("the benchmark's calls suite", () => {
  it('measures orders in all three ways, and sets their rate against plain events', async () => {
    const flags = ['--quick', '--only', 'orders-embedded,events-embedded', '--json'];
    const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', benchFile('main.ts'), ...flags]);
    const { calls, targets } = JSON.parse(stdout);
    expect(calls.contenders[1].quietMs[0]).toBeGreaterThan(0);
    expect(targets.map(({ what, value }: any) => [what, value > 0])).toEqual([
      ['rate of orders-embedded to events-embedded', true],
      ['time under load of orders-embedded to a send', true],
    ]);
  }, 120_000);

  it('fails unless each step ran once, in sequence', () => {
    const checkAfter = (steps: readonly Step[]) => () => {
      const tally = new Tally();
      const { number } = tally.open();
      for (const step of steps) tally.ran(step, number);
      tally.check();
    };
    expect(checkAfter(STEPS)).not.toThrow();
    expect(checkAfter(STEPS.slice(0, 2))).toThrow('ran 2 of its 3 steps');
    expect(checkAfter([...STEPS, 'parcel.ship'])).toThrow('ran parcel.ship after 3 steps');
    expect(checkAfter(STEPS.toReversed())).toThrow('ran parcel.ship after 0 steps');
  });

  it('fails if an order is not done, or lacks audit records', async () => {
    const pages = [[{ key: 'a', status: 'done' }], [{ key: 'b', status: 'active' }], []];
    const system: any = { actors: async () => pages.shift(), audit: { list: async () => [] } };
    await expect(checkOrdersDone(system, 2)).rejects.toThrow('1 of 2 orders are done');
    await expect(checkAuditTrail(system, 7)).rejects.toThrow('order 7 has the audit trail []');
  });

  it.skipIf(!opa).each([
    ['allow', 'card.charge', { cents: 50_000 }, [{ tool: 'stock.reserve' }]],
    ['require_approval', 'card.charge', { cents: 50_001 }, []],
    ['deny', 'card.charge', { cents: 1 }, [{ tool: 'card.charge' }]],
    ['deny', 'stock.reserve', { quantity: 101 }, []],
    ['deny', 'door.unlock', {}, []],
  ])('has two policies that both say %s to %s with %j', (effect, tool, input, recentCalls) => {
    const call: any = { agent: 'order', tool, input, recentCalls };
    const args = ['eval', '-I', '-f', 'raw', '-d', benchFile('calls/policy.rego'), 'data.callboard.decision'];
    const decision = JSON.parse(execFileSync(opa!, args, { input: JSON.stringify(call), encoding: 'utf8' }));
    expect(decision.effect).toBe(effect);
    expect(policy(call)).toEqual(decision);
  });

  it('takes each ratio within a round, and shows their spread', () => {
    const text = reportText({ 'orders-embedded': [100, 400, 900], bullmq: [100, 100, 300] });
    expect(text).toContain('| rate of orders-embedded to bullmq | 3.00× | 1.00× to 4.00× | at least 2× | met |');
  });

  it('shows a small ratio with the decimals that its target needs', () => {
    const text = reportText({ 'orders-embedded': [769], 'events-embedded': [10_000] });
    expect(text).toContain('| 0.076× | 0.076× to 0.076× | at least 0.075× | met |');
  });

  it('says that a peer was skipped, and why', () => {
    const text = reportText({}, [{ name: 'bullmq', reason: 'no Redis' }]);
    expect(text).toContain('bullmq was skipped, with its targets: no Redis');
  });
});

import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { loggerOf } from '../../../src/base/log.js';
import type { Policy } from '../../../src/gate/policy/policy.js';
import type { Facts } from '../../../src/gate/policy/policy-input.js';
import { opaOrSkip, startOpaServer } from '../../support/opa.js';
import { buildWith, call, folderWith, historyOf, load, POLICIES, unlock } from './support.js';

const opa = await opaOrSkip();

/** Each is true for two calls of "pay", and false for none. */
const LOOPS_AND_COUNTS = {
  count: 'count(input.recentCalls) >= 2',
  some: 'some past in input.recentCalls; past.tool == "pay"',
  wildcard: 'input.recentCalls[_].tool == "pay"',
  every: 'not none_paid',
  sum: 'sum([past.input.amount | some past in input.recentCalls]) >= 10',
  walk: 'walk(input, [_, 5])',
  'computed key': 'count(input[input.input.field]) >= 2',
  'any key': 'input[_][_].tool == "pay"',
  marshal: 'contains(json.marshal(input), "amount")',
  sprintf: 'contains(sprintf("%v", [input]), "amount")',
  function: 'long(input)',
  union: 'count(object.union(input, {"a": 1})[input.input.field]) >= 2',
  remove: 'count(object.remove(input, ["key"])[input.input.field]) >= 2',
  filter: 'count(json.filter(input, [input.input.field])[input.input.field]) >= 2',
  compare: 'input != object.union(input, {input.input.field: []})',
  with: 'two_calls with input.key as "other"',
};
/** These too, but OPA's rule index may judge them without a trace. */
const INDEXED = {
  index: 'input.recentCalls[0].tool == "pay"',
  defined: 'input.recentCalls[1]',
  pattern: 'input.recentCalls = [_, _]',
  alias: 'calls := input.recentCalls; calls[0].tool == "pay"',
  get: 'count(object.get(input, "recentCalls", [])) >= 2',
};

const rulesFor = (limits: Record<string, string>) => `package callboard
# A comment may name recentCalls.
default decision := {"effect": "allow"}
decision := {"effect": "deny", "reason": "the limit"} if limited
none_paid if { every past in input.recentCalls { past.tool != "pay" } }
two_calls if count(input.recentCalls) == 2
long(all) if count(all[input.input.field]) >= 2
${Object.entries(limits)
  .map(([tool, test]) => `limited if { input.tool == "${tool}"; ${test} }`)
  .join('\n')}
`;

const callOf = (tool: string) => call(tool, { field: 'recentCalls' });

/** The effect for a history that is not at hand, or "read" if the policy asked for it. */
async function withoutHistory(policy: Policy, facts: Facts): Promise<string> {
  const history = historyOf(2, { atHand: false });
  const { effect } = await policy.decide(facts, history);
  if (history.reads === 0) return effect;
  expect(effect).toBe('deny');
  return 'read';
}

async function expectLimits(policy: Policy, limits: object): Promise<void> {
  for (const tool of Object.keys(limits)) {
    const outcomes = [
      (await policy.decide(callOf(tool), historyOf(2))).reason,
      (await policy.decide(callOf(tool), historyOf(0))).effect,
      await withoutHistory(policy, callOf(tool)),
    ];
    expect([tool, ...outcomes]).toEqual([tool, 'the limit', 'allow', 'read']);
  }
}

async function expectBuilding(policy: Policy): Promise<void> {
  expect(await withoutHistory(policy, unlock(5))).toBe('read');
  expect(await withoutHistory(policy, call('get_status', { door_id: 'a' }))).toBe('allow');
}

describe.skipIf(!opa)('compiled Rego', () => {
  it('reads the recent calls by whatever route a rule takes to them, and for no other rule', async () => {
    const limits = { ...LOOPS_AND_COUNTS, ...INDEXED };
    const policy = await load(await buildWith(opa!, rulesFor(limits)));
    await expectLimits(policy, limits);
    expect(await withoutHistory(policy, callOf('release'))).toBe('allow');
    const long = historyOf(10_000);
    expect([(await policy.decide(callOf('release'), long)).effect, long.reads]).toEqual(['allow', 0]);
  });

  it('judges each evaluation by itself, also for a tool whose rules have read them before', async () => {
    const limits = {
      pay: 'not input.input.urgent; count(input.recentCalls) >= 2',
      keys: '"recentCalls" in object.keys(input)',
      other: 'object.get(input, "key", "") == "lobby"',
    };
    const policy = await load(await buildWith(opa!, rulesFor(limits)));
    for (let round = 0; round < 300; round++) {
      expect(await withoutHistory(policy, call('pay', {}))).toBe('read');
      expect(await withoutHistory(policy, call('pay', { urgent: true }))).toBe('allow');
    }
    expect([await withoutHistory(policy, callOf('keys')), await withoutHistory(policy, callOf('other'))]).toEqual([
      'deny',
      'deny',
    ]);
  });

  it('does not take a conflict for a read', async () => {
    const policy = await load(await buildWith(opa!, 'package callboard\ndecision := x if some x in [1, 2]'));
    expect(await withoutHistory(policy, callOf('pay'))).toBe('deny');
  });

  it("reads them for the building's unlocks only", async () =>
    expectBuilding(await load(join(POLICIES, 'policy.wasm'))));
});

describe.skipIf(!opa)('an OPA server', () => {
  async function serve(...args: string[]) {
    const server = await startOpaServer(opa!, args);
    onTestFinished(server.stop);
    const errors: unknown[] = [];
    const logger = loggerOf((level, fields) => level === 'error' && errors.push(fields));
    onTestFinished(() => expect(errors).toEqual([]));
    return load(server.url, { logger });
  }

  it('reads the recent calls by whatever route a rule takes to them, and for no other rule', async () => {
    const policy = await serve('--bundle', folderWith({ 'rules.rego': rulesFor(LOOPS_AND_COUNTS) }));
    await expectLimits(policy, LOOPS_AND_COUNTS);
    expect(await withoutHistory(policy, callOf('release'))).toBe('allow');
  });

  it.each(Object.entries(INDEXED))('reads them for a rule that its index could pass over: %s', async (tool, test) => {
    await expectLimits(await serve(folderWith({ 'rules.rego': rulesFor({ [tool]: test }) })), { [tool]: test });
  });

  it('reads them if it may not list its modules', async () => {
    const authz = 'package system.authz\ndefault allow := false\nallow if input.path[1] == "data"';
    const folder = folderWith({ 'rules.rego': rulesFor(LOOPS_AND_COUNTS), 'authz.rego': authz });
    const policy = await serve('--authorization=basic', folder);
    expect(await withoutHistory(policy, callOf('release'))).toBe('read');
    expect((await policy.decide(callOf('release'), historyOf(2))).effect).toBe('allow');
  });

  it("reads them for the building's unlocks only", async () =>
    expectBuilding(await serve('--ignore', '*.wasm', '--ignore', '*_test.rego', POLICIES)));
});

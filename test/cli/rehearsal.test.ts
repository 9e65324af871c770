import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startNatsServer } from '../support/nats-server.js';
import { cli, fromRoot, scratchFolder } from './child.js';
import { line } from './lines.js';
import { ORDERS } from './orders.js';

const cwd = scratchFolder();
const keyless = (type: string) => line(type, '', 0, { subject: undefined, data: { amount: 1 } });
const ORDER = [
  line('placed', 'o1', 0, { data: { items: ['tea'] } }),
  line('tip', 'o1', 1, { data: { amount: 2 } }),
  line('pay', 'o1', 2, { data: { id: 'r1' } }),
];

describe('replay', () => {
  const replay = (lines: string[], agents = ORDERS) =>
    cli(['replay', agents, '-', '--json', '--strict'], { cwd, input: lines.join('') });

  it('starts an actor by its `startOn`, keeps it when it is done, and says that its callback was not run', async () => {
    const { code, json, stderr } = await replay(ORDER);
    expect(json()).toMatchObject({ unrouted: {}, actors: [{ status: 'done', context: { tips: 2, receipt: 'r1' } }] });
    expect([code, stderr]).toEqual([0, expect.stringContaining('nothing comes from order.courier.track')]);
  });

  it('reports events that come too early, too late or with no key', async () => {
    const tip = (at: number) => line('tip', 'o1', at, { data: { amount: 1 } });
    const { stderr } = await replay([tip(0), ...ORDER, tip(3), keyless('tip')]);
    expect(stderr).toMatch(/:1: .*NOT_STARTED.*:5: .*ACTOR_FINISHED.*:6: .*INVALID_KEY/s);
  });

  it("makes up no key for an agent that takes it from the event's NATS subject", async () => {
    const { json, stderr } = await replay([keyless('reading')], fromRoot('test/cli/fixtures/agents.js'));
    expect(json()).toMatchObject({ actors: [], deadLettered: 1 });
    expect(stderr).toMatch(/:1: agent "meter" .*Give --subject/);
  });

  it('counts a failed actor as a problem, although it has no dead letter', { tags: 'slow' }, async () => {
    const { code, json, stderr } = await replay([line('go', 'absent', 0, { data: {} })]);
    expect(json()).toMatchObject({ deadLettered: 0, failed: [{ key: 'absent', failure: { code: 'TURN_FAILED' } }] });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/flaky "absent" has failed.*1 problem in all/s)]);
  });
});

describe('bench', () => {
  const FEW = ['--events', '40', '--rate', '10', '--seconds', '1', '--workers', '1', '--json'];
  const bench = (...args: string[]) => cli(['bench', ORDERS, ...FEW, ...args], { cwd });

  it.each([
    ['embedded', undefined],
    ['jetstream', []],
    ['core', ['--no-durable']],
  ])('starts the actors of a plain agent with generated input, on %s', { tags: 'slow' }, async (store, more) => {
    const nats = more && (await startNatsServer({ jetstream: true }));
    onTestFinished(() => nats?.stop());
    const run = await bench('--agent', 'order', '--actors', '3', ...(nats ? ['--nats', nats.url, ...more] : []));
    expect(run.json()).toMatchObject({ store, stats: { deadLettered: 0, pending: 0, ignored: 0, processed: 57 } });
    expect(run.stderr).toContain('nothing comes from order.courier.track');
  });

  it('reports actors that fail', { tags: 'slow' }, async () => {
    const { json, stderr } = await bench('--agent', 'flaky', '--actors', '2');
    expect(json().failures).toEqual([{ agent: 'flaky', count: 2, reason: expect.stringContaining('mended') }]);
    expect(stderr).toContain('Actors failed');
  });

  it('passes over recorded events with no key, and says when a loop meets finished actors', {
    tags: 'slow',
  }, async () => {
    writeFileSync(join(cwd, 'orders.jsonl'), [...ORDER, keyless('tip')].join(''));
    const { json, stderr } = await bench('orders.jsonl');
    expect(json()).toMatchObject({
      source: { keyless: 1, unrouted: 0 },
      stats: { processed: 3 },
      deadLetters: [{ code: 'ACTOR_FINISHED' }],
    });
    expect(stderr).toMatch(/orders\.jsonl:4: .*Actors finished/s);
  });
});

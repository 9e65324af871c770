import { describe, expect, it } from 'vitest';
import { Asks } from '../../src/system/node/asks.js';

/** Asks on a clock whose timers the test fires. `ask` gives what has come of that ask so far. */
function setUp() {
  const timers = new Set<{ delayMs: number; callback(): void }>();
  const after = (delayMs: number, callback: () => void) => {
    const timer = { delayMs, callback };
    timers.add(timer);
    return () => void timers.delete(timer);
  };
  const asks = new Asks('here', { now: () => 0, after, soon: setImmediate, random: Math.random });
  function ask(timeoutMs: number) {
    const seen: any = {};
    asks
      .ask({ agent: 'a', key: 'k', timeoutMs }, async (asking) => void Object.assign(seen, { asking }))
      .then(
        (reply) => Object.assign(seen, { outcome: reply }),
        (error) => Object.assign(seen, { outcome: error.code }),
      );
    return seen;
  }
  const answer = ({ asking }: any, output: string) =>
    asks.answer('here', JSON.stringify({ call: asking.replyTo.call, output }));
  return { timers, ask, answer };
}

const settled = () => new Promise(setImmediate);

describe('asks that are open at the same time', () => {
  it('each time out by their own timeoutMs, also when one beside them is answered', async () => {
    const { timers, ask, answer } = setUp();
    const all = [100, 100, 500, 100].map(ask);
    answer(all[0], 'first');
    for (const { delayMs, callback } of [...timers]) if (delayMs === 100) callback();
    await settled();
    expect(all.map(({ outcome }) => outcome)).toEqual(['first', 'TIMEOUT', undefined, 'TIMEOUT']);
    expect(all.map(({ asking }) => asking.aborted)).toEqual([false, true, false, true]);
  });

  it('leave no timer once all are answered', () => {
    const { timers, ask, answer } = setUp();
    const all = [100, 100, 500].map(ask);
    expect(timers.size).toBeGreaterThan(0);
    for (const one of all) answer(one, 'done');
    expect(timers.size).toBe(0);
  });

  it("do not take over an earlier ask's timer while the wall clock stands still", async () => {
    const { timers, ask } = setUp();
    const earlier = ask(100);
    await settled();
    const later = ask(100);
    [...timers][0]!.callback();
    await settled();
    expect([earlier.outcome, later.outcome]).toEqual(['TIMEOUT', undefined]);
  });
});

// @module-tag slow
import { fileURLToPath } from 'node:url';
import type { System } from 'callboard';
import { expect, it } from 'vitest';
import { eventually, startSystem, upTo } from '../support/systems.js';

const agents = fileURLToPath(new URL('./fixtures/slow.js', import.meta.url));

async function shout(system: System<any>, count: number, padding = '', onSent = () => {}): Promise<void> {
  for (let sent = 0; sent < count; sent += 500) {
    await Promise.all(upTo(500).map((n) => system.send('meter', 'm', { type: 'shout', data: [sent + n, padding] })));
    onSent();
  }
}

it('keeps a bounded number of calls open for a slow handler, and has called it with all, in order, when idle', async () => {
  const system = await startSystem({ agents });
  const seen: number[] = [];
  let [open, most] = [0, 0];
  system.subscribe('meter.shouted', async ({ data }: any) => {
    seen.push(data[0]);
    most = Math.max(most, ++open);
    await new Promise((resolve) => setTimeout(resolve, 100));
    open--;
  });
  await shout(system, 50_000);
  await system.idle();
  expect(seen).toEqual(upTo(50_000));
  expect(most).toBe(1000);
});

it('holds producers back for a handler that is behind but moving', async () => {
  const system = await startSystem({ agents });
  const calls: (() => void)[] = [];
  const ending = setInterval(() => calls.splice(0, 20).forEach((end) => void end()), 10);
  let [called, sent, mostAhead] = [0, 0, 0];
  system.subscribe('meter.shouted', () => {
    called++;
    return new Promise<void>((resolve) => calls.push(resolve));
  });
  await shout(system, 10_000, 'x'.repeat(10_000), () => {
    sent += 500;
    mostAhead = Math.max(mostAhead, sent - called);
  });
  await system.stop();
  clearInterval(ending);
  expect(called).toBe(10_000);
  // Open calls, the subscriber's backlog and the outbox's window each hold a part. Unchecked, it would be over 9,000.
  expect(mostAhead).toBeLessThan(5000);
});

it.each(['send', 'ask'] as const)(
  'does not deadlock a handler that awaits %s while it is far behind',
  async (method) => {
    const system = await startSystem({ agents });
    const seen: number[] = [];
    let ended = 0;
    let release = (): void => {};
    const released = new Promise<void>((resolve) => (release = resolve));
    system.subscribe('meter.shouted', async ({ data }: any) => {
      seen.push(data[0]);
      await released;
      // The same actor, so that its reply is behind all that it has emitted.
      await system[method]('meter', 'm', { type: 'ping' });
      ended++;
    });
    // More than a backlog keeps in memory.
    await shout(system, 6000, 'x'.repeat(10_000));
    release();
    await shout(system, 3000, 'x'.repeat(10_000));
    await eventually(() => expect(ended).toBe(9000));
    expect(seen).toEqual([...upTo(6000), ...upTo(3000)]);
    expect(system.logs.filter(({ level }) => level === 'error')).toEqual([]);
  },
);

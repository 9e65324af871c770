import type { CloudEvent, System } from 'callboard';
import { expect, it } from 'vitest';
import { eventually, upTo } from '../support/systems.js';

export const KEYS = upTo(8).map((n) => `key-${n}`);

/** Has the actor of the agent `list` emit `n`. */
export const shout = (system: System<any>, key: string, n: unknown, type = 'news.item') =>
  system.send('list', key, { type: 'shout', data: { type, data: n } });

export const shoutAll = (system: System<any>, numbers: number[]) =>
  Promise.all(numbers.flatMap((n) => KEYS.map((key) => shout(system, key, n))));

/** The data of the events, by the actor that emitted them. */
export const byActor = (events: Pick<CloudEvent, 'subject' | 'data'>[]) =>
  KEYS.map((key) => events.filter(({ subject }) => subject === key).map(({ data }) => data));

export function listen(system: System<any>, subject = 'news.>', durable = 'news') {
  const events: CloudEvent[] = [];
  const off = system.subscribe(subject, (event) => void events.push(event), { durable });
  const until = (count: number) => eventually(() => expect(events).toHaveLength(count));
  return { events, off, until, data: () => events.map(({ data }) => data) };
}

export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

const viewOf = async (system: System<any>) => (await system.subscriptions.list())[0]!;

/** What holds on every kind of system. `start` gives one that runs `fixtures/agents.js`. */
export function behavesDurably(start: () => Promise<System<any>>, wait = async (_: System<any>) => {}): void {
  it('misses nothing of the sends right after the first subscribe, and keeps the order of each actor', async () => {
    const system = await start();
    const { events } = listen(system);
    const passed = { to: 'far', event: { type: 'shout', data: { type: 'news.told' } } };
    await Promise.all([system.send('list', 'a', { type: 'pass', data: passed }), shoutAll(system, upTo(20))]);
    await shout(system, 'a', 0, 'other.item');
    await system.idle();
    expect(byActor(events)).toEqual(KEYS.map(() => upTo(20)));
    expect(events).toHaveLength(8 * 20 + 1);
    expect(await system.subscriptions.list()).toEqual([
      { name: 'news', subject: 'news.>', backlog: 0, bytes: 0, missed: 0, subscriber: expect.any(String) },
    ]);
  });

  it("keeps a publisher's events in its order, whether or not agents take them", async () => {
    const system = await start();
    const { data } = listen(system, '*.published');
    const subjectOf = (n: number) => (n % 3 ? 'lists.published' : 'news.published');
    await Promise.all(
      upTo(60).map((n) => system.publish(subjectOf(n), { type: 'add', subject: KEYS[n % 8]!, data: n })),
    );
    await system.idle();
    expect(data()).toEqual(upTo(60));
    expect((await system.inspect('list', KEYS[1]!))!.context.seen).toEqual([1, 17, 25, 41, 49]);
  });

  it('keeps events while nobody is subscribed, for each name, until the subscription is removed', async () => {
    const system = await start();
    listen(system).off();
    const acts = listen(system, 'callboard.audit.operation', 'operations');
    await shout(system, 'a', 1);
    await system.publish('news.own', { type: 'own', data: 2 });
    await system.idle();
    expect(await viewOf(system)).toEqual({
      name: 'news',
      subject: 'news.>',
      backlog: 2,
      bytes: expect.any(Number),
      missed: 0,
    });
    const again = listen(system);
    await again.until(2);
    await system.idle();
    again.off();
    await shout(system, 'a', 3);
    await system.idle();
    await system.subscriptions.remove('news', { caller: 'ana' });
    await acts.until(1);
    const input = { name: 'news', subject: 'news.>', backlog: 1 };
    expect(acts.data()).toMatchObject([{ outcome: 'removeSubscription', caller: 'ana', input }]);
    expect(await system.audit.list()).toEqual(acts.data());
    await expect(system.subscriptions.remove('news')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await shout(system, 'a', 4);
    await system.idle();
    const afresh = listen(system);
    await shout(system, 'a', 5);
    await afresh.until(1);
    expect(afresh.data()).toEqual([5]);
  });

  it('tries a handler that throws again, shows why, and skips nothing', async () => {
    const system = await start();
    const seen: unknown[] = [];
    let broken = true;
    const handler = async (event: CloudEvent) => {
      const { data } = event;
      event.data = 'changed by the handler';
      if (data === 2 && broken) throw new Error('the database is down');
      seen.push(data);
    };
    system.subscribe('news.>', handler, { durable: 'news' });
    for (const n of upTo(3)) await shout(system, 'a', n);
    await system.idle();
    await eventually(async () => {
      await wait(system);
      const { backlog, failure } = await viewOf(system);
      expect([backlog, failure]).toMatchObject([2, { reason: 'the database is down', event: { type: 'news.item' } }]);
      expect(failure!.attempts).toBeGreaterThan(1);
    });
    broken = false;
    await eventually(async () => {
      await wait(system);
      expect(await viewOf(system)).toMatchObject({ backlog: 0 });
      expect(await viewOf(system)).not.toHaveProperty('failure');
    });
    expect(seen).toEqual([1, 2, 3]);
  });

  it('makes one call at a time, even across unsubscribing, and holds up no actor', async () => {
    const system = await start();
    const { open, opened } = gate();
    const first: unknown[] = [];
    const off = system.subscribe('news.>', ({ data }) => first.push(data) && opened, { durable: 'news' });
    await Promise.all(upTo(5).map((n) => shout(system, 'a', n)));
    await eventually(() => expect(first).toEqual([1]));
    off();
    const second = listen(system);
    expect(await system.ask('list', 'a', { type: 'read' })).toEqual([]);
    await system.idle();
    expect(second.events).toEqual([]);
    open();
    await second.until(4);
    expect([first, second.data()]).toEqual([[1], [2, 3, 4, 5]]);
  });

  it('follows a new subject from then on, and still hands out what waited', async () => {
    const system = await start();
    listen(system).off();
    await shout(system, 'a', 1);
    await system.idle();
    const { data, until } = listen(system, 'sport.>');
    await Promise.all([shout(system, 'a', 2), shout(system, 'a', 3, 'sport.item')]);
    await until(2);
    expect(data()).toEqual([1, 3]);
    expect(await viewOf(system)).toMatchObject({ subject: 'sport.>' });
  });

  it('counts what does not fit in the backlog, and goes on once there is room', async () => {
    const system = await start();
    system.subscribe('news.>', () => {}, { durable: 'news', maxBytes: 3000 })();
    for (const n of upTo(5)) await shout(system, 'a', `${n}`.repeat(1000));
    await system.idle();
    expect(await viewOf(system)).toMatchObject({ backlog: 2, missed: 3 });
    const { data, until } = listen(system);
    await shout(system, 'a', '6');
    await until(3);
    expect(data().map((text) => String(text)[0])).toEqual(['1', '2', '6']);
    expect(await viewOf(system)).toMatchObject({ missed: 3 });
  });

  it('refuses a bad name, bad options and a name that is in use here', async () => {
    const system = await start();
    const subscribe = (options: object) => () => system.subscribe('news.>', () => {}, options);
    for (const durable of ['', 'two words', '~discarded', 'a/b', 'x'.repeat(129), true, null])
      expect(subscribe({ durable })).toThrow('`durable` must be a name of up to 128 letters');
    expect(subscribe({ durabel: 'news' })).toThrow('unknown setting "durabel"');
    expect(subscribe({ maxBytes: 1 })).toThrow('`durable` is required');
    expect(() => listen(system, 'news..')).toThrow(expect.objectContaining({ code: 'INVALID_SUBJECT' }));
    expect(await system.subscriptions.list()).toEqual([]);
    listen(system);
    expect(() => listen(system)).toThrow(expect.objectContaining({ code: 'CONFLICT' }));
  });
}

/** The events that `fixtures/projection.js` has printed. */
export const printed = (lines: string[]) =>
  lines
    .map((line) => line.split(' '))
    .flatMap(([word, subject, n]) => (word === 'got' ? { subject: subject!, data: Number(n) } : []));

/** Each actor's numbers reach `least` with no gap. After a repeat, all that followed it the first time comes again. */
export function expectNoGap(events: Pick<CloudEvent, 'subject' | 'data'>[], least: number): void {
  for (const numbers of byActor(events) as number[][]) {
    expect(numbers.filter((n, index) => n > (numbers[index - 1] ?? 0) + 1)).toEqual([]);
    expect(numbers.at(-1)).toBe(Math.max(least, ...numbers));
  }
}

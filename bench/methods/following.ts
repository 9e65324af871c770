import assert from 'node:assert/strict';
import { inLanes } from '../processes/send-all.js';
import type { Orders } from './orders.js';
import { type Figures, medianMs, medianRate, timed } from './timing.js';

const NOTE = { type: 'note' };
const EVENTS_PER_ACTOR = 5;
const WARM_UP_ROUNDS = 4;

export async function* following(orders: Orders): Figures {
  yield* oneReader(orders);
  yield* manyWatchers(orders);
  yield* history(orders);
  yield* subscription(orders);
}

async function* oneReader(orders: Orders): Figures {
  const { system } = orders;
  const onAnOrder = (name: string, sample: (number: number, key: string, signal: AbortSignal) => Promise<number>) =>
    medianMs(name, () => {
      const [number, ended] = [orders.pick(), new AbortController()];
      return sample(number, orders.keyOf(number), ended.signal).finally(() => ended.abort());
    });
  /** The read comes after the reader's question, so the clock starts with the reader in place. */
  async function fromSend<Result>(number: number, answer: Promise<Result>, check: (result: Result) => void) {
    await orders.checkStored([number]);
    return timed(async () => (await Promise.all([answer, orders.note(number)]))[0], check);
  }

  yield onAnOrder('`apply`', (number, key) => {
    orders.notes[number]!++;
    return timed(
      () => system.apply('order', key, NOTE),
      (applied) => orders.checkNotes(number, applied),
    );
  });
  yield onAnOrder('`waitFor`: from the send', (number, key) => {
    const before = orders.notes[number]!;
    const answer = system.waitFor('order', key, ({ context }) => context.notes !== before);
    return fromSend(number, answer, (view) => orders.checkNotes(number, view));
  });
  yield onAnOrder('`turns`: from the send', (number, key, signal) =>
    fromSend(number, system.turns('order', key, { signal }).next(), ({ value }) =>
      assert.deepEqual([value.event.type, value.outcome], ['note', 'taken']),
    ),
  );
  yield onAnOrder('`watch`: the first snapshot', (number, key, signal) =>
    timed(
      () => system.watch('order', key, { signal }).next(),
      ({ value }) => orders.checkNotes(number, value),
    ),
  );
  yield onAnOrder('`watch`: from the send', async (number, key, signal) => {
    const snapshots = system.watch('order', key, { signal });
    await snapshots.next();
    return fromSend(number, snapshots.next(), ({ value }) => orders.checkNotes(number, value));
  });
}

/** A watcher for each number, which reads as fast as it can. */
function startWatchers(orders: Orders, numbers: number[]) {
  const ended: AbortController[] = [];
  const seen = numbers.map(() => -1);
  const behind = new Set<number>();
  let caughtUp = (): void => {};
  const reading = Promise.all(
    numbers.map(async (number, watcher) => {
      ended[watcher] = new AbortController();
      const { signal } = ended[watcher];
      for await (const { context } of orders.system.watch('order', orders.keyOf(number), { signal })) {
        assert((context.notes as number) >= seen[watcher]!, 'a watcher went back in time');
        seen[watcher] = context.notes as number;
        if (seen[watcher] === orders.notes[number] && behind.delete(watcher) && behind.size === 0) caughtUp();
      }
    }),
  );
  return {
    /** Resolves when each watcher has seen all that was sent to its order. */
    current(): Promise<unknown> {
      for (const [watcher, number] of numbers.entries())
        if (seen[watcher] !== orders.notes[number]) behind.add(watcher);
      if (behind.size === 0) return Promise.resolve();
      return Promise.race([reading, new Promise<void>((resolve) => (caughtUp = resolve))]);
    },
    async end(): Promise<void> {
      for (const each of ended) each.abort();
      await reading;
      await orders.system.idle();
    },
  };
}

async function* manyWatchers(orders: Orders): Figures {
  const numbers = orders.spread(orders.sizes.watchers);
  const events = numbers.length * EVENTS_PER_ACTOR;
  const sendAll = () => inLanes(0, events, (nth) => orders.note(numbers[nth % numbers.length]!));
  const round = (current = async (): Promise<unknown> => undefined) =>
    timed(
      () => sendAll().then(current).then(orders.system.idle),
      () => orders.checkStored(numbers.slice(0, orders.sizes.page)),
    );

  // The smaller system has had far fewer events so far, and its code would be colder.
  for (let nth = 0; nth < WARM_UP_ROUNDS; nth++) await round();
  yield medianRate('no watchers', events, round);
  for (const [name, watched] of Object.entries({
    'all on one': numbers.map(() => numbers[0]!),
    'one on each': numbers,
  })) {
    const watchers = startWatchers(orders, watched);
    await watchers.current();
    let nth = 0;
    const send = () => Promise.all([orders.note(watched[nth++ % watched.length]!), watchers.current()]);
    yield medianMs(`\`watch\`: from the send, many watchers, ${name}`, () => timed(send, () => {}));
    yield medianRate(`many watchers, ${name}`, events, () => round(watchers.current));
    await watchers.end();
  }
}

async function* history({ system, sizes: { watchers: actors, page } }: Orders): Figures {
  const events = actors * EVENTS_PER_ACTOR;
  let notes = 0;
  function round(): Promise<number> {
    notes += EVENTS_PER_ACTOR;
    return timed(
      () => inLanes(0, events, (nth) => system.send('logged', `${nth % actors}`, NOTE)).then(system.idle),
      async () => assert.equal((await system.history('logged', '0')).length, notes),
    );
  }
  await round();
  yield medianRate('`history: true`', events, round);

  await inLanes(0, 2 * page, () => system.send('logged', 'long', NOTE));
  yield medianMs('`history`: a page', () =>
    timed(
      () => system.history('logged', 'long', { limit: page }),
      (entries) => assert.deepEqual([entries.length, entries[0]!.number], [page, 2 * page]),
    ),
  );
}

async function* subscription(orders: Orders): Figures {
  const { system } = orders;
  const numbers = orders.spread(orders.sizes.watchers);
  const awaited = new Set<unknown>();
  let [sent, hadAll] = [0, (): void => {}];
  const unsubscribe = system.subscribe(
    'order.announced',
    ({ data }) => void (awaited.delete(data) && awaited.size === 0 && hadAll()),
    { durable: 'bench' },
  );
  /** Until the handler has had that many more events. */
  function announce(events: number): Promise<number> {
    const [from, to] = [sent, sent + events];
    sent = to;
    for (let nth = from; nth < to; nth++) awaited.add(nth);
    const send = (data: number) =>
      system.send('order', orders.keyOf(numbers[data % numbers.length]!), { type: 'announce', data });
    const handled = new Promise<void>((resolve) => (hadAll = resolve));
    return timed(() => Promise.all([events === 1 ? send(from) : inLanes(from, to, send), handled]), system.idle);
  }
  yield medianMs('a durable subscription: from the send', () => announce(1));
  const events = numbers.length * EVENTS_PER_ACTOR;
  yield medianRate('each emits to a durable subscription', events, () => announce(events));
  unsubscribe();
}

import { describe, expect, it } from 'vitest';
import {
  assign,
  createMachine,
  emit,
  fromCallback,
  fromEventObservable,
  fromObservable,
  fromPromise,
  fromTransition,
  sendTo,
  spawnChild,
  stopChild,
} from 'xstate';
import { z } from 'zod';
import { everyCrashPoint } from '../../src/testing/index.js';
import { DAY, fail, log, plainAgent, start } from './support.js';

/** A callback that the test drives. `runs` has each of its starts. */
function device() {
  const runs: { input: any; sendBack(event: any): void; received: unknown[]; live: boolean }[] = [];
  const logic = fromCallback(({ input, sendBack, receive }) => {
    const run = { input, sendBack, received: [] as unknown[], live: true };
    runs.push(run);
    receive((event) => run.received.push(event));
    return () => {
      run.live = false;
    };
  });
  const agent = plainAgent(
    {
      context: { log: [] },
      initial: 'on',
      states: {
        on: {
          entry: sendTo('device', { type: 'hello' }),
          invoke: {
            id: 'device',
            src: 'device',
            input: ({ self }: any) => ({ parent: self }),
            onError: { target: 'off', actions: log(({ event }) => event.error.code) },
          },
          on: {
            reading: { actions: log(({ event }) => event.n) },
            bad: { actions: fail },
            set: { actions: sendTo('device', ({ event }: any) => event) },
            off: 'off',
          },
        },
        off: { on: { reading: { actions: log(() => 'late') } } },
      },
    },
    { actors: { device: logic } },
  );
  return { runs, agent };
}

describe('a callback', () => {
  it('sends and receives in order, outlasts any timeout, and is stopped with its state', async () => {
    const { runs, agent } = device();
    const { system, send, logged } = await start(agent);
    await system.send('a', 'k', { type: 'set', to: 21 });
    await system.advance(40 * DAY);
    for (const n of [1, 2]) runs[0]!.sendBack({ type: 'reading', n });
    runs[0]!.input.parent.send({ type: 'reading', n: 3 });
    await system.idle();
    runs[0]!.sendBack({ type: 'off' });
    runs[0]!.sendBack({ type: 'reading', n: 4 });
    await send('other');
    expect(await logged()).toEqual([1, 2, 3]);
    expect(runs).toMatchObject([{ live: false, received: [{ type: 'hello' }, { type: 'set', to: 21 }] }]);
    expect((await system.audit.list()).map(({ tool, outcome }) => `${tool} ${outcome}`)).toEqual(
      ['allow', 'started', 'cancelled'].map((outcome) => `a.device ${outcome}`),
    );
  });

  it.each([true, false])('gets all that was sent to it before it was stopped (running before: %s)', async (running) => {
    const { runs, agent } = device();
    const { system, send } = await start(agent);
    if (running) await system.start('a', 'k');
    await Promise.all([send('set', 1), send('set', 2), send('off')]);
    expect(runs).toMatchObject([{ live: false, received: [{ type: 'hello' }, { data: 1 }, { data: 2 }] }]);
    expect((await system.audit.list()).map(({ outcome }) => outcome)).toEqual(['allow', 'started', 'cancelled']);
    await system.restart();
    expect(runs).toHaveLength(1);
  });

  it.each([0, DAY])(
    'gets the last event of an actor that finishes, wherever the process dies (retainMs: %i)',
    async (retainMs) => {
      let seen: string[] = [];
      const logger = fromCallback(({ receive }) => receive(({ type }) => seen.push(type)));
      const states = {
        open: { on: { close: { target: 'closed', actions: sendTo('logger', { type: 'bye' }) } } },
        closed: { type: 'final' },
      };
      const agent = plainAgent({ invoke: { id: 'logger', src: logger }, initial: 'open', states }, {}, { retainMs });
      await everyCrashPoint({ agents: [agent], policy: () => ({ effect: 'allow' }) }, async (system: any) => {
        seen = [];
        await system.send('a', 'k', { type: 'close' });
        await system.idle();
        expect(new Set(seen)).toEqual(new Set(['bye']));
      });
    },
  );

  it('finds the systemIds that exist at the time', async () => {
    const looks: (() => unknown)[] = [];
    const watcher = fromCallback(({ system }) => void looks.push(() => system.get('cache')?.id));
    const on = {
      add: {
        actions: spawnChild(
          fromTransition(() => 0, 0),
          { id: 'c1', systemId: 'cache' },
        ),
      },
      drop: { actions: stopChild('c1') },
    };
    const { send } = await start(plainAgent({ invoke: { src: watcher }, on }));
    const found = [];
    for (const type of ['other', 'add', 'drop']) found.push(await send(type).then(() => looks[0]!()));
    expect(found).toEqual([undefined, 'c1', undefined]);
  });

  it('starts again after each crash, however long ago, and is not given again what it has received', async () => {
    const { runs, agent } = device();
    const { system, logged } = await start(agent);
    await system.start('a', 'k');
    for (let n = 0; n < 12; n++) await system.restart({ downtimeMs: DAY });
    runs[0]!.sendBack({ type: 'reading', n: 'from the dead' });
    runs[12]!.sendBack({ type: 'reading', n: 1 });
    expect(await logged()).toEqual([1]);
    expect([runs.filter(({ live }) => live).length, runs.flatMap(({ received }) => received)]).toEqual([
      1,
      [{ type: 'hello' }],
    ]);
  });

  it('waits for approval, and then receives what was sent to it meanwhile', async () => {
    const { runs, agent } = device();
    const { system } = await start(agent, { policy: () => ({ effect: 'require_approval' }) });
    await system.send('a', 'k', { type: 'set', to: 21 });
    expect(runs).toEqual([]);
    await system.approvals.decide((await system.approvals.list())[0]!.id, { approve: true, by: 'ana' });
    expect(runs).toMatchObject([{ received: [{ type: 'hello' }, { type: 'set', to: 21 }] }]);
  });

  it.each([
    [{ policy: () => ({ effect: 'deny' }) }, ['DENIED']],
    [{ shadow: true }, []],
  ])('does not run under %o', async (options, expected) => {
    const { runs, agent } = device();
    const { system, logged } = await start(agent, options);
    await system.start('a', 'k');
    await system.idle();
    expect([runs, await logged()]).toEqual([[], expected]);
  });

  it('makes a dead letter of an event whose turn throws, and goes on', async () => {
    const { runs, agent } = device();
    const { system, logged, codes } = await start(agent);
    await system.start('a', 'k');
    for (const event of [{ type: 'bad' }, { type: 'reading', n: 1 }]) runs[0]!.sendBack(event);
    await system.idle();
    expect([await logged(), await codes()]).toEqual([[1], ['TURN_FAILED']]);
  });

  it('fails, and is stopped, if it sends what cannot be stored', async () => {
    const { runs, agent } = device();
    const { system, logged } = await start(agent);
    await system.start('a', 'k');
    for (const n of [1, () => {}, 3]) runs[0]!.sendBack({ type: 'reading', n });
    await system.idle();
    expect([await logged(), runs[0]!.live]).toEqual([[1, 'UNSTORABLE_VALUE'], false]);
  });
});

describe('an observable', () => {
  const of = (...values: unknown[]): any => ({
    subscribe(observer: any) {
      for (const value of values) observer.next(value);
      observer.complete();
      return { unsubscribe() {} };
    },
  });

  it('gives each value to onSnapshot or each event to its parent, and then is done', async () => {
    const done = { actions: log(() => 'done') };
    const states = {
      values: {
        invoke: {
          src: fromObservable(() => of(1, 2)),
          onSnapshot: { actions: log(({ event }) => event.snapshot.context) },
          onDone: { ...done, target: 'events' },
        },
      },
      events: {
        invoke: { src: fromEventObservable(() => of({ type: 'seen' })), onDone: done },
        on: { seen: { actions: log(() => 'seen') } },
      },
    };
    const { system, logged } = await start(plainAgent({ context: { log: [] }, initial: 'values', states }));
    await system.start('a', 'k');
    expect(await logged()).toEqual([undefined, 1, 2, 'done', 'seen', 'done']);
  });
});

describe('a promise', () => {
  const outcome = { onDone: { actions: log(({ event }) => event.output) } };

  it('reaches its parent and a systemId, emits, and sees its parent as it was when it started', async () => {
    const decide = fromPromise(async ({ self, system, emit }: any) => {
      const { value, context } = self._parent.getSnapshot();
      self._parent.send({ type: 'decided', on: [self.id, self._parent.id, value, context.size] });
      system.get('tally').send({ type: 'count' });
      emit({ type: 'decision.made' });
      return 'over';
    });
    const tally = { id: 'tally', systemId: 'tally', src: fromTransition((count: number) => count + 1, 0) };
    const states = { deciding: { invoke: { id: 'decide', src: decide, ...outcome } } };
    const on = { decided: { actions: log(({ event }) => event.on) } };
    const { system, view } = await start(
      plainAgent({ context: { log: [], size: 3 }, invoke: tally, on, initial: 'deciding', states }),
    );
    await system.start('a', 'k');
    expect(await view()).toMatchObject({
      context: { log: [['decide', 'k', 'deciding', 3], 'over'] },
      children: { tally: { context: 1 }, decide: { status: 'done', output: 'over' } },
    });
    expect(system.emitted).toMatchObject([{ type: 'decision.made' }]);
  });

  class NotFound extends Error {
    status = 404;
    socket = new (class Socket {})();
    describe() {
      return `${this.status} ${this.message}`;
    }
  }
  class Timeout extends Error {}

  it.each([
    [new NotFound('no such parcel'), '404 no such parcel'],
    [new Timeout('slow'), 'slow'],
    [{ type: 'ServiceNotAvailable' }, { type: 'ServiceNotAvailable' }],
    ['text', 'text'],
  ])('of a plain agent rejects with what it threw: %o', async (thrown, expected) => {
    const onError = [
      {
        guard: ({ event }: any) => event.error instanceof NotFound,
        actions: log(({ event }) => event.error.describe()),
      },
      { actions: log(({ event }) => event.error.message ?? event.error) },
    ];
    const invoke = { src: fromPromise(() => Promise.reject(thrown)), onError };
    const { system, logged } = await start(plainAgent({ context: { log: [] }, invoke }));
    await system.start('a', 'k');
    expect([await logged(), Object.hasOwn(Error, Symbol.hasInstance)]).toEqual([[expected], false]);
  });

  class Busy extends Error {
    #waitMs = 5;
    get waitMs() {
      return this.#waitMs;
    }
  }
  const Namesake = class NotFound extends Error {};

  it.each<[string, () => unknown, (error: any) => unknown]>([
    ['getters, before and after its class is tested', () => new Busy(), (e) => [e.waitMs, e instanceof Busy, e.waitMs]],
    ["zod's", () => z.string().safeParse(1).error, (e) => [e instanceof z.ZodError, e.issues.length]],
    ['a class of the same name', () => new NotFound(), (e) => [e instanceof Namesake, e instanceof NotFound]],
    ['its cause', () => new Error('outer', { cause: new Timeout('slow') }), (e) => e.cause instanceof Timeout],
    ['a list of errors', () => new AggregateError([new Busy()]), (e) => e.errors[0] instanceof Busy],
    ['an abort', () => new DOMException('left', 'AbortError'), (e) => [e instanceof DOMException, e.name, e.message]],
    ['a response', () => new Response('', { status: 404 }), (e) => [e.status, e.ok]],
  ])('of a plain agent rejects with an error that a guard reads as it would in XState: %s', async (_, make, read) => {
    const onError = {
      actions: assign({ log: ({ event }: any) => [read(event.error)], kept: ({ event }: any) => event.error }),
    };
    const { system, logged } = await start(
      plainAgent({ invoke: { src: fromPromise(() => Promise.reject(make())), onError } }),
    );
    await system.start('a', 'k');
    expect(await logged()).toEqual([read(make())]);
  });

  it("of a child is a tool under the child's name, and the child's emits are published", async () => {
    const onDone = { actions: [assign({}), emit({ type: 'line.reserved' })] };
    const line = createMachine({ invoke: { src: 'reserve', onDone } } as any, {
      actors: { reserve: fromPromise(async () => 1) },
    });
    const { system } = await start(plainAgent({ invoke: { src: 'line' } }, { actors: { line } }));
    await system.start('a', 'k');
    expect([system.calls, system.emitted]).toMatchObject([[{ tool: 'a.line.reserve' }], [{ type: 'line.reserved' }]]);
  });
});

it('callbacks of one actor get its events in the order in which it sent them', async () => {
  const heard: string[] = [];
  const device = fromCallback(({ receive }) => receive(({ type }) => void heard.push(type)));
  const to = (id: string, type: string) => sendTo(id, { type });
  const on = {
    open: { actions: [to('lock', 'release'), to('motor', 'open')] },
    close: { actions: [to('motor', 'close'), to('lock', 'engage')] },
  };
  const { system } = await start(plainAgent({ invoke: ['lock', 'motor'].map((id) => ({ id, src: device })), on }));
  await system.start('a', 'k');
  await system.advance(0);
  await Promise.all(['open', 'close', 'open'].map((type) => system.send('a', 'k', { type })));
  await system.advance(0);
  expect(heard).toEqual(['release', 'open', 'close', 'engage', 'release', 'open']);
});

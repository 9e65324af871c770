import { expect, it } from 'vitest';
import { upTo } from '../support/systems.js';
import { brief, next } from './support.js';

/** What must hold on every kind of system that runs the shop. */
export function followingTests(start: () => Promise<any>): void {
  it('answers apply with the state after that very turn', async () => {
    const system = await start();
    const apply = (type: string, options?: object) => system.apply('order', 'a', { type }, options);
    const answers = await Promise.all(upTo(20).map(() => apply('note')));
    expect(answers.map(({ context }) => context.notes)).toEqual(upTo(20));
    const reminded = {
      handled: true,
      status: 'active',
      value: { open: 'reminded' },
      context: { notes: 20 },
      tags: ['unpaid'],
    };
    expect(await apply('remind', { id: 'r' })).toEqual(reminded);
    expect(await apply('remind', { id: 'r' })).toEqual(reminded);
    expect(await apply('remind')).toEqual({ ...reminded, handled: false });
    expect(await apply('total')).toEqual(reminded);
    await expect(apply('crash')).rejects.toMatchObject({ code: 'TURN_FAILED' });
    expect(await Promise.all([apply('pay'), apply('ship')])).toMatchObject([
      { value: 'charging' },
      { handled: true, status: 'done', value: 'closed', output: 20 },
    ]);
    await expect(apply('note')).rejects.toMatchObject({ code: 'ACTOR_FINISHED' });
    expect((await system.history('order', 'a', { limit: 1 })).map(brief)).toEqual(['note refused closed closed']);
    await expect(system.history('ticket', 'a')).rejects.toThrow('Set `history: true`');
  });

  it('waits for the first snapshot that matches, however soon the actor leaves it', async () => {
    const system = await start();
    for (const agent of ['order', 'ticket']) {
      const waits = [
        system.waitFor(agent, 'w', 'open.reminded'),
        system.waitFor(agent, 'w', ({ context }) => context.notes === 77),
        system.waitFor(agent, 'w', 'closed'),
        system.waitFor(agent, 'w', 'paid').catch((error) => error),
      ];
      const types = ['note', 'remind', 'forgive', ...upTo(100).map(() => 'note'), 'cancel'];
      await Promise.all(types.map((type) => system.send(agent, 'w', { type })));
      expect(await Promise.all(waits)).toMatchObject([
        { value: { open: 'reminded' }, context: { notes: 1 } },
        { value: { open: 'new' }, context: { notes: 77 } },
        { status: 'done', output: 101 },
        { code: 'ACTOR_FINISHED' },
      ]);
    }
  });

  it('does not take a state that the actor had left before the wait, and says why a wait ends', async () => {
    const system = await start();
    await system.send('order', 'p', { type: 'note' });
    void system.send('order', 'p', { type: 'remind' });
    const wait = (state: unknown, options = {}, key = 'p') => system.waitFor('order', key, state, options);
    await expect(wait('open.new', { timeoutMs: 200 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    expect(await wait({ open: 'reminded' })).toEqual(await system.inspect('order', 'p'));
    await expect(wait('payed')).rejects.toThrow('agent "order" has no state "payed"');
    await expect(wait(undefined)).rejects.toThrow('`state` is required');
    await expect(wait(() => expect.unreachable('my own'))).rejects.toThrow('my own');
    const leave = new AbortController();
    const left = wait('paid', { signal: leave.signal });
    leave.abort(new Error('left'));
    await expect(left).rejects.toThrow('left');
  });

  it('watches from the present snapshot until the actor is done, also one that is not kept', async () => {
    const system = await start();
    for (const agent of ['order', 'ticket']) {
      const early = system.watch(agent, 'v');
      const first = next(early);
      await system.send(agent, 'v', { type: 'note' });
      expect(await first).toEqual(await system.inspect(agent, 'v'));
      await Promise.all(upTo(9).map(() => system.send(agent, 'v', { type: 'note' })));
      const late = system.watch(agent, 'v');
      expect(await next(late)).toMatchObject({ context: { notes: 10 } });
      expect(await next(early)).toMatchObject({ context: { notes: 10 } });
      const waiting = next(early);
      await system.send(agent, 'v', { type: 'nonsense' });
      await system.apply(agent, 'v', { type: 'cancel' });
      for (const last of [await waiting, await next(late)]) expect(last).toMatchObject({ status: 'done', output: 10 });
      expect([await early.next(), await late.next()]).toMatchObject([{ done: true }, { done: true }]);
    }
  });

  it('lets a watcher leave while it waits', async () => {
    const system = await start();
    const leave = new AbortController();
    const watchers = [
      system.watch('order', 'n', { signal: leave.signal }),
      system.watch('order', 'n'),
      system.turns('order', 'n'),
    ];
    const waits = Promise.all(watchers.map((watcher) => watcher.next()));
    leave.abort();
    await Promise.all(watchers.slice(1).map((watcher) => watcher.return()));
    expect(await waits).toMatchObject([{ done: true }, { done: true }, { done: true }]);
  });

  it('gives every turn in order, with no history', async () => {
    const system = await start();
    const turns = system.turns('ticket', 't');
    const types = ['remind', 'remind', 'crash', 'cancel'];
    await Promise.all(types.map((type) => system.send('ticket', 't', { type })));
    const seen = [await next(turns), await next(turns), await next(turns), await next(turns)];
    await turns.return();
    expect(seen.map(brief)).toEqual([
      'remind taken undefined {open:reminded}',
      'remind ignored {open:reminded} {open:reminded}',
      'crash failed {open:reminded} {open:reminded}',
      'cancel taken {open:reminded} closed',
    ]);
    expect(seen.some(({ afterGap }) => afterGap)).toBe(false);
  });

  it('keeps the order of all that is sent after a wait begins', async () => {
    const system = await start();
    const waiting = system.waitFor('order', 'q', async ({ context }) => context.kept?.length === 4);
    const send = (text: string) => system.send('order', 'q', { type: 'keep', text });
    const publish = (text: string) => system.publish('orders.q', { type: 'keep', data: { text } });
    await Promise.all([send('a'), publish('b'), send('c'), publish('d')]);
    expect((await waiting).context.kept).toEqual(['a', 'b', 'c', 'd']);
  });

  it('ends a watch at the end of its actor, though the key is used again at once', async () => {
    const system = await start();
    for (const agent of ['order', 'ticket']) {
      const send = (type: string) => system.send(agent, 'e', { type });
      await send('remind');
      const [watcher, turns] = [system.watch(agent, 'e'), system.turns(agent, 'e')];
      await next(watcher);
      await Promise.all([agent === 'order' ? system.purge(agent, 'e') : send('cancel'), send('note')]);
      if (agent === 'ticket') expect(await next(watcher)).toMatchObject({ status: 'done' });
      expect(await watcher.next()).toMatchObject({ done: true });
      expect(await turns.next()).toMatchObject({ done: agent === 'order' });
      await turns.return();
      expect(await system.inspect(agent, 'e')).toMatchObject({ value: { open: 'new' }, context: { notes: 1 } });
    }
  });

  it('applies an event to a large actor, and gives no ask the answer', async () => {
    const system = await start();
    const keep = (id: string) => system.apply('ticket', 'big', { type: 'keep', text: 'x'.repeat(600_000) }, { id });
    await keep('first');
    expect((await keep('second')).context.kept).toHaveLength(2);
    const asked = system.ask('ticket', 'big', { type: 'total' }, { id: 'second' });
    await expect(asked).rejects.toMatchObject({ code: 'CONFLICT' });
  });
}

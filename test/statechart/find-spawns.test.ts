import { expect, it } from 'vitest';
import { assign, createMachine, enqueueActions, fromPromise, spawnChild } from 'xstate';
import { spawningParts, spawnsOf } from '../../src/statechart/find-spawns.js';
import { actorOf, chartOf, PATHS } from './harness.js';

const todo = createMachine({ id: 'todo' });
const save = fromPromise(async () => 1);
const found = (parts: unknown[]) => {
  const spawns = spawnsOf(parts);
  return { ...spawns, logics: [...spawns.logics.keys()] };
};
const inAction = (action: unknown) => found(spawningParts(action as never));

it.each<[string, unknown]>([
  ['an `assign` function', assign(({ spawn }) => ({ kid: spawn(todo) }))],
  ['a field of an `assign`', assign({ n: 1, kid: ({ spawn }) => spawn(todo) })],
  ['`map`', assign(({ event, spawn }: any) => ({ kids: event.items.map(({ id }: any) => spawn(todo, { id })) }))],
  [
    '`filter` and then `map`',
    assign(({ context, spawn }: any) => ({
      kids: context.items.filter((item: any) => item.open).map(() => spawn(todo)),
    })),
  ],
  [
    'a spread and a template',
    assign(({ context, event, spawn }: any) => ({ kids: [...context.kids, spawn(todo, { id: `todo-${event.id}` })] })),
  ],
  ['`enqueue.spawnChild`', enqueueActions(({ enqueue }) => enqueue.spawnChild(todo))],
  ['an enqueued `spawnChild`', enqueueActions(({ enqueue }) => enqueue(spawnChild(todo)))],
  ['`enqueue.assign`', enqueueActions(({ enqueue }) => enqueue.assign({ kid: ({ spawn }) => spawn(todo) }))],
  [
    '`forEach`',
    enqueueActions(({ event, enqueue }: any) => {
      event.items.forEach((input: unknown) => {
        enqueue.spawnChild(todo, { input });
      });
    }),
  ],
  [
    '`for … of`',
    enqueueActions(({ context, enqueue }: any) => {
      for (const [id, input] of context.entries) enqueue.spawnChild(todo, { id, input });
    }),
  ],
  [
    'a branch that `check` guards',
    enqueueActions(({ check, enqueue }: any) => {
      enqueue.raise({ type: 'first' });
      if (check('ready')) enqueue.spawnChild(todo);
    }),
  ],
  [
    'a loop that would not end',
    assign(({ context, spawn }: any) => {
      while (context.more) spawn(todo);
      return {};
    }),
  ],
  ['a function that throws later', assign(({ spawn }) => ({ kid: spawn(todo), bad: JSON.parse('{') }))],
])('finds a logic that is spawned in %s', (_name, action) => {
  expect(inAction(action)).toEqual({ any: true, logics: [todo], makesLogic: false });
});

it('finds each logic of a context function once', () => {
  const context = ({ input, spawn }: any) => ({ kids: input.items.map(() => [spawn(todo), spawn(save), spawn(todo)]) });
  expect(found([context]).logics).toEqual([todo, save]);
});

it('tells a logic that is made on the spot from one that is kept', () => {
  const kept = todo.provide({});
  expect(inAction(assign(({ spawn }) => ({ kid: spawn(kept) }))).makesLogic).toBe(false);
  expect(inAction(assign(({ spawn }) => ({ kid: spawn(todo.provide({})) }))).makesLogic).toBe(true);
});

it('runs no function that spawns only by name, or not at all', () => {
  let runs = 0;
  const byName = ({ spawn }: any) => [runs++, spawn('todo')];
  expect(found([byName])).toEqual({ any: true, logics: [], makesLogic: false });
  expect(found([() => runs++, { n: 1 }, undefined]).any).toBe(false);
  expect(runs).toBe(0);
});

it.each(PATHS)('stores such a child under a name that a new chart knows, on the %s path', (path) => {
  const entry = assign(({ spawn }) => ({ kids: [spawn(todo, { id: 'a' }), spawn(save, { id: 'b' })] }));
  const config = { id: 'list', entry };
  const { child } = actorOf(path, config);
  const names = [child('a').src, child('b').src];
  expect(names).toEqual(['xstate.spawn.id.todo', 'xstate.spawn.id.b']);
  expect(names.map((name) => chartOf(config).root.child(name)?.source)).toEqual([todo, save]);
});

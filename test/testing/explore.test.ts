import { fileURLToPath } from 'node:url';
import { cron, defineAgent, defineTool } from 'callboard';
import { ExplorationError, explore, type PlayedStep, playStory, type Step, type World } from 'callboard/testing';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { assign, createMachine, fromCallback, fromPromise, setup } from 'xstate';
import { z } from 'zod';
import * as building from '../../actors/index.js';
import { shadowServices } from '../../actors/shadow.js';
import { startProgram } from '../support/programs.js';
import { DAY, FAR_BUGS, noneLost, noShow } from './far-bugs.js';
import { ORDINARY_BUGS, shop } from './ordinary-bugs.js';
import { allow, neverBad, SABOTAGED } from './sabotaged.js';

const ALL_FAULTS = ['fail', 'hang', 'land late', 'lose its answer', 'crash', 'old event', 'repeat', 'stray'] as const;
const START = Date.parse('2030-01-01T00:00:00Z');

async function failureOf(exploring: Promise<unknown>): Promise<ExplorationError> {
  const error = await exploring.then(
    () => expect.unreachable('nothing was found'),
    (thrown) => thrown,
  );
  if (!(error instanceof ExplorationError)) throw error;
  return error;
}

/** Runs the code in the message, as a user who has pasted it does. */
const pasted = ({ message }: Error, world: unknown): Promise<unknown> =>
  new Function('playStory', 'world', `return ${message.slice(message.indexOf('playStory(world'))}`)(playStory, world);

/** Takes the event `go`, and keeps the last one. */
const listener = createMachine({ context: {}, on: { go: { actions: assign(({ event }) => ({ event })) } } });
const go = { send: 'it', key: 'a', event: { type: 'go' } };

async function stepsIn(world: () => World, options = {}) {
  const steps: any[] = [];
  const report = await explore(() => ({ ...world(), onStep: (step) => steps.push(step) }), { runs: 10, ...options });
  return { steps, report, events: steps.flatMap(({ event }) => event ?? []) };
}

describe.each(Object.entries(SABOTAGED))('a fault that takes %s', (_name, { world, needs, story }) => {
  it('is found, shrunk to the fewest steps, and printed as code that fails again', { tags: 'slow' }, async () => {
    const error = await failureOf(explore(world, { runs: 500 }));
    expect(error.story, error.message).toMatchObject(story);
    const again = await failureOf(pasted(error, world));
    expect([again.invariant, again.story]).toEqual([error.invariant, error.story]);
  });

  if (!needs) return;
  it(`is not found without "${needs}"`, { tags: 'slow' }, async () => {
    const faults = (world().faults ?? ALL_FAULTS).filter((fault) => fault !== needs);
    expect((await explore(() => ({ ...world(), faults }), { runs: 12 })).runs).toBe(12);
  });
});

describe('an ordinary bug', () => {
  it.each(Object.entries(ORDINARY_BUGS))('is found in the default runs: %s', { tags: 'slow' }, async (_name, world) => {
    const error = await failureOf(explore(world));
    expect(error.invariant).toMatch(/money|never bad/);
    expect((await failureOf(pasted(error, world))).invariant).toBe(error.invariant);
  });

  it('is looked for in living actors, under new keys unless the world gives its own', { tags: 'slow' }, async () => {
    const keysIn = (steps: any[]) => new Set(steps.flatMap(({ key }) => key ?? []));
    const { steps, report } = await stepsIn(shop(), { runs: 20 });
    const fixed = await stepsIn(() => ({ ...shop()(), keys: ['a', 'b'] }), { runs: 20 });
    const refusedShare = ({ events: { cancel } }: any) => cancel.refused / cancel.sent;
    expect(refusedShare(report)).toBeLessThan(refusedShare(fixed.report) / 2);
    expect(keysIn(steps)).toContain('a2');
    expect(report.outcomes.charge!.succeeded).toBeGreaterThan(0);
    expect(report.outcomes.charge!['timed out']).toBeGreaterThan(0);
    expect(keysIn(fixed.steps)).toEqual(new Set(['a', 'b']));
  });
});

describe('a far deadline', () => {
  it.each(Object.entries(FAR_BUGS))('is reached in the default runs: %s', { tags: 'slow' }, async (_name, world) => {
    for (const seed of [1, 2, 3, 4, 5]) {
      const error = await failureOf(explore(world, { seed }));
      expect([error.invariant]).toEqual(Object.keys(world().invariants!));
      expect((await failureOf(pasted(error, world))).invariant).toBe(error.invariant);
    }
  });

  it('is not reached beyond a `maxAdvanceMs`, which bounds every step', async () => {
    const { steps, report } = await stepsIn(neverBad(noShow(30 * DAY), { maxAdvanceMs: DAY }));
    expect(report.states.it!.neverReached).toEqual(['room.lost']);
    expect(Math.max(...steps.map((step) => step.advance ?? step.downtimeMs ?? 0))).toBeLessThanOrEqual(DAY);
  });

  it('that stands for never is left alone', async () => {
    const { states } = await explore(neverBad(noShow(Number.MAX_SAFE_INTEGER), noneLost), { runs: 10 });
    expect(states.it!.neverReached).toEqual(['room.lost']);
  });

  it.each([3_600_000, cron('0 0 1 7 *')])('is reached by an agent that takes no event: %#', async (delay) => {
    const machine = setup({ delays: { delay } }).createMachine({
      initial: 'waiting',
      states: { waiting: { after: { delay: 'bad' } }, bad: {} },
    });
    const { story } = await failureOf(explore(neverBad(machine, {}, { autostart: ['main'] })));
    expect(story).toEqual([{ advance: typeof delay === 'number' ? delay : 181 * DAY }]);
  });
});

describe('an invariant', () => {
  const returning = (result: unknown) =>
    playStory(neverBad(listener, { invariants: { it: async () => result } }), [go]);

  it.each([
    [0, '0'],
    [null, 'null'],
    ['', '""'],
    [Number.NaN, 'NaN'],
    [new RangeError('too far'), 'RangeError: too far'],
  ])('fails by returning %s', async (result, text) => {
    expect((await failureOf(returning(result))).message).toContain(`does not hold: it returned ${text}\n`);
  });

  it.each([undefined, true, 1])('holds by returning %s', (result) =>
    expect(returning(result)).resolves.toBeUndefined(),
  );
});

it('has types for a world with an array of agents, or with a module', async () => {
  const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
  const tsc = [process.execPath, path('../../node_modules/typescript/bin/tsc')];
  expect(await startProgram([...tsc, '-p', path('types')]).ended).toMatchObject({ code: 0, lines: [] });
});

describe('an exploration', () => {
  const site = (): World => ({
    agents: building as never,
    policy: fileURLToPath(building.policy),
    services: shadowServices(() => {}),
    keys: ['lab', 'lobby'],
    actorsMayFail: true,
    maxAdvanceMs: 600_000,
  });

  it('is the same for the same seed, and another for another', { tags: 'slow' }, async () => {
    const [one, same, other] = await Promise.all([7, 7, 8].map((seed) => stepsIn(site, { seed, runs: 6 })));
    expect(same).toEqual(one);
    expect(other!.steps).not.toEqual(one!.steps);
  });

  it('plays a run as playStory does, whatever ran before it', { tags: 'slow' }, async () => {
    const traces: { story: readonly PlayedStep[]; calls: unknown[]; emitted: unknown[] }[] = [];
    let runs = 0;
    const world = (): World => ({
      ...site(),
      settleMs: 1000,
      eventually: {
        'ends early': ({ calls, emitted }, { story }) => {
          if (++runs < 5 || calls.length === 0) return true;
          traces.push(structuredClone({ story, calls, emitted }));
          // The shrinker's own runs pass, so the story stays whole.
          return traces.length > 1;
        },
      },
    });
    const { story, message } = await failureOf(explore(world, { maxSteps: 8 }));
    await playStory(world, story);
    expect(traces[0]!.calls.length).toBeGreaterThan(0);
    expect(traces.at(-1)).toEqual(traces[0]);
    expect(message).toContain('Played again, it did not fail in this way');
  });

  it('reports what it reached, and what it did not', { tags: 'slow' }, async () => {
    const work = defineTool({ name: 'work', input: z.unknown(), run: () => {} });
    const rare = defineTool({ name: 'rare', input: z.unknown(), run: () => {} });
    const machine = setup({ actors: { work, rare } }).createMachine({
      initial: 'idle',
      states: {
        idle: { on: { go: 'choosing', odd: { guard: () => false, target: 'lost' }, end: 'ended', never: 'lost' } },
        choosing: { always: 'working' },
        working: { invoke: { src: 'work', input: {}, onDone: 'idle', onError: 'idle' } },
        lost: { invoke: { src: 'rare', input: {} } },
        ended: { type: 'final' },
      },
    });
    const report = await explore(neverBad(machine, {}, { events: { never: z.never() } }), { runs: 60, maxSteps: 10 });
    expect(report).toMatchObject({
      runs: 60,
      events: { odd: { taken: 0 } },
      leftOut: { never: expect.stringContaining('does not match its schema') },
      states: { it: { reached: ['idle', 'working', 'ended'], neverReached: ['lost'] } },
    });
    expect(report.steps).toBeGreaterThanOrEqual(300);
    expect(report.steps).toBeLessThanOrEqual(600);
    expect(Object.keys(report.calls.work!).length).toBeGreaterThan(2);
    expect(report.calls.rare).toEqual({});
    const { go, odd } = report.events;
    for (const count of [
      go!.taken,
      go!.refused,
      odd!.ignored,
      report.crashes,
      report.deadLetters.ACTOR_FINISHED!.count,
    ])
      expect(count).toBeGreaterThan(0);
  });

  it('goes on past full mailboxes and callbacks, under fake timers, and leaves nothing running', async () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    let listening = 0;
    const listen = fromCallback(() => {
      listening++;
      return () => listening--;
    });
    const machine = setup({ actors: { listen, work: fromPromise(async () => {}) } }).createMachine({
      invoke: { src: 'listen' },
      initial: 'idle',
      states: {
        idle: { on: { go: 'working' } },
        working: { invoke: { src: 'work', onDone: 'idle', onError: 'idle' } },
      },
    });
    const world = neverBad(machine, { keys: ['a'], faults: ['hang', 'crash'] }, { mailbox: { size: 1 } });
    const { calls } = await explore(world, { runs: 10 });
    expect(Object.values(calls).map(Object.keys)).toEqual([['succeed'], expect.arrayContaining(['hang', 'succeed'])]);
    expect(listening).toBe(0);
  });

  it('fails when a turn throws, unless the world allows that', async () => {
    const throwing = () => {
      throw new Error('the fuse blew');
    };
    const onEvent = createMachine({ on: { go: { actions: throwing } } });
    const onTimer = createMachine({ on: { go: {} }, after: { 500: { actions: throwing } } });
    for (const machine of [onEvent, onTimer]) {
      const error = await failureOf(explore(neverBad(machine)));
      expect(error.message).toMatch(/^"no actor fails" does not hold: agent "it", key "a": .*the fuse blew/);
      expect((error.cause as Error).stack).toContain('explore.test.ts');
      await playStory(neverBad(machine, { actorsMayFail: true }), error.story);
    }
  });

  it('checks `eventually` when the faults have ended', { tags: 'slow' }, async () => {
    const worldWith = (onError: string) =>
      neverBad(
        setup({ actors: { deliver: fromPromise(async () => {}) } }).createMachine({
          initial: 'idle',
          states: {
            idle: { on: { go: 'sending' } },
            sending: { invoke: { src: 'deliver', onDone: 'idle', onError } },
            resting: { after: { 60000: 'sending' } },
            lost: {},
          },
        }),
        { eventually: { delivered: async (system) => (await system.actors()).every(({ value }) => value === 'idle') } },
      );
    const error = await failureOf(explore(worldWith('lost')));
    expect([error.invariant, error.story.length, error.seed]).toEqual(['delivered', 2, 1]);
    const { states } = await explore(worldWith('resting'), { runs: 20 });
    expect(states.it!.reached).toContain('resting');
  });

  it('keeps to the first invariant, and to the given values, while it shrinks', async () => {
    const events = {
      go: z.object({ door: z.string(), size: z.number(), tags: z.array(z.string()), note: z.string().optional() }),
    };
    const error = await failureOf(
      explore(
        neverBad(
          listener,
          {
            values: { door: ['x', 'it\'s "y"\\\n', 'z'], size: fc.integer({ min: 500, max: 9999 }) },
            invariants: { door: (_system, { step }) => (step as any).event?.data.door !== 'it\'s "y"\\\n' },
          },
          { events },
        ),
      ),
    );
    const story = [{ ...go, event: { type: 'go', data: { door: 'it\'s "y"\\\n', size: 500, tags: [] } } }];
    expect(error.story).toEqual(story);
    expect(
      new Function('playStory', 'world', `return ${/playStory[\s\S]*/.exec(error.message)}`)(
        (_: never, given: unknown) => given,
      ),
    ).toEqual(story);
  });
});

describe('the events', () => {
  const tree: z.ZodType = z.object({ name: z.string(), children: z.array(z.lazy(() => tree)) });
  const schemas = {
    unions: z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('a'), either: z.union([z.boolean(), z.enum(['x', 'y'])]) }),
      z.object({ kind: z.literal('b'), maybe: z.int().nullable().optional() }),
    ]),
    formats: z.object({
      id: z.uuid(),
      mail: z.email(),
      at: z.iso.datetime(),
      url: z.url(),
      sku: z.string().regex(/^[A-Z]{3}-\d+$/),
    }),
    bounds: z.object({
      n: z.number().gt(0).lt(0.5),
      m: z.int().min(7).multipleOf(7),
      text: z.string().min(20),
      list: z.array(z.int()).length(2),
    }),
    collections: z.object({ byName: z.record(z.string(), z.number()), pair: z.tuple([z.string(), z.int()]) }),
    recursion: tree,
    effects: z.preprocess(
      (given) => given ?? {},
      z
        .object({ from: z.int().default(0), to: z.int(), size: z.string().transform((text) => text.length) })
        .refine(({ from, to }) => to > from + 50),
    ),
  };

  it.each(Object.entries(schemas))('fit a schema with %s', async (_name, schema) => {
    for (const settings of [{}, { plain: true }, { subscribe: ['things.>'] }]) {
      const { report, events } = await stepsIn(neverBad(listener, {}, { events: { go: schema }, ...settings }), {
        runs: 3,
      });
      expect(report.deadLetters).toEqual({});
      expect(report.events.go!.taken).toBeGreaterThan(10);
      expect(new Set(events.map(({ id, time, subject, ...rest }) => JSON.stringify(rest))).size).toBeGreaterThan(4);
    }
  });

  it.each([
    ['sent', {}, z.date().min(new Date('2040-01-01')), Date],
    ['sent', { plain: true }, z.bigint().gt(10n ** 30n), BigInt],
    ['sent', {}, z.map(z.string(), z.set(z.date()).min(1)).min(1), Map],
    ['published', { subscribe: ['go'] }, z.bigint(), BigInt],
  ])('that are %s carry what JSON Schema cannot describe: %#', async (_way, settings, value, kind) => {
    const invariants = {
      none: async (system: any) => {
        const [actor] = await system.actors();
        const event = actor && (await system.inspect('it', actor.key)).context.event;
        return (event?.data ?? event)?.value.constructor !== kind;
      },
    };
    const world = neverBad(listener, { invariants }, { events: { go: z.object({ value }) }, ...settings });
    const error = await failureOf(explore(world));
    expect(error.message).toContain('it returned false');
    expect((await failureOf(pasted(error, world))).story).toEqual(error.story);
  });

  it('are printed so that they play again, even if they are invalid on purpose', async () => {
    const invariants = { clean: async (system: any) => (await system.deadLetters.list()).length === 0 };
    const world = neverBad(
      listener,
      { events: { go: { data: [{ size: 'big' }] } }, invariants },
      { events: { go: z.object({ size: z.int() }) } },
    );
    const error = await failureOf(explore(world));
    expect(error.story).toMatchObject([{ send: 'it', invalid: true }]);
    expect((await failureOf(pasted(error, world))).invariant).toBe('clean');
  });

  it.each([
    ['the subject of their name', { subscribe: ['other', 'go'] }, ['go', 'other']],
    ['a subject that lists them', { subscribe: ['else.>', { subject: 'in.*', types: ['go'] }] }, ['in.a']],
    ['a subject of plain messages', { subscribe: [{ subject: 'raw.>', type: 'go' }] }, ['raw.a']],
    ['a subject with the key', { subscribe: ['site.>'], key: { subjectToken: 3 } }, ['site.a.a']],
    ['their subject, signed', { subscribe: ['go'], signedBy: ['spiffe://example.org/readers/*'] }, ['go']],
  ])('go on %s', async (_name, settings, subjects) => {
    const { steps, report } = await stepsIn(neverBad(listener, { keys: ['a'], faults: [] }, settings), { runs: 2 });
    expect([...new Set(steps.flatMap(({ publish }) => publish ?? []))]).toEqual(subjects.slice(0, 1));
    expect(report.events.go).toMatchObject({ taken: report.events.go!.sent, refused: 0 });
  });

  it('follow the weights and recipes of `events`', async () => {
    const machine = createMachine({ on: { pay: {}, 'ship.*': {}, left: {} } });
    const recipes = {
      pay: { weight: 20, subject: ['k'], values: { amount: [5, 6] } },
      'ship.fast': { data: fc.constant({ due: new Date(5) }) },
    };
    const { steps, report } = await stepsIn(neverBad(machine, { events: recipes }, { plain: true }), { runs: 20 });
    const seen = new Set(
      steps.flatMap(({ event, key }) => (event ? JSON.stringify([event, event.type === 'pay' && key]) : [])),
    );
    expect([...seen].sort()).toEqual([
      '[{"type":"pay","amount":5},"k"]',
      '[{"type":"pay","amount":6},"k"]',
      '[{"type":"ship.fast","due":"1970-01-01T00:00:00.005Z"},false]',
    ]);
    expect(report.events.pay!.sent).toBeGreaterThan(2 * report.events['ship.fast']!.sent);
  });

  it('mostly follow the start of an actor that needs one', async () => {
    const machine = createMachine({ context: ({ input }: any) => ({ size: input.size }), on: { go: {} } });
    const { events } = await explore(neverBad(machine, { inputs: { it: [{ size: 1 }] } }, { plain: true }), {
      runs: 10,
    });
    expect(events.go!.taken).toBeGreaterThan(5 * events.go!.refused);
    expect(events['start it']!.taken).toBeGreaterThan(0);
  });
});

describe('a story', () => {
  const work = defineTool({ name: 'work', input: z.unknown(), timeoutMs: 1000, run: () => {} });
  const machine = setup({ actors: { work } }).createMachine({
    initial: 'idle',
    states: {
      idle: { on: { go: 'working' } },
      working: { invoke: { src: 'work', input: {}, onDone: 'idle', onError: 'idle' }, on: { stop: 'idle' } },
    },
  });

  async function endOf(story: Step[]) {
    const seen: any[] = [];
    // A hanging tool that cost this wait would outlast the test.
    const more = {
      toolWaitMs: 600_000,
      invariants: { end: ({ calls }: any, past: object) => seen.push(structuredClone({ calls, ...past })) },
    };
    await playStory(neverBad(machine, more), story);
    return seen.at(-1);
  }

  it.each<[string, Step[], object]>([
    ['succeed', [go], { outcome: 'succeeded', actedAt: START }],
    ['fail', [go], { outcome: 'failed' }],
    ['hang', [go], { outcome: 'pending' }],
    ['hang', [go, { advance: 1000 }], { outcome: 'timed out' }],
    ['lose its answer', [go, { advance: 1000 }], { outcome: 'timed out', actedAt: START }],
    ['land late', [go, { advance: 180_000 }], { outcome: 'timed out', actedAt: START + 180_000 }],
    [
      'land late',
      [go, { ...go, event: { type: 'stop' } }, { advance: 180_000 }],
      { outcome: 'cancelled', actedAt: START + 180_000 },
    ],
    ['land late', [go, { crash: 'now', downtimeMs: 500_000 }], { outcome: 'crashed', actedAt: START + 180_000 }],
  ])('says what became of a call that was to %s: %j', async (will, story, expected) => {
    const { calls } = await endOf([{ tool: 'work', will } as Step, ...story]);
    expect(calls.map(({ fate, outcome, actedAt }: any) => ({ fate, outcome, actedAt }))).toEqual([
      { fate: will, ...expected },
    ]);
  });

  it('ends a fault after `times` calls', async () => {
    const { calls } = await endOf([{ tool: 'work', will: 'fail', times: 2 }, go, go, go]);
    expect(calls.map(({ outcome }: any) => outcome)).toEqual(['failed', 'failed', 'succeeded']);
  });

  it('has an event sit out a crash at any point, and be taken once', async () => {
    for (const crash of [1, 2]) {
      const { calls, outages, story } = await endOf([{ crash, downtimeMs: 60_000 }, go]);
      expect(calls.map(({ time }: any) => time)).toEqual([START + 60_000]);
      expect(outages).toEqual([{ from: START, to: START + 60_000 }]);
      expect(story).toMatchObject([go, { crash, at: START }]);
    }
  });

  it("shows a model each event's real time, and leaves out what did not happen", async () => {
    const old = { ...go, id: 'e1', ageMs: 1000 };
    const { story } = await endOf([{ together: [old] }, { approve: 'work' }, { crash: 99 }, { advance: 5000 }, old]);
    const event = { type: 'go', id: 'e1', time: '2029-12-31T23:59:59.000Z' };
    expect(story).toEqual([
      { ...old, event, at: START },
      { advance: 5000, at: START },
      { ...old, event, at: START + 5000, repeat: true },
    ]);
  });

  it('gives the world its own time, even while it is being made', async () => {
    const seen: number[] = [];
    await playStory(
      ({ now }) => {
        const made = now();
        return { ...neverBad(listener)(), startTime: 5000, onStep: () => seen.push(made, now()) };
      },
      [{ advance: 7 }, go],
    );
    expect(seen).toEqual([5000, 5000, 5000, 5007]);
  });
});

describe('bad options', () => {
  const checked = { events: { go: z.object({ size: z.int() }) } };
  const exploring =
    (more: object, settings: object = checked) =>
    () =>
      explore(neverBad(listener, more, settings), { runs: 2 });
  const playing = (story: unknown) => () => playStory(neverBad(listener), story as never);
  const inShop = (more: object) => () => explore(() => ({ ...shop()(), eventually: {}, ...more }), { runs: 10 });
  const playingInShop = (step: Step) => () => playStory(shop(), [step]);
  const broken = () => Promise.reject(new Error('no rules'));
  const calling = (input: (context: any) => unknown) => () => {
    const work = defineTool({ name: 'work', input: z.object({ size: z.int().min(1) }), run: () => {} });
    const machine = setup({ actors: { work } }).createMachine({
      initial: 'idle',
      states: {
        idle: { on: { go: 'working' } },
        working: { invoke: { src: 'work', input: input as never, onDone: 'idle', onError: 'idle' } },
      },
    });
    return explore(neverBad(machine, { values: { size: [0, 1] } }, checked), { runs: 10 });
  };
  const besideAnother = (go: z.ZodType, values: object) => () =>
    explore(neverBad(createMachine({ on: { go: {}, stop: {} } }), { values } as never, { events: { go } }));
  const declined = () => Promise.reject(new Error('declined'));

  it.each([
    [() => explore({} as never), 'the world must be a function'],
    [() => explore(neverBad(listener), { runs: 0 }), '`runs` must be a whole number, at least 1'],
    [exploring({ invariant: {} }), 'unknown setting "invariant"'],
    [exploring({ invariants: { x: true } }), 'invariants: `x` must be a function'],
    [exploring({ faults: ['explode'] }), '`faults` must be'],
    [exploring({ values: { size: [] } }), 'an array that is not empty, or a fast-check arbitrary'],
    [exploring({ values: { sise: [1] } }), '`values` names "sise", but the fields are size'],
    [exploring({ events: { go: { values: { sise: [1] } } } }), 'names "sise", but the fields are size'],
    [exploring({ events: { og: 1 } }), 'names "og", but the types that the agents take are go'],
    [exploring({ events: { go: -1 } }), 'a weight of at least 0'],
    [exploring({ events: {} }), 'no event can be made'],
    [exploring({ inputs: { that: [1] } }), 'names "that", but the agents are it'],
    [exploring({ reliableTools: ['work'] }), 'names "work", but the tools are none'],
    [exploring({ values: { size: ['big'] } }), /no "go" can be made with the `values` of "size".*data.size/],
    [exploring({}, { events: { go: z.never() } }), /no event can be made.*does not match its schema/],
    [besideAnother(z.object({ to: z.email(), n: z.int() }), { to: ['bob'], n: [1] }), 'the `values` of "to": '],
    [
      besideAnother(
        z.object({ n: z.int() }).refine(({ n }) => n !== 7),
        { n: [7] },
      ),
      'the `values` of "n": ',
    ],
    [inShop({ policy: broken }), /the tool "charge" never ran.*`policy`.*no rules/],
    [inShop({ guards: [broken] }), /the tool "charge" never ran.*`guards`.*no rules/],
    [inShop({ policy: () => ({ effect: 'alow' }) }), /the tool "charge" never ran.*"alow"/],
    [inShop({ policy: () => {} }), 'the policy never gave a decision'],
    [calling(() => ({ size: '1' })), /the input of the tool "work" never matched its schema.*input.size/],
    [exploring({ events: { go: { data: [{}] } } }), /every event was refused.*data.size/],
    [inShop({ services: undefined }), /the tool "charge" never succeeded.*`services`.*is not a function/],
    [inShop({ tools: { charge: declined } }), /the tool "charge" never succeeded.*`values`.*declined/],
    [inShop({ inputs: { order: [{ cents: 'x' }] } }), /every start of agent "order" was refused.*input.cents/],
    ...['invariants', 'eventually', 'values', 'events', 'inputs', 'tools'].map((name): [() => Promise<any>, RegExp] => [
      exploring({ [name]: new Map([['go', () => false]]) }),
      new RegExp(`\`${name}\` must be an? (plain )?object`),
    ]),
    [
      playingInShop({ send: 'order', key: 'a', event: { type: 'pai' } }),
      /step 1: .* not take "pai". Its types are .*pay/,
    ],
    [playingInShop({ together: [{ start: 'order', key: 'a', input: { cent: 1 } }] }), /input.cents.*`invalid: true`/],
    [playingInShop({ publish: 'restok', event: { type: 'restock' } }), 'no agent subscribes to "restok"'],
    [playingInShop({ publish: 'restock', event: { type: 'restok' } }), 'no agent takes "restok"'],
    [playingInShop({ publish: 'restock', event: { type: 'restock' } }), /step 1: .*subject/],
    [() => playStory(neverBad(listener, {}, checked), [go]), 'does not match its schema'],
    [playing({}), 'a story is an array of steps'],
    [playing([go, { wait: 5 }]), 'step 2 must be an object with one of publish, send'],
    [playing([{ advance: -1 }]), 'step 1: `advance` must be'],
    [playing([{ together: [{ advance: 1 }] }]), 'one of publish, send, start'],
    [playing([{ tool: 'work', will: 'fail' }]), 'names "work", but the tools are none'],
    [playing([{ ...go, send: 'that' }]), 'there is no agent "that"'],
  ])('are refused by name: %#', async (act, message) => {
    const error = await act().catch((thrown) => thrown);
    expect(error.name).toBe('CallboardError');
    expect(error.message).toMatch(message);
  });

  it('do not include a policy that denies on purpose, or an input that only sometimes matches', {
    tags: 'slow',
  }, async () => {
    expect((await inShop({ policy: () => ({ effect: 'deny' }) })()).calls).toEqual({ charge: {}, refund: {} });
    const { calls } = await inShop({ policy: ({ tool }: any) => (tool === 'charge' ? allow() : undefined) })();
    expect(calls.refund).toEqual({});
    expect((await calling(({ event }) => event.data)()).outcomes.work!.succeeded).toBeGreaterThan(0);
  });

  it('pass on what the world itself throws in a later run', async () => {
    let made = 0;
    const world = (): World => {
      if (++made === 4) throw new Error('no more fakes');
      return { agents: [defineAgent({ name: 'it', machine: listener })] as never, policy: allow };
    };
    await expect(explore(world)).rejects.toThrow('no more fakes');
    expect(made).toBe(4);
  });
});

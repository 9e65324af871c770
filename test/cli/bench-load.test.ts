import { expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { type ZodType, z } from 'zod';
import { RunningAgent } from '../../src/actor/running-agent.js';
import { defineAgent } from '../../src/agent/define-agent.js';
import { jsonSchemaOf } from '../../src/agent/json-schema.js';
import { generatedLoad, makersFor } from '../../src/cli/bench/generated-load.js';
import { Hottest } from '../../src/cli/bench/hottest.js';
import { measureLatency } from '../../src/cli/bench/latency.js';
import { Rounds } from '../../src/cli/bench/rounds.js';
import { Random } from '../../src/testing/samples/random.js';
import { sampleValue } from '../../src/testing/samples/sample-value.js';

const machine = createMachine({ on: { '*': {} } });

async function generate(schema: ZodType, { seed = 1, actors = 5, count = 300, key = undefined as any } = {}) {
  const agent = new RunningAgent(defineAgent({ name: 'a', machine, events: { t: schema }, key }), 0);
  const { makers, leftOut } = await makersFor([agent], seed);
  const load = generatedLoad(makers, actors, seed);
  const items = [];
  while (makers.length > 0 && items.length < count) items.push((await load.next()).value);
  return { items, leftOut, data: items.map(({ json }) => JSON.parse(json).data) };
}

const tree: ZodType = z.object({ name: z.string(), children: z.array(z.lazy(() => tree)) });
const endless: ZodType = z.object({ next: z.lazy(() => endless) });

const DESCRIBABLE = {
  bounds: z.tuple([z.int().gt(3).lt(6), z.number().negative(), z.int().min(2000), z.number().multipleOf(0.25).max(1)]),
  lengths: z.object({ a: z.string().length(40), b: z.string().max(2), c: z.array(z.boolean()).min(5).max(6) }),
  formats: z.tuple([z.email(), z.url(), z.uuid(), z.uuidv7(), z.ipv4(), z.ipv6(), z.cidrv4(), z.ulid(), z.e164()]),
  encodings: z.tuple([z.base64(), z.hex(), z.nanoid(), z.emoji(), z.hostname()]),
  times: z.tuple([z.iso.datetime(), z.iso.date(), z.iso.time(), z.iso.duration(), z.iso.datetime({ precision: 0 })]),
  patterns: z.tuple([z.string().regex(/^[A-Z]{2}-\d{4}$/), z.string().endsWith('.z').startsWith('a/')]),
  unions: z.discriminatedUnion('kind', [
    z.strictObject({ kind: z.literal('a'), level: z.enum(['low', 'high']) }),
    z.strictObject({ kind: z.literal('b'), note: z.string().nullable() }),
  ]),
  records: z.tuple([z.record(z.string(), z.int()), z.record(z.enum(['x', 'y']), z.boolean())]),
  intersection: z.intersection(z.object({ a: z.int() }), z.object({ b: z.string() })),
  recursion: z.object({ tree }),
};

it.each(Object.entries(DESCRIBABLE))('satisfies %s at the first try', async (_name, schema) => {
  const [described, random] = [await jsonSchemaOf(schema), new Random(1)];
  for (let count = 0; count < 200; count++) {
    const value = sampleValue(described, random);
    expect(schema.safeParse(value).error, JSON.stringify(value)).toBeUndefined();
  }
});

it('tries until a refinement passes, and covers every choice and optional field', async () => {
  const schema = z
    .object({ low: z.int(), high: z.int(), mode: z.enum(['a', 'b', 'c']), note: z.string().optional() })
    .refine(({ low, high }) => low + 50 < high);
  const { data } = await generate(schema);
  expect(data.filter((one) => schema.safeParse(one).success)).toHaveLength(300);
  expect(new Set(data.map(({ mode, note }) => `${mode} ${typeof note}`)).size).toBe(6);
});

it('makes the same events for the same seed, and others for another', async () => {
  const [one, same, other] = await Promise.all([1, 1, 2].map((seed) => generate(DESCRIBABLE.patterns, { seed })));
  expect(same!.data).toEqual(one!.data);
  expect(other!.data).not.toEqual(one!.data);
});

it.each([
  ['what JSON cannot carry', z.object({ at: z.date() }), 'data.at'],
  ['endless nesting', endless, 'nests too deeply'],
  ['a huge array', z.array(z.int()).min(1e9), 'too many items'],
  ['a huge string', z.string().min(1e9), 'too long'],
])('leaves out %s, with the reason', async (_name, schema, reason) => {
  expect((await generate(schema)).leftOut).toEqual([
    { agent: 'a', type: 't', reason: expect.stringContaining(reason) },
  ]);
});

it.each([
  ['text', z.string()],
  ['a UUID', z.uuid()],
  ['a number', z.int()],
])('keeps to the number of actors when the key is %s in the data', async (_name, id) => {
  const key = ({ data }: any) => `device:${data.device.id}`;
  const { items } = await generate(z.object({ device: z.object({ id }), value: z.int() }), { key });
  expect(new Set(items.map(({ actors }) => actors[0]!.key)).size).toBe(5);
  for (const { event, actors } of items) expect(actors[0]!.key).toBe(key(event));
});

it('finds a hot actor among more than it can count', () => {
  const hottest = new Hottest();
  for (let at = 0; at < 120_000; at++) hottest.add({ actors: [{ agent: 'a', key: at % 10 ? `${at}` : 'hot' }] } as any);
  expect(hottest.top(1)).toEqual([{ agent: 'a', key: 'hot', events: 12_000, share: 0.1 }]);
});

it('counts a stall against the events that were due during it', async () => {
  const load = { next: async () => ({ value: { json: '', actors: [] } }) } as any;
  const rounds = new Rounds(load, { timeoutMs: 60_000, pending: async () => 0 }, () => ({
    update() {},
    note() {},
    done() {},
  }));
  let sends = 0;
  async function send() {
    if (sends++ === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  }
  const latency = await measureLatency({ system: { idle() {} } as any, entrance: { send } }, rounds, 1000, 100);
  // All were due in the first 100 ms. Timed from its send, none but the first would have waited. Load only adds to this.
  expect(latency!.ms.p50).toBeGreaterThan(100);
});

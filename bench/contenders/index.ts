import { installPeers } from '../peers/install.js';
import { WORK_MICROSECONDS, workVariables } from '../work.js';
import type { Setup } from './callboard.js';
import type { Contender, Surroundings } from './contender.js';
import { FAMILY_CONTENDERS } from './family.js';

export const BASELINE = 'baseline';

const callboard = (setup: Setup) => async (surroundings: Surroundings) =>
  (await import('./callboard.js')).start(surroundings, setup);

const NO_TRACING = {
  LANGSMITH_TRACING: 'false',
  LANGSMITH_TRACING_V2: 'false',
  LANGCHAIN_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
};

/** The peers are JavaScript, and named only at run time, so that the types check without their packages. */
const peer = (name: string): Pick<Contender, 'name' | 'prepare' | 'start'> => ({
  name,
  prepare() {
    installPeers();
    return NO_TRACING;
  },
  start: async (surroundings) => (await import(`../peers/${name}.js`)).start(surroundings),
});

const working = {
  wire: 'partitioned',
  share: 0.04,
  prepare: workVariables,
} as const;

/**
 * In the order in which they take turns, which puts those that are compared close together. Each loads its module when
 * it starts, so no contender's process holds another's libraries.
 */
export const CONTENDERS: Contender[] = [
  {
    name: 'ceiling',
    description: 'nats.js only counting',
    wire: 'json',
    share: 2,
    start: async (surroundings) => (await import('./ceiling.js')).start(surroundings),
  },
  {
    name: 'reference',
    share: 0.5,
    description: 'as body-key, with the machine on the reference path',
    wire: 'json',
    target: { against: BASELINE, ratio: 1.8 },
    start: callboard({ home: 'core', agents: 'reference' }),
  },
  {
    name: 'reference-partitioned',
    share: 0.5,
    description: 'as partitioned, with the machine on the reference path',
    wire: 'partitioned',
    target: { against: BASELINE, ratio: 1.8 },
    start: callboard({ home: 'core', agents: 'reference' }),
  },
  {
    name: 'jetstream-live',
    share: 0.5,
    description: 'callboard on JetStream, with a live plain producer; the key is only in the body',
    wire: 'json',
    stream: 'live',
    paced: true,
    target: { against: BASELINE, ratio: 2.5 },
    start: callboard({ home: 'jetstream' }),
  },
  {
    name: 'partitioned',
    description: 'callboard on core NATS; subjects carry the partition',
    wire: 'partitioned',
    paced: true,
    target: { against: BASELINE, ratio: 5 },
    start: callboard({ home: 'core' }),
  },
  {
    name: BASELINE,
    description: 'the hand-rolled stack: nats, the cloudevents SDK, zod and actor.send, in one thread',
    wire: 'json',
    share: 0.25,
    paced: true,
    start: async (surroundings) => (await import('./baseline.js')).start(surroundings),
  },
  {
    name: 'body-key',
    description: 'callboard on core NATS; the key is only in the body',
    wire: 'json',
    paced: true,
    target: { against: BASELINE, ratio: 6 },
    start: callboard({ home: 'core' }),
  },
  {
    name: 'telemetry',
    description: 'as body-key, with metrics on and 1% of traces sampled',
    wire: 'json',
    target: { against: 'body-key', ratio: 0.9 },
    start: async (surroundings) => (await import('./telemetry.js')).start(surroundings),
  },
  {
    name: 'msgpack',
    description: 'as body-key, with a MessagePack envelope',
    wire: 'msgpack',
    target: { against: 'body-key', ratio: 0.9 },
    start: callboard({ home: 'core' }),
  },
  {
    name: 'protobuf',
    description: 'as body-key, with a protobuf envelope and a protobuf body',
    wire: 'protobuf',
    target: { against: 'body-key', ratio: 0.9 },
    start: callboard({ home: 'core', agents: 'protobuf' }),
  },
  {
    name: 'binary',
    description: 'as body-key, in binary mode with a JSON body',
    wire: 'binary',
    target: { against: 'body-key', ratio: 0.9 },
    start: callboard({ home: 'core' }),
  },
  {
    ...peer('moleculer'),
    description: 'one Moleculer broker on NATS, with its own validator and a live XState actor for each key',
    wire: 'moleculer',
    share: 0.2,
  },
  {
    ...peer('langgraph'),
    description: 'LangGraph.js, called in its own process, with a thread for each key and checkpoints in memory',
    share: 0.004,
  },
  {
    name: 'token-key',
    description: 'callboard on core NATS; the key is a token of the subject',
    wire: 'keyed',
    start: callboard({ home: 'core', agents: 'keyed' }),
  },
  {
    name: 'plain-message',
    description: 'as token-key, with plain JSON in place of CloudEvents',
    wire: 'device',
    target: { against: 'token-key', ratio: 1 },
    start: callboard({ home: 'core', agents: 'keyed' }),
  },
  {
    name: 'baseline-durable',
    description: 'the hand-rolled durable stack on a filled stream: a KV put and an ack for each event, 256 in flight',
    wire: 'json',
    stream: 'backlog',
    share: 0.04,
    start: async (surroundings) => (await import('./baseline-durable.js')).start(surroundings),
  },
  {
    name: 'jetstream',
    description: 'callboard on JetStream, on a filled stream; the key is only in the body',
    wire: 'json',
    stream: 'backlog',
    share: 4,
    target: { against: 'baseline-durable', ratio: 20 },
    start: callboard({ home: 'jetstream' }),
  },
  {
    name: 'jetstream-plain',
    description: 'as jetstream, with plain JSON and the key in the subject',
    wire: 'device',
    stream: 'backlog',
    share: 4,
    target: { against: 'jetstream', ratio: 1 },
    start: callboard({ home: 'jetstream', agents: 'keyed' }),
  },
  {
    name: 'send-memory',
    share: 0.5,
    description: 'callboard through system.send, with durable: false',
    paced: true,
    start: callboard({ home: 'memory' }),
  },
  {
    name: 'send-durable',
    share: 0.5,
    description: 'callboard through system.send, on the embedded store',
    paced: true,
    target: { against: 'send-memory', ratio: 0.6 },
    start: callboard({ home: 'embedded' }),
  },
  {
    name: 'work-1',
    description: `as partitioned, with ${WORK_MICROSECONDS} µs of computation in each turn, on one worker`,
    ...working,
    start: callboard({ home: 'core', agents: 'working', workers: 1 }),
  },
  {
    name: 'work-2',
    description: 'as work-1, on two workers',
    ...working,
    target: { against: 'work-1', ratio: 1.85 },
    start: callboard({ home: 'core', agents: 'working' }),
  },
];

export function contenderNamed(name: string): Contender {
  const all = [...CONTENDERS, ...FAMILY_CONTENDERS];
  const contender = all.find((candidate) => candidate.name === name);
  if (contender) return contender;
  throw new Error(`There is no contender "${name}". Choose from ${all.map((known) => known.name).join(', ')}.`);
}

import type { Stats } from '../../shard/host/stats.js';
import { eachItem } from '../../system/operations/paging.js';
import type { System } from '../../system/operations/system.js';
import type { FailureGroup } from './failures.js';
import type { HotActor } from './hottest.js';
import { type Latency, measureLatency } from './latency.js';
import type { Rounds } from './rounds.js';
import type { Scratch } from './scratch.js';
import { measureThroughput, type Throughput } from './throughput.js';

const MAX_WARM_UP_EVENTS = 10_000;
const MAX_DEFAULT_RATE = 20_000;
const HOTTEST_SHOWN = 10;
const DEAD_LETTERS_READ = 1000;

export interface Plan {
  events: number;
  rate?: number | undefined;
  seconds: number;
}

export interface DeadLetterGroup {
  agent: string | undefined;
  code: string;
  /** Among the first thousand. */
  count: number;
  /** The first one's. */
  reason: string;
}

export interface Measurements {
  /** Absent, as what follows it is, if the agents stood still. */
  throughput: Throughput | undefined;
  latency: Latency | undefined;
  hottest: HotActor[];
  deadLetters: DeadLetterGroup[];
  failures: FailureGroup[];
  /** For the whole run, with its warm-up. */
  stats: Stats;
}

export async function measure(scratch: Scratch, rounds: Rounds, plan: Plan): Promise<Measurements> {
  const warm = await measureThroughput(
    scratch,
    rounds,
    'warm-up',
    Math.min(Math.ceil(plan.events / 10), MAX_WARM_UP_EVENTS),
  );
  const throughput = warm && (await measureThroughput(scratch, rounds, 'throughput', plan.events));
  let latency: Latency | undefined;
  if (throughput) {
    const half = Math.ceil(Number((throughput.eventsPerSecond / 2).toPrecision(2)));
    const rate = plan.rate ?? Math.min(half, MAX_DEFAULT_RATE);
    latency = await measureLatency(scratch, rounds, rate, Math.ceil(rate * plan.seconds));
  }
  const { system } = scratch;
  const deadLetters = await groupDeadLetters(system);
  const stats = await system.stats();
  return {
    throughput,
    latency,
    hottest: rounds.hottest.top(HOTTEST_SHOWN),
    deadLetters,
    failures: scratch.failures(),
    stats,
  };
}

async function groupDeadLetters(system: System): Promise<DeadLetterGroup[]> {
  const groups = new Map<string, DeadLetterGroup>();
  for await (const { agent, code, reason } of eachItem(system.deadLetters.list, { limit: DEAD_LETTERS_READ })) {
    const group = groups.get(`${agent} ${code}`) ?? { agent, code, count: 0, reason };
    groups.set(`${agent} ${code}`, group);
    group.count++;
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

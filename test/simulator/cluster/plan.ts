import { shardSettings } from '../../../src/system/options.js';
import { TOOL_TIMEOUT_MS } from '../agents.js';
import type { Dice } from '../dice.js';
import { smallBudget } from '../plan.js';
import type { Fleet } from './fleet.js';

export const LEASE_MS = 1000;

/** How often each thing goes wrong, from 0 to 1. */
const FAULTS = {
  lostRequest: 0.02,
  lateRequest: 0.02,
  lostAcknowledgement: 0.04,
  slowNetwork: 0.3,
  failedRead: 0.03,
  lostPresence: 0.5,
  lostReply: 0.2,
  pauseAtRequest: 0.003,
  delayedMessage: 0.1,
  deathAtMessage: 0.002,
  staleCache: 0.4,
  foreignCache: 0.6,
  slowCache: 0.2,
  failedCache: 0.02,
};
const TRAFFIC = { send: 10, publish: 4, wait: 8, ask: 1, idle: 0.5, repeat: 1.5, decide: 4, lockdown: 0.2 };
const UPSETS = {
  killShard: 1,
  crash: 1,
  stop: 1,
  join: 1.5,
  pause: 1.5,
  cut: 1,
  wipe: 1,
  fillDisk: 0.3,
  deploy: 0.4,
  move: 0.5,
  withdraw: 0.5,
};

/** Only a leaning brings `pauseAtLoad` about. */
export type Fault = keyof typeof FAULTS | 'pauseAtLoad';
export type Action = keyof typeof TRAFFIC | keyof typeof UPSETS;
export type Plan = ReturnType<typeof drawPlan>;

/** Overrules a part of what the seed decides, to make a rare situation likely. */
export interface Leaning extends Partial<Pick<Plan, 'nodes' | 'snapshots' | 'toolTimeoutMs'>> {
  partitions?: number;
  faults?: Partial<Plan['faults']>;
  actions?: Partial<Plan['actions']>;
  /** Played before the random steps, with no faults but its own, once the nodes have shared the partitions. */
  opening?(stage: Stage): Promise<void>;
}

export interface Stage {
  fleet: Fleet;
  advance(ms: number): Promise<void>;
  /** Has a worker make a call that the policy allows, and that succeeds after this long. */
  call(key: string, takesMs: number): void;
}

/** What a seed decides before its run begins. */
export function planFor(dice: Dice, { partitions, faults, actions, opening, ...rest }: Leaning): Plan {
  const plan = drawPlan(dice, partitions ?? dice.pick([1, 2, 5]));
  return { ...plan, ...rest, faults: { ...plan.faults, ...faults }, actions: { ...plan.actions, ...actions } };
}

function drawPlan(dice: Dice, partitions: number) {
  const tuning = { passivateAfterMs: dice.pick([20, 30_000]), maxActiveActors: dice.pick([1, 1000]) };
  const usual = shardSettings(tuning, partitions);
  return {
    faults: { ...dice.some(FAULTS), pauseAtLoad: 0 },
    actions: { ...TRAFFIC, ...dice.some(UPSETS) },
    toolTimeoutMs: TOOL_TIMEOUT_MS,
    settings: {
      ...usual,
      budget: { ...usual.budget, ...smallBudget(dice) },
      lingerMs: dice.pick([0, 50]),
      maxSleepMs: Infinity,
      // The end of a run skips weeks for each wait that is left, and the whole trail is judged after that.
      auditRetentionMs: 100 * 365 * 86_400_000,
    },
    shards: dice.between(1, Math.min(partitions, 2)),
    nodes: dice.between(1, 3),
    maxBytes: dice.pick([4096, 2 ** 20]),
    snapshots: { slackBytes: dice.pick([0, 20_000]), chunkBytes: dice.pick([500, 6000]) },
    /** Whether the server filters by subject, as it does from 2.10 on. */
    filters: dice.chance(0.5),
    /** Whether news comes from a producer that knows nothing of callboard. */
    plain: dice.chance(0.5),
  };
}

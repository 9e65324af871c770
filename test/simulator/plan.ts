import { shardSettings } from '../../src/system/options.js';
import type { Dice } from './dice.js';
import type { Faults } from './process.js';

const FAULTS: Faults = {
  failedCommit: 0.05,
  ambiguousCommit: 0.05,
  slowCommit: 0.3,
  failedLoad: 0.1,
  delayedMessage: 0.15,
  deathAtMessage: 0.01,
  crashAtCommit: 0.015,
};
const TRAFFIC = { send: 10, publish: 3, wait: 6, ask: 1, rest: 0.5, inspect: 1, repeat: 1.5, decide: 4, lockdown: 0.2 };
const UPSETS = { killShard: 1, crash: 0.7, stop: 0.3, jump: 0.5, deploy: 1, withdraw: 0.5 };

export type Action = keyof typeof TRAFFIC | keyof typeof UPSETS;

/** Sizes at which a short run has many folds, and groups that fill up. */
export const smallBudget = (dice: Dice) => ({
  unfoldedBytes: dice.pick([2000, 20_000, 2 ** 24]),
  groupBytes: dice.pick([1000, 2 ** 23]),
});

/** What a seed decides before its run begins. One run in ten has no faults, so that nothing in it may be late. */
export function planFor(dice: Dice) {
  const punctual = dice.chance(0.1);
  const faults: Partial<Faults> = punctual ? {} : dice.some(FAULTS);
  const actions = { ...TRAFFIC, ...(!punctual && dice.some(UPSETS)) } as Record<Action, number>;
  const partitions = dice.pick([1, 2, 5]);
  const tuning = { passivateAfterMs: dice.pick([20, 30_000]), maxActiveActors: dice.pick([1, 1000]) };
  const usual = shardSettings(tuning, partitions);
  const settings = {
    ...usual,
    budget: { ...usual.budget, ...smallBudget(dice) },
    lingerMs: punctual ? 0 : dice.pick([0, 50]),
    maxSleepMs: Infinity,
  };
  const shards = dice.between(1, Math.min(partitions, 3));
  return { punctual, faults, actions, layout: { settings, shards } };
}

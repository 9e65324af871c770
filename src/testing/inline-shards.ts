import { runAgents } from '../actor/running-agent.js';
import type { Agent } from '../agent/define-agent.js';
import type { Clock } from '../base/clock.js';
import type { LaunchShard, ShardLaunch } from '../shard/host/shard-thread.js';
import { Shard, type ShardDeps } from '../shard/shard.js';
import { createCell, TurnCell } from '../shard/turn-cell.js';
import { FoldedFiles } from '../store/lmdb-records.js';

/**
 * Runs the real shards in this thread. Messages pass through the clock, in order, as they would through a port.
 * `equip` gives a shard its own watch, or folded records to read.
 */
export function inlineShards(
  definitions: readonly Agent[],
  clock: Clock,
  equip?: (launch: ShardLaunch) => Partial<Pick<ShardDeps, 'watch' | 'openFolded'>>,
): LaunchShard {
  const agents = runAgents(definitions);
  return (launch) => {
    const { settings, hints, verdicts, onMessage } = launch;
    let alive = true;
    const whileAlive = (callback: () => void) => (): void => {
      if (alive) callback();
    };
    const ownClock: Clock = {
      now: () => clock.now(),
      random: () => clock.random(),
      soon: (callback) => clock.soon(whileAlive(callback)),
      after: (delayMs, callback) => clock.after(delayMs, whileAlive(callback)),
    };
    const shard = new Shard({
      agents,
      settings,
      hints,
      clock: ownClock,
      watch: new TurnCell(createCell(), verdicts, undefined),
      openFolded: new FoldedFiles().open,
      ...equip?.(launch),
      post: (message) => ownClock.soon(() => onMessage(message)),
    });
    return {
      post: (message) => ownClock.soon(() => shard.receive(message)),
      async destroy() {
        alive = false;
      },
    };
  };
}

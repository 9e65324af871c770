import { type RunningAgent, runAgents } from '../actor/running-agent.js';
import type { Agent } from '../agent/define-agent.js';
import type { Clock } from '../base/clock.js';
import type { LaunchShard, ShardLaunch } from '../shard/host/shard-thread.js';
import { Shard } from '../shard/shard.js';
import { createCell, TurnCell } from '../shard/turn-cell.js';
import type { OpenFolded } from '../store/store.js';

/**
 * Runs the real shards in this thread. Messages pass through the clock, in order, as they would through a port.
 */
export function inlineShards(
  definitions: readonly Agent[] | Map<string, RunningAgent>,
  clock: Clock,
  openFolded: OpenFolded,
  cellOf: (launch: ShardLaunch) => Int32Array = createCell,
): LaunchShard {
  const agents = definitions instanceof Map ? definitions : runAgents(definitions);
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
      watch: new TurnCell(cellOf(launch), verdicts, undefined),
      openFolded,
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

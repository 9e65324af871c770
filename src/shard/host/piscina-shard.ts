import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import type { Agent } from '../../agent/define-agent.js';
import { realClock, within } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import type { FromShard } from '../messages.js';
import { createCell, turnIn } from '../turn-cell.js';
import type { MarkerMessage } from '../turn-marker.js';
import type { ShardTask } from '../worker.js';
import type { CrashMarkers } from './crash-markers.js';
import type { HeapLimit } from './heap-limit.js';
import { MarkerRelay } from './marker-relay.js';
import type { ShardPools } from './shard-pools.js';
import type { Death, LaunchShard } from './shard-thread.js';
import { watchShard } from './watchdog.js';

/**
 * A thread that is terminated inside some of LMDB's native calls aborts the process. So a healthy shard gets this long to
 * notice that its port has closed, and to stop between two steps.
 */
const WIND_DOWN_MS = 1000;

function reasonOf(error: unknown, heap: HeapLimit): string {
  if ((error as { code?: string } | undefined)?.code === 'ERR_WORKER_OUT_OF_MEMORY') {
    return `ran out of memory: its shard's heap passed ${heap.mb} MiB (${heap.setting})`;
  }
  return `crashed its worker thread: ${messageOf(error)}`;
}

/** Runs each shard as the one task of its pool. */
export function piscinaShards(pools: ShardPools, agents: readonly Agent[], markers?: CrashMarkers): LaunchShard {
  const { agentsFile, heap } = pools;
  return ({ index, settings, hints, verdicts, onMessage, onDeath }) => {
    const pool = pools.take();
    const { port1: port, port2 } = new MessageChannel();
    const cell = createCell();
    const marking = markers?.markerFor(index);
    const relay = marking && 'record' in marking ? new MarkerRelay(marking.record) : undefined;
    const receive = (message: FromShard | MarkerMessage): void =>
      message.type === 'marker' ? void relay!.take(message.mark) : onMessage(message);
    const abort = new AbortController();
    let stopping = false;
    let ending: Promise<void> | undefined;
    const end = (windDownMs: number): Promise<void> => {
      stopWatching();
      port.close();
      ending ??= (stopping ? task : pools.untilLoaded(pool).then(() => within(realClock, windDownMs, task))).then(
        () => {
          abort.abort();
          return pool.destroy();
        },
      );
      return ending;
    };
    const die = (death: Death): void => {
      if (ending) return;
      for (let last = receiveMessageOnPort(port); last; last = receiveMessageOnPort(port)) receive(last.message);
      stopping = false;
      void end(0);
      onDeath(death);
    };
    const crash = (error: unknown): void =>
      die({ reason: reasonOf(error, heap), turn: turnIn(cell), certain: false, error });
    const stopWatching = watchShard(cell, agents, heap, die);
    port.on('message', (message) => {
      if (message.type === 'stopped') stopping = true;
      receive(message);
    });
    pool.on('error', crash);
    const given: ShardTask = {
      port: port2,
      agentsFile,
      settings,
      cell,
      hints,
      verdicts,
      marker: marking && ('path' in marking ? marking : { forMs: marking.forMs, stored: relay!.stored }),
    };
    const task = pools.run(pool, given, { transferList: [port2] as never, signal: abort.signal }).catch(crash);
    return { post: (message) => port.postMessage(message), destroy: () => end(WIND_DOWN_MS) };
  };
}

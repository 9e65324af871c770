import type { Agent } from '../../agent/define-agent.js';
import { stepOf, turnIn } from '../turn-cell.js';
import type { HeapLimit } from './heap-limit.js';
import type { Death } from './shard-thread.js';

/** How long a shard may be silent outside a turn. The longest legitimate silence is opening a large partition. */
const MAX_SILENCE_MS = 120_000;

/** Growth in memory below this could be the ordinary work of the other threads. */
const MIN_GROWTH_MB = 256;

const residentMb = (): number => process.memoryUsage.rss() / 2 ** 20;

/**
 * Calls `onStuck` once if a shard stays in one turn for longer than its agent allows, or if memory grows too much
 * during one turn. Returns a function that stops watching.
 */
export function watchShard(
  cell: Int32Array,
  agents: readonly Agent[],
  heap: HeapLimit,
  onStuck: (death: Death) => void,
): () => void {
  // The heap's own limit does not count buffers, and a Map or array that doubles across it aborts the whole process.
  const maxGrowthMb = Math.max(Math.floor(heap.mb / 2), MIN_GROWTH_MB);
  const shortestMs = Math.min(...agents.map(({ supervision }) => supervision.turnTimeoutMs));
  const intervalMs = Math.min(Math.max(shortestMs / 4, 5), 50);
  let step = stepOf(cell);
  let stuckMs = 0;
  let startMb = 0;
  const timer = setInterval(() => {
    // This counts ticks, not elapsed time, so that a pause of the whole process is not blamed on a turn.
    stuckMs = stepOf(cell) === step ? stuckMs + intervalMs : 0;
    step = stepOf(cell);
    const turn = turnIn(cell);
    const limitMs = (turn && agents[turn.agentIndex]?.supervision.turnTimeoutMs) ?? MAX_SILENCE_MS;
    // The baseline is the lowest reading in this turn, because a replaced shard may still be releasing memory.
    const nowMb = turn ? residentMb() : 0;
    startMb = stuckMs === 0 || startMb === 0 ? nowMb : Math.min(startMb, nowMb);
    const late = stuckMs >= limitMs;
    const growing = nowMb - startMb > maxGrowthMb;
    if (!(late || growing) || stepOf(cell) !== step) return;
    clearInterval(timer);
    let reason = turn ? `timed out: it ran for more than ${limitMs} ms (turnTimeoutMs)` : 'stopped answering';
    if (!late)
      reason = `ran out of memory: the process grew by more than ${maxGrowthMb} MiB during it (${heap.setting})`;
    // Memory is measured for the whole process, so another thread may have taken it.
    onStuck({ reason, turn, certain: late });
  }, intervalMs).unref();
  return () => clearInterval(timer);
}

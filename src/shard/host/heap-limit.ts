// V8's heap flags hold for every thread of a process, and win over the limit that a worker is started with.

import { getHeapStatistics } from 'node:v8';
import { CallboardError } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';

export const DEFAULT_HEAP_MB = 1024;
/** The limit that V8 reports includes the young generation, which is seldom larger than this. */
const MAX_YOUNG_MB = 768;

/** The flag that sets the heap of this process, if there is one. */
function heapFlag(): { name: string; mb: number } | undefined {
  // The last value counts, and the command line comes after the environment. 0 means no flag.
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ').replaceAll('_', '-');
  const valueFor = (name: string): number =>
    Number([...flags.matchAll(new RegExp(`${name.slice(1)}="?(\\d+)`, 'g'))].at(-1)?.[1] ?? 0);
  const limitMb = Math.floor(getHeapStatistics().heap_size_limit / 2 ** 20);
  const mb = valueFor('--max-old-space-size');
  // A program may have changed NODE_OPTIONS for its child processes, so the flag counts only if V8's limit agrees.
  if (mb > 0 && mb <= limitMb && limitMb <= mb + MAX_YOUNG_MB) return { name: '--max-old-space-size', mb };
  return valueFor('--max-heap-size') === limitMb ? { name: '--max-heap-size', mb: limitMb } : undefined;
}

/** The heap that each shard really has. `setting` names the option or flag that changes it. */
export interface HeapLimit {
  mb: number;
  setting: string;
}

/** Throws if a flag leaves shards less than `shardHeapMb`, and warns if it gives them more. */
export function heapLimit(shardHeapMb: number | undefined, logger: Logger): HeapLimit {
  const flag = heapFlag();
  if (flag === undefined) return { mb: shardHeapMb ?? DEFAULT_HEAP_MB, setting: 'shardHeapMb' };
  if (shardHeapMb !== undefined && shardHeapMb !== flag.mb) {
    const conflict =
      `\`shardHeapMb\` is ${shardHeapMb}, but Node runs with ${flag.name}=${flag.mb}, which sets the heap of every ` +
      'thread. Remove the flag from NODE_OPTIONS or the command line, or leave `shardHeapMb` out.';
    if (flag.mb < shardHeapMb) throw new CallboardError('INVALID_OPTION', conflict);
    logger.warn({ reason: conflict }, 'shardHeapMb has no effect');
  }
  return { mb: flag.mb, setting: flag.name };
}

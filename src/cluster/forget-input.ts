import { sleep } from '../base/clock.js';
import { CallboardError } from '../base/errors.js';
import { SERVER_BLOCK_BYTES } from '../nats/streams.js';
import { paddingOf } from './bundle.js';
import type { BundleWriter } from './bundle-writer.js';
import type { ClusterDeps } from './deps.js';
import { nextSequence } from './offset.js';
import type { Roster } from './roster.js';

const POLL_MS = 100;
const PADDING_BYTES = 256 * 1024;
/** How much of a stream with a limit the padding may take at one time. Producers need the rest. */
const PADDING_SHARE = 1 / 4;

/**
 * Resolves when all that the input stream has now has been trimmed, and the server has removed the files that held it.
 * A bound stream is not the system's to trim, so for one it resolves when neither a partition nor a backup needs that.
 * `partition` is one of this node's own, so that on newer servers no other node reads the padding.
 */
export async function forgetInput(
  { streams, inputStream, bound, clock }: ClusterDeps,
  { bundles, roster }: { bundles: BundleWriter; roster: Pick<Roster, 'cursors'> },
  partition: number,
): Promise<void> {
  /** Resolves to whether the stream is empty. A replicated 2.9 stream always keeps its last message, so one is added. */
  async function untilTrimmed(): Promise<boolean> {
    await bundles.post(partition, paddingOf(0), true);
    const { last: end } = await streams.span(inputStream);
    for (; !bundles.publisher.closed; await sleep(clock, POLL_MS)) {
      const span = bound ? undefined : await streams.span(inputStream);
      if ((span?.first ?? nextSequence(Math.min(...roster.cursors))) >= end) return !span || span.first > span.last;
    }
    throw new CallboardError('STOPPED', 'the system is stopped.');
  }
  if (await untilTrimmed()) return;
  // The server keeps a trimmed message's bytes for as long as the same file has a later one. Padding fills that file.
  const { maxBytes = Infinity } = await streams.span(inputStream);
  const roundBytes = Math.min(maxBytes * PADDING_SHARE, SERVER_BLOCK_BYTES);
  const padding = paddingOf(Math.floor(Math.min(PADDING_BYTES, streams.maxBytes, roundBytes)));
  for (let left = SERVER_BLOCK_BYTES; left > 0; ) {
    for (const end = left - roundBytes; left > end; left -= padding.length)
      await bundles.post(partition, padding, true);
    if (await untilTrimmed()) return;
  }
}

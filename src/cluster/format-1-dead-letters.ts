import { CallboardError } from '../base/errors.js';
import type { NatsStreams } from '../nats/nats-streams.js';
import type { ReadShelf } from '../store/format-1-shelves.js';
import type { Names } from './names.js';

/** Reads a block of format 1's dead letters. It is in pieces, whose subjects name the block and their first byte. */
export function shelfReader(streams: NatsStreams, names: Names): ReadShelf {
  const stream = names.stream('DEAD');
  return async ({ name, bytes }) => {
    const pieces: Uint8Array[] = [];
    for (let at = 0; at < bytes; at += pieces.at(-1)!.length) {
      const piece = await streams.lastOn(stream, names.deadLetters(name, at));
      if (!piece?.data.length)
        throw new CallboardError(
          'STORE_FAILED',
          `the dead letters up to ${name} are gone from the stream ${stream}. Restore it.`,
        );
      pieces.push(piece.data);
    }
    return Buffer.concat(pieces);
  };
}

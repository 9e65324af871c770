import { CallboardError } from '../../src/base/errors.js';
import { decodeMessage } from '../../src/event/decode.js';
import type { EncodedMessage } from '../../src/event/encode.js';
import { encodeHeaderBlock } from '../../src/event/headers.js';

export const FORMATS = ['json', 'msgpack', 'protobuf'] as const;
export const LAYOUTS = FORMATS.flatMap((format) =>
  (['structured', 'binary'] as const).map((mode) => ({ format, mode })),
);

export const BASE = { specversion: '1.0', id: 'e1', source: '/lobby', type: 'door.opened' } as const;
export const BINARY = { 'ce-specversion': '1.0', 'ce-id': 'e1', 'ce-source': '/lobby', 'ce-type': 'door.opened' };

export const json = (fields: object) => JSON.stringify({ ...BASE, ...fields });
export const hex = (digits: string) => new Uint8Array(Buffer.from(digits.replaceAll(' ', ''), 'hex'));

export function nested(levels: number): unknown {
  return levels === 0 ? 1 : [nested(levels - 1)];
}

/** Decodes as the runtime does, from the middle of a larger buffer, which is overwritten afterwards. */
export function receive({ headers, body }: EncodedMessage, block: Uint8Array = encodeHeaderBlock(headers)) {
  const noise = Buffer.from('["\\\n:,]');
  const buffer = Buffer.concat([noise, block, body, noise]);
  try {
    return decodeMessage(buffer, noise.length, noise.length + block.length, buffer.length - noise.length);
  } finally {
    buffer.fill(0xee);
  }
}

/** The code and message of the CallboardError that `run` must throw. */
export function refusal(run: () => unknown): string {
  try {
    run();
  } catch (error) {
    if (error instanceof CallboardError) return `${error.code}: ${error.message}`;
    throw error;
  }
  throw new Error('nothing was refused');
}

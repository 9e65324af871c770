/** What every conversation is answered, and how fast. */
export interface Pace {
  conversations: number;
  /** How long one reply lasts. */
  replyMs: number;
  piecesPerSecond: number;
}

export const piecesOf = ({ replyMs, piecesPerSecond }: Pace): number => Math.round((replyMs * piecesPerSecond) / 1000);

export const pieceOf = (index: number): string => `word${index % 10} `;

export const tokenOf = (conversation: number): string => `token-of-caller-${conversation}`;

/** What stands between a client and the provider. */
export const WAYS = {
  provider: 'nothing',
  'do-stream': "a route on the provider's package alone, which keeps nothing",
  'stream-text': "a route on the AI SDK's `streamText`, which keeps nothing",
  embedded: 'callboard, on the embedded store',
  jetstream: 'callboard, on JetStream',
} as const;

export type Way = keyof typeof WAYS;

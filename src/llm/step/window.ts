// Fits the messages to what a model is given at once. An exchange is a user's message with all that follows it, and stays
// or goes whole, since providers refuse a result without its call.
import { MAX_WINDOW } from '../conversation/limits.js';
import { shortened } from '../conversation/tool-content.js';
import type { ModelMessage } from '../engine/engine.js';
import { estimateTokens } from '../spending.js';
import { withoutFiles } from './history.js';

/** What the model sees of the earlier messages. */
export interface HistorySettings {
  maxTokens: number;
  /** Counting the user's messages, the model's and the tools' results. */
  maxMessages: number;
  /** Another way to give `maxTokens`, at four bytes a token. */
  maxBytes: number;
  /** What no longer fits is summarised by the model, and else left out. */
  summarise: boolean;
}

export type Exchanges = ModelMessage[][];

/** In bytes. Every old result is cut to the first before any is cut to the second. */
const RESULT_SIZES = [4000, 300];

export function exchangesOf(messages: readonly ModelMessage[]): Exchanges {
  const exchanges: Exchanges = [];
  for (const message of messages) {
    if (message.role === 'user' || exchanges.length === 0) exchanges.push([]);
    exchanges.at(-1)!.push(message);
  }
  return exchanges;
}

/** `engineData` repeats the text and the calls. */
const tokensIn = (message: ModelMessage): number =>
  estimateTokens(
    message.role === 'assistant'
      ? [message.text, message.toolCalls.map(({ tool, input }) => [tool, input])]
      : [message.role === 'tool' ? message.content : message.text, message.files],
  );

const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);

export const tokensOf = (messages: readonly ModelMessage[]): number => sum(messages.map(tokensIn));

function cutTo(message: ModelMessage, size: number): ModelMessage {
  const cut = message.role === 'tool' ? { ...message, content: shortened(message.content, size) } : message;
  return size === RESULT_SIZES.at(-1) ? withoutFiles(cut) : cut;
}

export const smallest = (message: ModelMessage): ModelMessage => cutTo(message, RESULT_SIZES.at(-1)!);

/** Shortens results, the oldest first, and then takes out files, until the messages fit. It spares those from `upTo` on. */
export function shrink(messages: readonly ModelMessage[], maxTokens: number, upTo = messages.length): ModelMessage[] {
  const shrunk = [...messages];
  const tokens = messages.map(tokensIn);
  let excess = sum(tokens) - maxTokens;
  for (const size of RESULT_SIZES) {
    for (let at = 0; at < upTo && excess > 0; at++) {
      const message = messages[at]!;
      if (message.role === 'assistant') continue;
      // The last to be cut loses no more than it must.
      const spare =
        message.role === 'tool' ? Math.floor(message.content.length * (1 - (excess + 20) / tokens[at]!)) : 0;
      shrunk[at] = cutTo(message, size === RESULT_SIZES[0] ? Math.max(size, spare) : size);
      const now = tokensIn(shrunk[at]!);
      excess -= tokens[at]! - now;
      tokens[at] = now;
    }
  }
  return shrunk;
}

/**
 * How many of the oldest exchanges must go, as the rest would not fit even with their results shrunk. `share` is how much
 * of the room to fill if any must: a half, where each such loss costs a summary.
 */
export function countExcess(
  exchanges: Exchanges,
  { maxTokens, maxMessages }: Pick<HistorySettings, 'maxTokens' | 'maxMessages'>,
  share: number,
): number {
  const total = { tokens: 0, messages: 0, bytes: 0 };
  let fitting = 0;
  for (const [at, exchange] of exchanges.toReversed().entries()) {
    total.tokens += tokensOf(exchange.map(smallest));
    total.messages += exchange.length;
    total.bytes += sum(exchange.map((message) => (message.role === 'tool' ? message.content.length : 0)));
    const load = Math.max(total.tokens / maxTokens, total.messages / maxMessages, total.bytes / MAX_WINDOW.bytes);
    if (load <= share) fitting = at + 1;
    if (load > 1) return exchanges.length - fitting;
  }
  return 0;
}

import { interruptible } from '../../base/streams.js';
import { type ConversationAddress, type IncomingMessage, parse, SCHEMAS } from '../address.js';
import type { ConversationReader } from '../conversation/reader.js';
import { replayedIn, type WholeExchange } from '../conversation/record.js';
import { answerOf } from '../ui/answer.js';
import { ChunkWriter } from '../ui/chunk-writer.js';
import type { UiChunk, UiMessage } from '../ui/protocol.js';
import { type Conversations, noMessage } from './conversations.js';
import { Follower } from './follower.js';
import { submit } from './submit.js';

/** How an orchestrator's `stream` and `resume` follow a reply. */
export interface StreamOptions {
  /** Ends the stream. The message goes on. */
  signal?: AbortSignal | undefined;
  /** Goes on while the message waits for a person. By default the stream ends there, so that they can write again. */
  throughWaits?: boolean | undefined;
}

export interface ResumeOptions extends StreamOptions {
  /** The reply as a page has it, with the confirmations that it has answered. Only what that lacks is sent. */
  shown?: UiMessage | undefined;
}

interface Source {
  conversations: Conversations;
  key: string;
  reader: ConversationReader;
}

async function* chunksOf(
  { conversations, key, reader }: Source,
  all: readonly WholeExchange[],
  { throughWaits, shown }: ResumeOptions,
  ended: AbortSignal,
): AsyncGenerator<UiChunk> {
  const answered = new Set(
    shown?.parts.flatMap((part) => (part.state === 'approval-responded' && part.approval?.id) || []),
  );
  for (const whole of all) {
    const follower = new Follower(conversations, key, reader, whole, true, ended);
    const writer = new ChunkWriter(shown);
    try {
      for (;;) {
        const answer = answerOf(follower.whole, follower.draft, answered);
        const last = answer.done || (answer.parked && !throughWaits);
        yield* writer.write(answer, last);
        if (last) break;
        if (!(await follower.next())) return;
      }
    } finally {
      follower.close();
    }
  }
}

function streamOf(
  source: Source,
  all: readonly WholeExchange[],
  options: ResumeOptions,
): AsyncIterableIterator<UiChunk> {
  return interruptible(options.signal, (ended) => {
    const chunks = chunksOf(source, all, options, ended);
    // A generator that rests at a `yield` hears of nothing, and would keep its follower.
    ended.addEventListener('abort', () => void chunks.return(undefined).catch(() => {}));
    return chunks;
  });
}

export async function streamReply(conversations: Conversations, message: IncomingMessage, options: StreamOptions) {
  const { key, receipt } = await submit(conversations, message, true);
  if (!('exchange' in receipt)) throw noMessage(receipt.id);
  const { exchange } = receipt;
  const reader = conversations.reader(key, { stale: true });
  const all = exchange.steps === 0 ? [{ exchange, steps: [] }] : (await reader.whole([exchange.number])).all;
  return streamOf({ conversations, key, reader }, all, options);
}

/**
 * With no `id`, all that a page may have missed. That includes the latest message even if it is done, since it may have
 * ended while the page was loading or cut off.
 */
export async function resumeReplies(
  conversations: Conversations,
  address: ConversationAddress & { id?: string | undefined },
  options: ResumeOptions,
): Promise<AsyncIterableIterator<UiChunk> | undefined> {
  const { id } = parse(SCHEMAS.cancellation, address);
  const key = await conversations.keyOf(address);
  if (id !== undefined) {
    const { number, reader } = await conversations.find(key, id);
    const { all } = await reader.whole([number]);
    if (all.length === 0) throw noMessage(id);
    return streamOf({ conversations, key, reader }, all, options);
  }
  const opened = await conversations.open(key);
  if (!opened?.conversation.count) return undefined;
  const numbers = replayedIn(opened.conversation);
  const { reader } = opened;
  return streamOf({ conversations, key, reader }, (await reader.whole(numbers)).all, options);
}

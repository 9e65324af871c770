import { type ConversationAddress, type ListOptions, type PageOptions, parse, SCHEMAS } from '../address.js';
import { type Conversation, type Reply, replayedIn, replyOf, type WholeExchange } from '../conversation/record.js';
import type { ModelFile, Usage } from '../engine/engine.js';
import type { Conversations } from './conversations.js';

/** A page of all that was said in a conversation, oldest first. */
export interface Transcript {
  history: { role: 'user' | 'assistant'; text: string; files?: ModelFile[] }[];
  /** One for each of the person's messages, done or not. */
  replies: Reply[];
  /** Present if there are earlier messages. Give it back to get them. */
  before?: number;
  /** Of the whole conversation. */
  usage?: Usage;
}

/** A conversation as its caller's list shows it. */
export interface ConversationSummary {
  conversation: string;
  /** How its first message begins. */
  title: string;
  /** In RFC 3339. */
  updatedAt: string;
  /** How many messages the person has sent, and how many of them are not done. */
  messages: number;
  open: number;
  usage: Usage;
}

/** A page of a caller's conversations, the latest first. */
export interface ConversationList {
  conversations: ConversationSummary[];
  /** Present if there are more. Give it back to get them. */
  after?: string;
}

/** A page is read in parts of this many exchanges, and ends early once it holds this many characters. */
const PART = { exchanges: 10, characters: 4 * 2 ** 20 };
const ACTORS_AT_ONCE = 1000;

/** `withReplayed` adds to the latest page the earlier exchanges that `resume` would stream, so that a page has their place. */
export async function readPage(
  conversations: Conversations,
  address: ConversationAddress & PageOptions,
  withReplayed = false,
): Promise<{ all: WholeExchange[] } & Pick<Transcript, 'before' | 'usage'>> {
  const { before = Infinity, limit } = parse(SCHEMAS.page, address);
  const opened = await conversations.open(await conversations.keyOf(address));
  if (!opened) return { all: [] };
  const { count, usage } = opened.conversation;
  const all: WholeExchange[] = [];
  let next = Math.min(count, before - 1);
  const first = Math.max(next - limit + 1, 1);
  for (let characters = 0; next >= first && characters < PART.characters; ) {
    const from = Math.max(next - PART.exchanges + 1, first);
    const part = await opened.reader.whole(Array.from({ length: next - from + 1 }, (_, at) => from + at));
    characters += JSON.stringify(part.all).length;
    all.unshift(...part.all);
    next = from - 1;
  }
  const earlier =
    withReplayed && before === Infinity ? replayedIn(opened.conversation).filter((number) => number <= next) : [];
  all.unshift(...(await opened.reader.whole(earlier.filter(Boolean))).all);
  return { all, ...(next > 0 && { before: next + 1 }), usage };
}

export function transcriptOf({ all, ...rest }: Awaited<ReturnType<typeof readPage>>): Transcript {
  const history = all.flatMap(({ exchange: { text, files, ending }, steps }): Transcript['history'] => [
    ...(text || files ? [{ role: 'user', text, ...(files && { files }) } as const] : []),
    ...steps
      .map(({ message }) => (message.toolCalls.length === 0 && ending?.cut ? ending.text! : message.text))
      .flatMap((said) => (said ? [{ role: 'assistant', text: said } as const] : [])),
  ]);
  return { history, replies: all.map(({ exchange }) => replyOf(exchange)), ...rest };
}

const placeOf = ({ updatedAt, conversation }: ConversationSummary): string => `${updatedAt} ${conversation}`;

/** Actors are listed by key, so the caller's are all read, and only the page is kept. */
export async function listConversations(conversations: Conversations, options: ListOptions): Promise<ConversationList> {
  const { system, agent } = conversations;
  const { limit, after, ...owner } = parse(SCHEMAS.list, options);
  const prefix = (await conversations.keyOf({ ...owner, conversation: '-' })).slice(0, -1);
  let found: ConversationSummary[] = [];
  for (let last: string | undefined; ; ) {
    const actors = await system.actors({ agent, prefix, limit: ACTORS_AT_ONCE, after: last });
    if (actors.length === 0) break;
    last = actors.at(-1)!.key;
    for (const { key, context } of actors) {
      const { title, updatedAt = 0, count = 0, open, usage } = context as unknown as Conversation;
      if (count === 0) continue;
      const conversation = key.slice(prefix.length).replace(/%2[5F]/g, decodeURIComponent);
      const about = { title: title?.[1] ?? '', updatedAt: new Date(updatedAt).toISOString() };
      const summary = { conversation, ...about, messages: count, open: open.length, usage };
      if (after === undefined || placeOf(summary) < after) found.push(summary);
    }
    found = found.sort((a, b) => (placeOf(a) < placeOf(b) ? 1 : -1)).slice(0, limit + 1);
  }
  return { conversations: found.slice(0, limit), ...(found.length > limit && { after: placeOf(found[limit - 1]!) }) };
}

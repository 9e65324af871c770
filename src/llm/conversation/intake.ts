// How a conversation takes in messages and files.
import { REDACTED } from '../../base/scrub.js';
import { NO_USAGE } from '../spending.js';
import type { DataOf } from './events.js';
import { PIECE_BYTES } from './files.js';
import { MAX_CONVERSATION_FILE_BYTES, MAX_ID_LENGTH, MAX_OPEN, MAX_QUEUED } from './limits.js';
import { advance } from './loop.js';
import { digestOf, type Exchange, NAMES, type OpenMessage, type Reply, replyOf } from './record.js';
import { couldBe } from './secrets.js';
import { errorResult } from './tool-content.js';
import type { ConversationTurn } from './turn.js';

/** `settled` is a message that can no longer be replaced, and `files` one whose files the conversation does not have. */
export type Refusal = 'busy' | 'conflict' | 'settled' | 'files';

/** What the sender of a message is told at once, since a reply can take longer than an ask may wait. */
export type Receipt = Reply | { exchange: Exchange } | { id: string; refused: Refusal };

type Message = DataOf<'conversation.message'> & { id: string };

const digestOfMessage = ({ text, files = [] }: Pick<Message, 'text' | 'files'>): string =>
  digestOf([text, ...files.map(({ id }) => id)].join('\0'));

/** A message has no digest once a secret is taken out of it, or if release 0.1.0 kept none. */
function isSame(earlier: Exchange, text: string, digest: string): boolean {
  if (earlier.digest) return digest === earlier.digest || digest === digestOfMessage(earlier);
  return !earlier.text.includes(REDACTED) || couldBe(earlier.text, text);
}

/** `more` is for the open message, if this makes one. */
export function receive(
  turn: ConversationTurn,
  event: { id: string; data: DataOf<'conversation.message'> },
  more?: Partial<OpenMessage>,
): Receipt {
  const id = event.data.id ?? (event.id.length <= MAX_ID_LENGTH ? event.id : digestOf(event.id));
  const taken = take(turn, { ...event.data, id }, more);
  if (taken === 0) return { id, status: 'forgotten', done: true };
  if (typeof taken === 'string') {
    turn.announce(id, 'refused');
    return { id, refused: taken };
  }
  const exchange = turn.exchange({ number: taken });
  // The receipt of a new message says `queued`, even if it begins in this turn.
  const receipt = event.data.stream ? { exchange } : replyOf(exchange);
  advance(turn, taken);
  return receipt;
}

/** A sub-agent's task. Its ask stays open until the answer. */
export function takeTask(turn: ConversationTurn, event: { id: string; data: DataOf<'conversation.delegate'> }): void {
  const { parent, maxTokens, account, injection } = event.data;
  receive(turn, event, { parent: { ...parent, asker: turn.scope.asker() }, maxTokens, account, injection });
}

/** Returns the number of the message's exchange. */
function take(turn: ConversationTurn, message: Message, more: Partial<OpenMessage> | undefined): number | Refusal {
  const { conversation } = turn;
  const { id, text, files, channel, caller, stream } = message;
  const digest = digestOfMessage(message);
  const known = turn.get<number>(NAMES.id(digestOf(id)));
  if (known === 0) return 0;
  const earlier = known === undefined ? undefined : turn.exchange({ number: known });
  const same = earlier && isSame(earlier, text, digest);
  if (earlier && (!message.replace || (same && !earlier.ending))) return same ? earlier.number : 'conflict';

  const queued = conversation.open.filter(({ phase }) => phase === 'queued');
  if (queued.length >= MAX_QUEUED || conversation.open.length >= MAX_OPEN) return 'busy';
  if (files?.some((file) => turn.get(NAMES.file(file.id)) === undefined)) return 'files';
  const at = turn.scope.now();
  const open = { version: 0, phase: 'queued', since: at, principal: turn.scope.caller(), stream } as const;
  const begin = (number: number): number => {
    conversation.open.push({ number, ...open, usage: NO_USAGE, injection: [], calls: [], ...more });
    return number;
  };
  if (earlier && same && earlier.number === conversation.count && turn.hasCalls(earlier))
    return begin(reopen(turn, earlier));
  if (earlier && !rewind(turn, earlier.number)) return 'settled';
  const number = ++conversation.count;
  const state = { version: 0, steps: 0, progress: 'queued', waits: {} } as const;
  const exchange: Exchange = {
    number,
    id,
    digest,
    text,
    ...(files?.length && { files }),
    channel,
    caller,
    at,
    ...state,
  };
  turn.put(NAMES.exchange(number), exchange);
  turn.put(NAMES.id(digestOf(id)), number);
  return begin(number);
}

/** Takes back an exchange's answer but not its calls, so that the model is asked again and no tool runs again. */
function reopen(turn: ConversationTurn, { number }: Exchange): number {
  const exchange = turn.edit({ number });
  const { message, calls } = turn.editStep(exchange);
  if (calls.length === 0) turn.put(NAMES.step(number, exchange.steps--), undefined);
  for (const [index, call] of calls.entries()) {
    if (call.result) continue;
    call.result = errorResult(
      message.toolCalls[index]!.tool,
      'OUTCOME_UNKNOWN',
      'the call was cancelled, and may have acted',
    );
    call.error = 'CANCELLED';
  }
  Object.assign(exchange, { ending: undefined, abandoned: false, progress: 'queued' });
  return number;
}

/** Removes the exchanges from this one on, unless the model would then forget what it has done, or has summarised them. */
function rewind(turn: ConversationTurn, from: number): boolean {
  const { conversation } = turn;
  const { count, window } = conversation;
  const removed: Exchange[] = [];
  for (let number = from; number <= count; number++) {
    const exchange = turn.exchange({ number });
    const summarised = exchange.steps > 0 && !window.includes(number);
    if (!exchange.ending || summarised || turn.hasCalls(exchange)) return false;
    removed.push(exchange);
  }
  for (const { number, id, steps } of removed) {
    for (const name of [NAMES.exchange(number), NAMES.id(digestOf(id))]) turn.put(name, undefined);
    if (steps > 0) turn.put(NAMES.step(number, 1), undefined);
  }
  conversation.count = from - 1;
  conversation.window = window.filter((number) => number < from);
  conversation.overtaken = conversation.overtaken.filter(({ number }) => number < from);
  if ((conversation.title?.[0] ?? 0) >= from) conversation.title = null;
  return true;
}

/** Stores a piece of a file, and says whether there was room. The file exists once it has its last piece. */
export function storePiece(turn: ConversationTurn, { file, index, data }: DataOf<'conversation.file'>): boolean {
  const { conversation, scope } = turn;
  const has = (piece: number): boolean => scope.attachment(NAMES.piece(file.id, piece)) !== undefined;
  if (has(index)) return true;
  const bytes = Buffer.from(data, 'base64');
  const left = file.size - index * PIECE_BYTES;
  if (conversation.fileBytes + left > MAX_CONVERSATION_FILE_BYTES || (index > 0 && !has(index - 1))) return false;
  conversation.fileBytes += bytes.length;
  scope.attach(NAMES.piece(file.id, index), bytes.toString('base64'));
  if (left <= PIECE_BYTES) turn.put(NAMES.file(file.id), file);
  return true;
}

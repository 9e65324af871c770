import { type MessageAddress, parse, SCHEMAS } from '../address.js';
import { type Reply, replyOf } from '../conversation/record.js';
import { type Conversations, noMessage } from './conversations.js';
import { Follower } from './follower.js';

/** A message's reply once it is done, `until` returns true, or `ended` has aborted. */
export async function awaitReply(
  conversations: Conversations,
  address: MessageAddress,
  ended: AbortSignal | undefined,
  until?: (reply: Reply) => unknown,
): Promise<Reply> {
  const { id } = parse(SCHEMAS.address, address);
  const key = await conversations.keyOf(address);
  const { number, reader } = await conversations.find(key, id);
  if (number === 0) return { id, status: 'forgotten', done: true };
  const exchange = await reader.exchange(number);
  if (exchange?.id !== id) throw noMessage(id);
  const follower = new Follower(conversations, key, reader, { exchange, steps: [] }, false, ended);
  try {
    for (;;) {
      const reply = replyOf(follower.whole.exchange);
      if (reply.done || until?.(reply) === true || !(await follower.next())) return reply;
    }
  } finally {
    follower.close();
  }
}

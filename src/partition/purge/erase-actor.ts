import { bucketIn } from '../../actor/actor-index.js';
import { decodeActor } from '../../actor/actor-record.js';
import { refusal } from '../../actor/answers.js';
import type { ReplyAddress } from '../../actor/mail.js';
import { mailOutput } from '../../actor/outputs.js';
import { chatHooksOf } from '../../agent/chat-hooks.js';
import { actorId } from '../../agent/keys.js';
import { completeEvent } from '../../event/complete.js';
import { OVERTAKEN } from '../kept-events.js';
import type { Purge, Purging } from './purging.js';

/** Tells whoever still waits for the actor's reply that none will come. */
export function refuseAsk({ env, answers }: Purging, { keptAs, ...to }: ReplyAddress): void {
  if (to.until > env.time) answers.give(to, refusal('NOT_FOUND', 'the actor was purged before it replied.'), 1);
}

/** A sub-agent would go on, and could act, for a conversation that no longer exists. */
function deleteDelegates({ env, outbox }: Purging, name: string, context: unknown): void {
  const definition = env.agents.get(name)?.definition;
  for (const { agent, key } of (definition && chatHooksOf(definition)?.delegatesOf(context)) ?? []) {
    const event = completeEvent({ type: 'conversation.delete' }, { id: env.newId, source: '/callboard' });
    outbox.add(mailOutput({ agent, key, event }, 1));
  }
}

/**
 * Removes all that can be found from an actor's key, but for its mail and its expiry, for which it returns where to look. It goes by the stored
 * record, because this code may be unable to run the actor. The actor must have no unsaved turns.
 */
export function eraseActor(partition: Purging, agent: string, key: string): Pick<Purge, 'mail' | 'doneAt'> {
  const { records, actors, calls, recent, wakes, mailboxes, index, history, attachments, env } = partition;
  const id = actorId(agent, key);
  const text = records.table('actors').get(id);
  const record = text === undefined ? undefined : decodeActor(text);
  const extras = record?.[3];
  if (record) index.move(agent, id, index.find(id, bucketIn(record)), undefined, undefined);
  for (const call of extras?.calls ?? []) calls.cancel(call.id, true);
  for (const ask of extras?.asks ?? []) refuseAsk(partition, ask);
  if (record) deleteDelegates(partition, agent, record[2]);
  calls.history.forget(id);
  history.forget(id);
  attachments.forget(id);
  recent.forget(id, extras?.remembered);
  records.table('kept').delete(OVERTAKEN + id);
  const mail = mailboxes.erase(id);
  wakes.set(id, Infinity);
  actors.erase(agent, key);
  env.watchers.erased(id);
  return { mail, doneAt: extras?.doneAt };
}

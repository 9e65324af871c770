import type { Actor } from '../actor/actor.js';
import { lifeOf } from '../actor/life.js';
import { mailOf } from '../actor/mail.js';
import { markOf } from '../actor/mark.js';
import { checkKey } from '../agent/keys.js';
import { unknownAgent } from '../agent/load-agents.js';
import { CallboardError } from '../base/errors.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { StoredDeadLetter } from './dead-letters.js';
import type { Partition } from './partition.js';
import { checkSigner } from './signed-mail.js';

/** Removes the letter and delivers its event again. If it throws a `CallboardError`, it has done neither. */
export function replay(partition: Partition, letter: StoredDeadLetter, force: boolean | undefined): void {
  const { env, deadLetters, outbox, answers } = partition;
  const { acceptedAt = Date.parse(letter.time) } = letter;
  if (letter.code === 'OVERTAKEN' && !force) {
    const problem = `dead letter ${letter.id} was overtaken by a later event, whose effect it could undo`;
    throw new CallboardError('CONFLICT', `${problem}. Discard it, or replay it with \`force\`.`);
  }
  if (letter.stage === 'publishing') {
    const json = new TextDecoder().decode(letter.bytes);
    deadLetters.remove(letter.id, letter);
    outbox.add({ kind: 'event', subject: letter.subject!, key: '', json, hops: 1, natsOnly: true });
    return;
  }
  if (letter.stage === 'routing') {
    if (letter.subject === undefined) {
      const advice = 'Send a corrected event, and discard this one.';
      throw new CallboardError(
        'INVALID_EVENT',
        `dead letter ${letter.id} can never be delivered: ${letter.reason} ${advice}`,
      );
    }
    const { subject, agent, caller, headers = {}, bytes = new Uint8Array() } = letter;
    deadLetters.remove(letter.id, letter);
    outbox.add({
      kind: 'message',
      subject,
      agent,
      headers,
      body: Buffer.from(bytes).toString('base64'),
      hops: 1,
      caller,
      acceptedAt,
    });
    return;
  }
  const agent = env.agents.get(letter.agent!);
  if (!agent) throw unknownAgent(letter.agent!, env.agents.keys());
  checkKey(agent.name, letter.key!);
  const actor = partition.actors.get(agent, letter.key!);
  partition.broadcasts.reach(actor);
  const event = letter.event!;
  if (letter.stage === 'actor') {
    agent.checkOn(letter.subject, event.type);
    checkSigner(actor, event.signedBy);
  }
  partition.delivery.turns.save(actor);
  if (letter.stage === 'timer' && !letter.kept) checkInDate(actor, letter);
  deadLetters.remove(letter.id, letter);
  // A replay ends a stop or a backoff. A `failed` actor is resumed only by the dead letter of its kept turn.
  if (letter.kept || lifeOf(actor) !== 'failed') partition.schedule.resume(actor);
  if (letter.kept) return;
  partition.schedule.catchUp(actor, env.time);
  if (letter.stage === 'timer') {
    partition.delivery.own.replay(actor, event, letter.member, letter.id, acceptedAt);
    return;
  }
  env.counts.unforeseen++;
  env.counts.reached++;
  const text = encodeValue(event, 'event');
  // The sender was told of the dead letter and no longer waits, so the ask gets a new id and has already expired.
  const replyTo = letter.replyTo && { ...letter.replyTo, call: letter.id, until: env.time };
  if (replyTo?.keptAs) answers.expect(actor, event, replyTo);
  // The replay gets a new mark, because the original mark may be condemned for having killed a shard.
  const mail = mailOf(
    () => decodeValue(text),
    env.time,
    { hops: 0, replyTo, caller: letter.caller, acceptedAt, on: letter.subject },
    markOf(actor.id, 'replay', letter.id),
  );
  partition.offer(actor, event, mail, false);
}

/** Throws if the replay is stale. The event names only a state, which the actor may have left and entered again. */
function checkInDate(actor: Actor, { id, event }: StoredDeadLetter): void {
  const again =
    actor.timers?.some((timer) => timer.id === event!.type && timer.at !== null) ||
    actor.calls?.some(({ child }) => actor.tree!.members.get(child)!.id === event!.actorId);
  const problem = again
    ? 'the actor has since started that timer or call again. Discard it.'
    : (actor.position === undefined || actor.mailbox?.state.failed) && 'its actor is not running.';
  if (problem) throw new CallboardError('INCOMPATIBLE_STATE', `dead letter ${id} is out of date: ${problem}`);
}

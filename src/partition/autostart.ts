import { lifeOf } from '../actor/life.js';
import { mailOf } from '../actor/mail.js';
import { markOf } from '../actor/mark.js';
import { START } from '../actor/start.js';
import { actorId, partitionOf } from '../agent/keys.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Partition } from './partition.js';

/** The `autostart` keys of this partition that have never been started. */
export function dueToStart({ env, number, records }: Partition) {
  return [...env.agents.values()].flatMap((agent) =>
    agent.definition.autostart
      .filter(({ key }) => partitionOf(key, env.settings.partitions) === number)
      .filter(({ key }) => records.table('once').get(actorId(agent.name, key)) === undefined)
      .map((entry) => ({ agent, ...entry })),
  );
}

/**
 * Starts those actors, and yields after each. Only a partition's owner does this, and it commits a record with the start,
 * which outlives the actor. A start that fails leaves none, and so is tried again when the partition next opens.
 */
export function* autostart(partition: Partition, due: ReturnType<typeof dueToStart>): Generator<void> {
  const { env, actors, delivery, records } = partition;
  for (const { agent, key, input } of due) {
    const actor = actors.get(agent, key);
    partition.broadcasts.reach(actor);
    let started = actor.exists;
    if (!started && lifeOf(actor) !== 'stopped') {
      const event = { specversion: '1.0', id: env.newId(), source: `/${env.settings.name}`, type: START, data: input };
      const text = encodeValue(event, 'input');
      const read = () => decodeValue<CloudEvent>(text);
      // The version is in the mark, so that new code is not blamed for a start that killed a shard.
      const mark = markOf(actor.id, 'autostart', String(agent.definition.version));
      env.counts.unforeseen++;
      env.counts.reached++;
      started = delivery.turns.take(actor, read(), mailOf(read, env.time, { hops: 0 }, mark), false) !== 'failed';
    }
    if (started) records.table('once').put(actor.id, actor.id);
    yield;
  }
}

import { randomUUID } from 'node:crypto';
import { CloudEvent } from 'cloudevents';
import { connect, type Msg } from 'nats';
import { type AnyActor, type AnyStateMachine, createActor } from 'xstate';
import { type EventType, PROBE_ANSWERED, schemas, type ZoneEvent, machine as zone } from '../machine.js';
import { SUBJECT } from '../workload.js';
import type { RunningContender, Surroundings } from './contender.js';

/** What a user would write by hand. It does less than callboard: it looks for no duplicates and keeps no bad events. */
export async function start(
  { natsUrl, onProbeAnswered }: Surroundings,
  machine: AnyStateMachine = zone,
): Promise<RunningContender> {
  const connection = await connect({ servers: natsUrl });
  const actors = new Map<string, AnyActor>();
  let processed = 0;
  let lost = 0;

  function startActor(key: string) {
    const actor = createActor(machine, { input: { key } });
    actor.on('*', ({ type, data }) => {
      if (type === PROBE_ANSWERED) onProbeAnswered(data.seq);
      const event = new CloudEvent({ id: randomUUID(), source: '/zones', type, subject: key, data });
      connection.publish(type, event.toString());
    });
    actors.set(key, actor);
    return actor.start();
  }

  function handle(message: Msg) {
    const event = new CloudEvent(message.json<object>());
    const data = schemas[event.type as EventType].parse(event.data);
    const key = event.subject ?? 'default';
    (actors.get(key) ?? startActor(key)).send({ type: event.type, data } as ZoneEvent);
  }

  // A callback, which is faster than the subscription's async iterator.
  connection.subscribe(SUBJECT, {
    callback(error, message) {
      try {
        if (error) throw error;
        handle(message);
        processed++;
      } catch (thrown) {
        if (lost++ === 0) console.error(thrown);
      }
    },
  });
  await connection.flush();

  return {
    progress: async () => ({ processed, lost }),
    inspect: async (key) => actors.get(key)?.getSnapshot(),
    stop: () => connection.close(),
  };
}

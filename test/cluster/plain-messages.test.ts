import { defineAgent } from 'callboard';
import { pack } from 'msgpackr';
import { headers as natsHeaders } from 'nats';
import { afterEach, describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { eventually, expectBalanced } from '../support/systems.js';
import { Reading } from './fixtures/devices.js';
import { fixture, seenBy, useServer } from './support.js';

const rig = useServer();
afterEach(() => rig.reset());

async function publish(subject: string, body: string | Uint8Array, given: Record<string, string> = {}) {
  const headers = natsHeaders();
  for (const [name, value] of Object.entries(given)) headers.set(name, value);
  rig.client.publish(subject, Buffer.from(body), Object.keys(given).length > 0 ? { headers } : {});
  await rig.client.flush();
}

const celsius = (value: number) => JSON.stringify({ celsius: value });

describe.each([
  ['JetStream', true],
  ['core NATS', false],
])('plain messages on %s', (_, durable) => {
  const start = () => rig.node({ agents: fixture('devices.js'), durable, workers: 2 });
  const untilSeen = (system: any, count: number, key = 'a', agent = 'sensor') =>
    eventually(async () => {
      const seen = await seenBy(system, key, agent);
      expect(seen).toHaveLength(count);
      return seen;
    });

  it('are read as JSON, MessagePack or protobuf, with or without a content type', { tags: 'slow' }, async () => {
    const system = await start();
    const packed = Reading.encode({ celsius: 5 }).finish();
    await publish('sensors.a.json', celsius(1));
    await publish('sensors.a.json', `\ufeff${celsius(2)}\r\n`);
    await publish('sensors.a.json', pack({ celsius: 3 }));
    await publish('sensors.a.json', pack({ celsius: 4 }), { 'content-type': 'application/x-msgpack' });
    await publish('sensors.a.proto', packed);
    await publish('sensors.a.proto', celsius(6), { 'Content-Type': 'application/json' });
    await publish('sensors.a.proto', '');
    const seen = await untilSeen(system, 7);
    expect(seen.map(({ data }) => data.celsius)).toEqual([1, 2, 3, 4, 5, 6, 0]);
    expect(seen[0]).toMatchObject({ type: 'read', source: 'sensors.a.json', time: expect.stringMatching(/Z$/) });
    await publish('buttons.b', '');
    await publish('buttons.b', '{"type": "forged", "long": true}');
    expect(await untilSeen(system, 2, 'b', 'button')).toEqual([{ type: 'pressed' }, { type: 'pressed', long: true }]);
  });

  it('are repeats only by Nats-Msg-Id, and keep their ids when a failed turn runs them again', async () => {
    const system = await start();
    for (const id of ['1', '1', '2']) rig.client.publish('sensors.a.json', celsius(1), { headers: withId(id) });
    for (const subject of ['json', 'json', 'crash', 'json']) rig.client.publish(`sensors.a.${subject}`, celsius(2));
    const seen = await untilSeen(system, 5);
    expect(seen.map(({ data }) => data.celsius)).toEqual([1, 1, 2, 2, 2]);
    expect(seen.slice(0, 2).map(({ id }) => id)).toEqual(['1', '2']);
    expect(new Set(seen.map(({ id }) => id)).size).toBe(5);
    expect(await system.deadLetters.list()).toMatchObject([{ code: 'TURN_FAILED', event: { type: 'crash' } }]);
  });

  it('become dead letters if they cannot be read, and take a CloudEvent only of their own type', async () => {
    const system = await start();
    await publish('sensors.a.json', '{"celsius": ');
    await publish('sensors.a.json', '{"celsius": "warm"}');
    await eventually(async () => expect(await system.deadLetters.list()).toHaveLength(2));
    await system.publish('sensors.a.json', { type: 'crash' });
    await system.publish('sensors.a.json', { type: 'read', id: 'own', data: { celsius: 7 } });
    expect(await untilSeen(system, 1)).toMatchObject([{ id: 'own', data: { celsius: 7 } }]);
    const letters = await system.deadLetters.list();
    expect(letters.map(({ code, agent }) => `${agent} ${code}`)).toEqual([
      'sensor INVALID_DATA',
      'sensor INVALID_DATA',
      'sensor INVALID_EVENT',
    ]);
    expect(Buffer.from(letters[0]!.bytes!).toString()).toBe('{"celsius": ');
    await system.deadLetters.replay(letters[2]!.id);
    await system.idle();
    expect((await system.deadLetters.list()).at(-1)!.reason).toContain('takes only "read" on this subject');
    expectBalanced(await system.stats());
    expect((await system.stats()).pending).toBe(0);
  });
});

function withId(id: string) {
  const headers = natsHeaders();
  headers.set('Nats-Msg-Id', id);
  return headers;
}

it.each([
  [{ subject: 'a.*' }, '`type` is required'],
  [{ subject: 'a b', type: 't' }, 'no white space'],
  [{ subject: 'a', type: 'xstate.init' }, "not the runtime's"],
  [{ subject: 'a', type: 't', format: 'json' }, 'unknown setting "format"'],
])('refuses the subscription %j', (entry: any, reason) => {
  expect(() => defineAgent({ name: 'a', subscribe: [entry], machine: createMachine({}) })).toThrow(reason);
});

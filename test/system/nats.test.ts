import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import {
  type CloudEvent,
  type EncodedMessage,
  type EncodeOptions,
  encodeBatch,
  encodeEvent,
  partitionSubject,
} from 'callboard';
import { HTTP, CloudEvent as SdkEvent } from 'cloudevents';
import { connect, type Msg, type NatsConnection, headers as natsHeaders } from 'nats';
import protobuf from 'protobufjs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { type NatsServer, startNatsServer } from '../support/nats-server.js';
import { eventually, expectBalanced, type LoggedSystem, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { contextOf, fixture, seenBy } from './support.js';

const agents = fixture('routed.js');
const CONFIG = `
  max_payload: 4MB
  mappings: { "mapped.*": "callboard.in.{{partition(16,1)}}.mapped.{{wildcard(1)}}" }`;

let server: NatsServer;
let client: NatsConnection;
let system: LoggedSystem;

beforeAll(async () => {
  server = await startNatsServer({ config: CONFIG });
  client = await connect({ servers: server.url });
  system = await startSystem({ agents, nats: server.url, durable: false });
});

afterAll(async () => {
  await system.stop();
  await client.close();
  await server.stop();
});

type Message = { body: EncodedMessage['body'] | string; headers?: Record<string, string> };

function publish(subject: string, { body, headers = {} }: Message, connection = client): void {
  const block = natsHeaders();
  for (const [name, value] of Object.entries(headers)) block.set(name, value);
  connection.publish(subject, body, Object.keys(headers).length > 0 ? { headers: block } : {});
}

let ids = 0;
const whole = (fields: object) => ({ specversion: '1.0', id: `${++ids}`, source: '/test', type: 't', ...fields });
const json = (value: unknown): Message => ({ body: JSON.stringify(value) });

async function settle(): Promise<void> {
  await client.flush();
  await system.idle();
  expectBalanced(await system.stats());
}

async function witnessed(key: string): Promise<CloudEvent[]> {
  await settle();
  return seenBy(system, 'witness', key);
}

async function takeDeadLetters() {
  await settle();
  const letters = await system.deadLetters.list();
  for (const { id } of letters) await system.deadLetters.discard(id);
  return letters;
}

const FORMS = (['json', 'msgpack', 'protobuf'] as const).flatMap((format) =>
  (['structured', 'binary'] as const).map((mode): EncodeOptions => ({ format, mode })),
);

describe.each(FORMS)('$format in $mode mode', (form) => {
  const key = `${form.format} ${form.mode}`;
  const send = (subject: string, fields: object) =>
    publish('seen.it', encodeEvent({ type: 't', subject, ...fields }, form));

  it('gives the machine falsy data, bytes and the time unchanged', async () => {
    const values = [0, false, '', null, new Uint8Array([1, 2, 3]), { nested: ['é'] }];
    const time = '2024-02-29T23:59:59.123456789+05:30';
    for (const data of values) send(key, { data });
    send(key, { time });
    const events = await witnessed(key);
    expect(events.map(({ data }) => data)).toEqual([...values, undefined]);
    expect(events.map((event) => event.time)).toEqual([...values.map(() => undefined), time]);
  });

  it("decodes a protobuf body with the agent's type, and checks it against the schema", async () => {
    const data = protobuf.Writer.create().uint32(10).string('lobby').finish();
    send(`${key} body`, { type: 'reading', datacontenttype: 'application/protobuf', data });
    send(`${key} body`, { type: 'reading', datacontenttype: 'application/protobuf', data: data.subarray(0, 4) });
    expect((await witnessed(`${key} body`)).map((event) => event.data)).toEqual([{ room: 'lobby', celsius: 0 }]);
    expect(await takeDeadLetters()).toMatchObject([{ code: 'INVALID_DATA', bytes: expect.any(Uint8Array) }]);
  });

  it('takes any key', async () => {
    const keys = ['Büro 3/door:1', 'a.b.*', '__proto__', 'k'.repeat(2000)];
    for (const subject of keys) send(subject, { data: key });
    for (const subject of keys) expect((await witnessed(subject)).at(-1)).toMatchObject({ subject, data: key });
  });

  it('refuses the type of a timer, and fires none', async () => {
    for (const type of ['hello', 'xstate.after.600000.door.waiting']) {
      publish('waiting', encodeEvent({ type, subject: key }, form));
    }
    expect(await takeDeadLetters()).toMatchObject([{ reason: expect.stringContaining('xstate.after') }]);
    expect((await system.inspect('waiter', key))?.value).toBe('waiting');
  });
});

describe('a bad message', () => {
  const nested = (levels: number): unknown => (levels === 0 ? 0 : [nested(levels - 1)]);

  it.each([
    ['no id', json(whole({ id: undefined })), '"id"'],
    ['a time of yesterday', json(whole({ time: 'yesterday' })), '"time"'],
    ['a bad attribute name', json(whole({ 'my-ext': 1 })), 'my-ext'],
    [
      'a bad header',
      { body: '1', headers: { ...encodeEvent({ type: 't' }, { mode: 'binary' }).headers, 'ce-time': 'x' } },
      'time',
    ],
    ['no JSON', { body: '{"specversion":' }, 'JSON'],
    ['too much nesting', json(whole({ data: nested(65) })), '64 levels'],
    ['too many bytes', json(whole({ data: 'x'.repeat(2 ** 20) })), 'limit of 1048576'],
    ['too long a key', json(whole({ subject: 'k'.repeat(4097) })), 'limit is 4096'],
    ['too many members', json(upTo(10_001).map(() => whole({}))), '10000 events'],
  ])('with %s is one dead letter that names the cause and keeps the bytes', async (key, message, cause) => {
    publish('seen.it', json(whole({ subject: key, data: 'before' })));
    publish('seen.it', message);
    publish('seen.it', json(whole({ subject: key, data: 'after' })));
    expect((await witnessed(key)).map(({ data }) => data)).toEqual(['before', 'after']);
    const letters = await takeDeadLetters();
    expect(letters).toMatchObject([{ subject: 'seen.it', reason: expect.stringContaining(cause) }]);
    expect(Buffer.from(letters[0]!.bytes!).equals(Buffer.from(message.body))).toBe(true);
  });

  it.each(['json', 'msgpack', 'protobuf'] as const)('in a %s batch spares its neighbours', async (format) => {
    const subject = `${format} batch`;
    const members = [{ data: 1 }, { spoil: 'x' }, { type: 'reading', data: 'warm' }, { data: 2 }];
    const { body, headers } = encodeBatch(
      members.map((member) => ({ type: 't', subject, ...member })),
      { format },
    );
    const spoilt = Buffer.from(body);
    spoilt.write('sp-il', spoilt.indexOf('spoil'));
    publish('seen.it', { body: spoilt, headers });
    expect((await witnessed(subject)).map(({ data }) => data)).toEqual([1, 2]);
    expect((await takeDeadLetters()).map(({ code }) => code).sort()).toEqual(['INVALID_DATA', 'INVALID_EVENT']);
  });
});

it('parses every spelling of a JSON content type alike', async () => {
  const types = ['application/json;charset=utf-8', 'Application/JSON', 'application/vnd.acme+json'];
  for (const type of types) {
    const { headers } = encodeEvent({ type: 't', subject: 'spellings' }, { mode: 'binary' });
    publish('seen.it', { body: '{"n":1}', headers: { ...headers, 'Content-Type': type } });
  }
  expect((await witnessed('spellings')).map(({ data }) => data)).toEqual(types.map(() => ({ n: 1 })));
});

describe('finding the partition', () => {
  it.each<[string, string, (key: string, n: number) => string]>([
    ['from partitionSubject', 'byDefault', (key) => partitionSubject('plain.x', key)],
    ['from a mapping in the server', 'byDefault', (key) => `mapped.${key}`],
    ['from the body', 'byDefault', () => 'plain.x'],
    [
      'in each way by turns',
      'byDefault',
      (key, n) => ['plain.x', `mapped.${key}`, partitionSubject('plain.y', key)][n % 3]!,
    ],
    ['from a token of the subject', 'byToken', (key, n) => `token.${n % 3}.${key}`],
    ['from a key function', 'byFunction', () => 'function'],
  ])('%s keeps the order of each actor', async (way, agent, subjectOf) => {
    const keys = upTo(20).map((n) => `${way.replaceAll(' ', '-')}-ü${n}`);
    for (const n of upTo(100)) {
      for (const key of keys) {
        const subject = agent === 'byDefault' ? key : 'not the key';
        publish(subjectOf(key, n), json(whole({ subject, data: { key, n } })));
      }
    }
    expect(await takeDeadLetters()).toEqual([]);
    for (const key of keys) expect((await seenBy(system, agent, key)).map(({ n }) => n)).toEqual(upTo(100));
  });

  it('makes a dead letter of a wrong partition, a missing token and a key function that fails', async () => {
    publish(partitionSubject('plain.x', 'a'), json(whole({ subject: 'b' })));
    publish('token.short', json(whole({})));
    publish('function', json(whole({})));
    publish('function', json(whole({ data: { key: 7 } })));
    expect((await takeDeadLetters()).map(({ agent, code }) => `${agent} ${code}`).sort()).toEqual([
      'byDefault MISROUTED',
      'byFunction INVALID_KEY',
      'byFunction INVALID_KEY',
      'byToken INVALID_KEY',
    ]);
  });
});

it('delivers once to each agent where patterns overlap', async () => {
  const before = await system.stats();
  for (const subject of ['seen.both.twice', partitionSubject('seen.both.twice', 'overlap')]) {
    publish(subject, json(whole({ subject: 'overlap', data: 1 })));
  }
  expect(await witnessed('overlap')).toHaveLength(2);
  expect(await seenBy(system, 'overlapper', 'overlap')).toEqual([1, 1]);
  expect(await system.stats()).toMatchObject({ accepted: before.accepted + 4, duplicates: before.duplicates });
});

describe('the nats and cloudevents packages', () => {
  const sdkEvent = (subject: string) =>
    new SdkEvent({ source: '/sdk', type: 't', subject, data: { n: 1 }, floor: '3' });

  it.each(['structured', 'binary'] as const)('can send in %s mode', async (mode) => {
    const event = sdkEvent(`sdk-${mode}`);
    publish('seen.it', HTTP[mode](event) as Message);
    expect(await witnessed(`sdk-${mode}`)).toMatchObject([JSON.parse(JSON.stringify(event))]);
  });

  it('can read what is published and emitted, which reaches agents and subscribers once', async () => {
    const messages: Msg[] = [];
    const heard: unknown[] = [];
    client.subscribe('seen.out', { callback: (_, message) => messages.push(message) });
    await client.flush();
    onTestFinished(system.subscribe('seen.out', ({ source }) => heard.push(source)));
    await system.publish('seen.out', sdkEvent('out'));
    await system.send('witness', 'out', { type: 'shout', data: { type: 't', topic: 'seen.out', data: { n: 2 } } });
    await system.idle();
    await client.flush();
    const read = messages.map((message) =>
      HTTP.toEvent({ headers: { 'content-type': message.headers!.get('Content-Type') }, body: message.string() }),
    ) as SdkEvent[];
    expect(read.map((event) => [event.validate(), event.data])).toEqual([
      [true, { n: 1 }],
      [true, { n: 2 }],
    ]);
    publish(partitionSubject('seen.out', 'out'), json(whole({ subject: 'out' })));
    const sources = ['/sdk', '/agents/witness/out', '/test'];
    expect((await witnessed('out')).map(({ source }) => source)).toEqual(sources);
    expect(heard).toEqual(sources);
  });
});

describe('the server', () => {
  const options = { agents, durable: false, workers: 1 };

  it('is an error when it cannot be reached', async () => {
    const gone = await startNatsServer();
    await gone.stop();
    await expect(startSystem({ ...options, nats: gone.url })).rejects.toMatchObject({
      code: 'NATS_UNAVAILABLE',
      message: expect.stringContaining(`127.0.0.1:${gone.port}`),
    });
  });

  it('may restart: readiness is false meanwhile, emits wait, and no password is shown', { tags: 'slow' }, async () => {
    const guarded = await startNatsServer({ config: 'authorization { user: "ann", password: "s3cr@t/:" }' });
    onTestFinished(() => guarded.stop());
    const url = (password: string) => `nats://ann:${encodeURIComponent(password)}@127.0.0.1:${guarded.port}`;
    const refusal = await startSystem({ ...options, nats: url('s3cr-wrong') }).catch((error) => error);
    expect(refusal).toMatchObject({ code: 'NATS_UNAVAILABLE', message: expect.stringMatching(/authorization/i) });

    const own = await startSystem({ ...options, nats: url('s3cr@t/:') });
    await guarded.stop();
    await eventually(async () =>
      expect(await own.readiness()).toEqual({ ready: false, problems: ['the connection to NATS is down'] }),
    );
    await own.send('witness', 'k', { type: 'shout', data: { type: 'seen.meanwhile' } });
    await expect(own.publish('seen.it', { type: 'refused', subject: 'k' })).rejects.toMatchObject({
      code: 'NATS_UNAVAILABLE',
    });
    await guarded.restart();
    await eventually(async () => expect((await own.readiness()).ready).toBe(true));
    const producer = await connect({ servers: guarded.url, user: 'ann', pass: 's3cr@t/:' });
    publish('seen.it', json(whole({ subject: 'k', type: 'afterwards' })), producer);
    await producer.drain();
    await own.idle();
    expect((await seenBy(own, 'witness', 'k')).map(({ type }) => type)).toEqual(['seen.meanwhile', 'afterwards']);
    await own.stop();
    expect(own.logs.map(({ message }) => message)).toContain('reconnected to NATS');
    expect(inspect([refusal, own.logs], { depth: null })).not.toContain('s3cr');
  });

  it('may be too small for an emitted event, which is then a dead letter', async () => {
    const small = await startNatsServer({ config: 'max_payload: 4096' });
    onTestFinished(() => small.stop());
    const own = await startSystem({ ...options, nats: small.url });
    const event = { type: 'seen.large', data: 'x'.repeat(5000) };
    await expect(own.publish('seen.it', event)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    await own.send('witness', 'k', { type: 'shout', data: event });
    await own.idle();
    const letters = await own.deadLetters.list();
    expect(letters).toMatchObject([
      { code: 'LIMIT_EXCEEDED', reason: expect.stringMatching(/seen.large.*max_payload/) },
    ]);
    expect(JSON.parse(Buffer.from(letters[0]!.bytes!).toString())).toMatchObject(event);
    expect(await seenBy(own, 'witness', 'k')).toMatchObject([event]);
    expect(await own.stats()).toMatchObject({ accepted: 3, processed: 2, deadLettered: 1, pending: 0 });
    await own.stop();
  });

  it('may stall and die: publish is held back at 8 MiB, and then rejected', { tags: 'slow' }, async () => {
    const doomed = await startNatsServer();
    onTestFinished(() => doomed.stop());
    const own = await startSystem({ ...options, nats: doomed.url });
    await own.idle();
    process.kill(doomed.pid, 'SIGSTOP');
    const event = { type: 'ignored', data: 'x'.repeat(2 ** 19) };
    const outcomes = Promise.allSettled(upTo(40).map(() => own.publish('waiting', event)));
    try {
      await eventually(async () => expect(await own.stats()).toMatchObject({ accepted: 16, pending: 0 }));
    } finally {
      process.kill(doomed.pid, 'SIGKILL');
    }
    expect(await outcomes).toMatchObject(upTo(40).map(() => ({ reason: { code: 'NATS_UNAVAILABLE' } })));
    await own.stop({ timeoutMs: 100 });
  });

  it('cannot be slowed, so what passes 64 MiB is dropped, counted and logged', { tags: 'slow' }, async () => {
    const own = await startSystem({ ...options, agents: fixture('stuck.js'), nats: server.url });
    const file = join(scratchFolder(), 'blocked');
    writeFileSync(file, '');
    publish('flood', json(whole({ type: 'blockWhile', subject: 'one', data: file })));
    const data = 'x'.repeat(2 ** 19);
    for (const n of upTo(150)) {
      publish('flood', json(whole({ type: 'count', subject: 'one', data })));
      if (n % 25 > 0) continue;
      await client.flush();
      await eventually(async () => expect((await own.stats()).accepted).toBe(n + 1));
    }
    rmSync(file);
    await own.idle();
    expect(await own.stats()).toMatchObject({ accepted: 151, processed: 129, dropped: 22, overflowed: 22, pending: 0 });
    expect((await contextOf(own, 'stuck', 'one')).count).toBe(128);
    expect(own.logs).toContainEqual(expect.objectContaining({ message: expect.stringContaining('dropping events') }));
    await own.stop();
  });
});

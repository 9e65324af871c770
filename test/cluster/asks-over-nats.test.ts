// @module-tag isolated
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { connectSystem, encodeEvent, type SystemOptions, signEvent } from 'callboard';
import { headers, type Msg } from 'nats';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { authority, signerOf, svid, writeSvid } from '../identity/pki.js';
import { startProgram } from '../support/programs.js';
import { eventually, type LoggedSystem, scratchFolder, upTo } from '../support/systems.js';
import { fixture, untilShared, useServer } from './support.js';

const spans = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }).register();

const rig = useServer({ config: 'max_payload: 256KB' });
const agents = fixture('asked.js');
const root = authority();
const identity = { ...writeSvid(scratchFolder(), svid(root, 'spiffe://example.org/node'), root), natsTls: false };

const event = (type: string, more: object = {}): any => ({
  specversion: '1.0',
  id: crypto.randomUUID(),
  source: '/test',
  type,
  ...more,
});

function request(subject: string, body: Uint8Array | string, fields: Record<string, string> = {}): Promise<Msg> {
  const all = headers();
  for (const [name, value] of Object.entries(fields)) all.set(name, value);
  return rig.client.request(subject, body, { timeout: 60_000, headers: all });
}

/** The reply, or an error's status with the fields of its body. */
function outcome(response: Msg): any {
  const status = response.headers?.get('Nats-Service-Error-Code');
  if (!status) return response.json();
  expect(response.headers?.get('Nats-Service-Error')).toMatch(/^[ -~]+$/);
  return { status, ...response.json<object>() };
}

const ask = (agent: string, body: object | string, fields?: Record<string, string>) =>
  request(`callboard.ask.${agent}`, typeof body === 'string' ? body : JSON.stringify(body), fields).then(outcome);

const untilHolding = (node: LoggedSystem, key: string) =>
  eventually(async () => expect((await node.inspect('tally', key))?.value).toBe('holding'));

describe.each<[string, Partial<SystemOptions>]>([
  ['JetStream', {}],
  ['core NATS', { durable: false, dataDir: undefined }],
])('a request to a node on %s', (_, mode) => {
  let node: LoggedSystem;
  beforeAll(async () => {
    node = await rig.node({ agents, identity, ...mode });
  });
  afterAll(rig.reset);

  it('is answered with the reply as JSON, in each format and mode', async () => {
    for (const format of ['json', 'msgpack', 'protobuf'] as const) {
      for (const mode of ['structured', 'binary'] as const) {
        const { body, headers } = encodeEvent(event('echo', { subject: 'a', data: { format } }), { format, mode });
        const response = await request('callboard.ask.tally', body, headers);
        expect([outcome(response), response.headers?.get('Content-Type')]).toEqual([{ format }, 'application/json']);
      }
    }
    expect(await ask('plain', event('echo', { subject: 'a', data: { id: 7 } }))).toEqual({ type: 'echo', id: 7 });
  });

  it("goes to the actor that the agent's key names, and a repeat gets the first answer", async () => {
    const named = { subject: 's', data: { user: { name: 'ann' } } };
    for (const [agent, more, key] of [
      ['tally', named, 's'],
      ['tally', { ...named, partitionkey: 'p' }, 'p'],
      ['token', named, 's'],
      ['keyed', named, 'ann'],
    ] as const) {
      const first = event('count', more);
      expect(await ask(agent, first)).toEqual({ key, count: 1 });
      expect(await ask(agent, event('count', more))).toEqual({ key, count: 2 });
      expect(await ask(agent, first)).toEqual({ key, count: 1 });
    }
  });

  it.each<[string, string, object | string, string, string, RegExp]>([
    ['an unknown agent', 'nobody', event('count'), '404', 'UNKNOWN_AGENT', /nobody/],
    ['no event', 'tally', 'hello', '400', 'INVALID_EVENT', /JSON/],
    ['a batch', 'tally', [event('count'), event('count')], '400', 'INVALID_EVENT', /batch/],
    ['no key', 'token', event('count'), '400', 'INVALID_KEY', /partitionkey/],
    ['a key function that throws', 'keyed', event('count', { data: {} }), '400', 'INVALID_KEY', /threw/],
    ['a key function that hangs', 'keyed', event('count', { data: { hang: 1 } }), '400', 'INVALID_KEY', /timed out/],
    ['bad data', 'list', event('checked', { subject: 'e', data: {} }), '400', 'INVALID_DATA', /data\.n/],
    ['an unhandled type', 'tally', event('what', { subject: 'e' }), '422', 'NOT_HANDLED', /what/],
    ['a turn that throws', 'tally', event('fail', { subject: 'f' }), '422', 'TURN_FAILED', /dead letter/],
    ['a large reply', 'tally', event('large', { subject: 'e', data: 3e5 }), '413', 'LIMIT_EXCEEDED', /max_payload/],
    ['no signature', 'signed', event('count', { subject: 'e' }), '403', 'UNSIGNED_EVENT', /no signature/],
  ])('is answered with an error for %s', async (_, agent, body, status, code, message) => {
    expect(await ask(agent, body)).toEqual({ status, code, message: expect.stringMatching(message) });
  });

  it('is verified if the agent has signedBy', async () => {
    const signer = signerOf(svid(root, 'spiffe://example.org/reader'));
    const signedFor = (key: string) =>
      signEvent({ type: 'count', subject: 'a' }, { identity: signer, agent: 'signed', key });
    const { body, headers } = encodeEvent(signedFor('a'), { mode: 'binary' });
    expect(outcome(await request('callboard.ask.signed', body, headers))).toEqual({ key: 'a', count: 1 });
    expect(await ask('signed', signedFor('b'))).toMatchObject({ code: 'INVALID_SIGNATURE' });
  });

  it('waits as long as its header says', async () => {
    const hold = event('hold', { subject: 'slow' });
    expect(await ask('tally', hold, { 'Callboard-Timeout-Ms': '1s' })).toMatchObject({ code: 'INVALID_OPTION' });
    expect(await ask('tally', hold, { 'Callboard-Timeout-Ms': '20' })).toMatchObject({
      status: '504',
      message: expect.stringContaining('within 20 ms'),
    });
  });

  it("puts the turn in the asker's trace", async () => {
    const traceId = crypto.randomUUID().replaceAll('-', '');
    await ask('tally', event('count', { subject: 't' }), { traceparent: `00-${traceId}-${'2'.repeat(16)}-01` });
    const traced = spans.getFinishedSpans().filter((span) => span.spanContext().traceId === traceId);
    expect(traced).toMatchObject([{ attributes: { 'callboard.key': 't' } }]);
  });

  it('is applied without a reply subject, and ignored if that belongs to the system', async () => {
    const publish = (reply: string) =>
      rig.client.publish('callboard.ask.tally', JSON.stringify(event('count', { subject: 'quiet' })), { reply });
    for (const reply of ['', 'callboard.sys.presence', '$JS.API.INFO', 'lists.a']) publish(reply);
    expect(await ask('tally', event('count', { subject: 'quiet' }))).toMatchObject({ count: 2 });
    expect(node.logs.filter(({ message }) => message.startsWith('ignored an ask'))).toHaveLength(3);
  });
});

describe('requests', () => {
  afterEach(rig.reset);

  it('are each taken by one node, and none fails while a node stops', async () => {
    const [a, b] = [await rig.node({ agents, identity }), await rig.node({ agents, identity })];
    await untilShared([
      [a, 2],
      [b, 2],
    ]);
    let stopped = false;
    const askers = upTo(8).map(async (asker) => {
      for (let count = 1; !stopped || count < 20; count++) {
        const key = `k${asker}`;
        expect(await ask('keyed', event('count', { data: { user: { name: key } } }))).toEqual({ key, count });
      }
    });
    await eventually(async () => expect((await a.stats()).processed).toBeGreaterThan(20));
    await a.stop();
    stopped = true;
    await Promise.all(askers);
    expect(await b.stats()).toMatchObject({ duplicates: 0 });
  });

  it('get the first answer from another node, after the one that gave it has died', { tags: 'slow' }, async () => {
    const options = { agents, identity, jetstream: { leaseMs: 1000 } };
    const dying = startProgram([
      process.execPath,
      fixture('node.js'),
      JSON.stringify({ nats: rig.server.url, dataDir: scratchFolder(), ...options }),
    ]);
    await eventually(() => expect(dying.lines).toContain('ready'));
    const first = event('count', { subject: 'a' });
    expect(await ask('tally', first)).toMatchObject({ count: 1 });
    dying.child.kill('SIGKILL');
    await rig.node(options);
    expect(await ask('tally', event('count', { subject: 'a' }))).toMatchObject({ count: 2 });
    expect(await ask('tally', first)).toMatchObject({ count: 1 });
  });

  it('that are open when a node begins to stop still get their reply', async () => {
    const node = await rig.node({ agents, identity });
    const client = await connectSystem({ nats: rig.server.url, logger: false });
    onTestFinished(() => client.stop());
    const open = ask('tally', event('hold', { subject: 'a' }));
    await untilHolding(node, 'a');
    await Promise.all([node.stop(), client.send('tally', 'a', { type: 'release' })]);
    expect(await open).toBe('released');
  });

  it.each([
    ['number', 10_000, ''],
    ['size', 168, 'x'.repeat(200_000)],
  ])('are refused at once beyond their limit in %s', { tags: 'slow' }, async (_, limit, data) => {
    const node = await rig.node({ agents, identity, durable: false, dataDir: undefined });
    const open = upTo(limit).map((n) =>
      ask('tally', event('hold', { subject: `k${n}`, data }), { 'Callboard-Timeout-Ms': '300000' }),
    );
    expect(await ask('tally', event('count', { subject: 'more' }))).toMatchObject({ status: '429', code: 'BUSY' });
    await untilHolding(node, 'k1');
    await node.send('tally', 'k1', { type: 'release' });
    expect(await open[0]).toBe('released');
    expect(await ask('tally', event('count', { subject: 'more' }))).toMatchObject({ count: 1 });
    await node.stop({ timeoutMs: 0 });
    expect(new Set((await Promise.all(open.slice(1))).map(({ code }) => code))).toEqual(new Set(['STOPPED']));
  });

  it('are no events for an agent or a subscriber that takes every subject', async () => {
    const node = await rig.node({ agents: fixture('hears-all.js'), name: 'site', durable: false, dataDir: undefined });
    const heard: string[] = [];
    node.subscribe('site.>', ({ type }) => void heard.push(type));
    await node.idle();
    const response = await request('site.ask.tally', JSON.stringify(event('count', { subject: 'a' })));
    expect(outcome(response)).toMatchObject({ count: 1 });
    await node.idle();
    expect([await node.inspect('all', 'a'), heard]).toEqual([undefined, []]);
  });
});

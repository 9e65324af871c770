import { existsSync, readFileSync } from 'node:fs';
import { encodeBatch, encodeEvent } from 'callboard';
import { CloudEvent, HTTP } from 'cloudevents';
import { describe, expect, it } from 'vitest';
import { eventually } from '../support/systems.js';
import { call, event, handlerOf, serve, startAgents } from './support.js';

const system = await startAgents();
const url = await serve(handlerOf(system, { waitMs: 50, maxBodyBytes: 500_000 }));

const contextOf = async (key: string) => (await system.inspect('echo', key))?.context;
const post = (body: unknown, headers?: Record<string, string>, subject = 'echo.a') =>
  call(`${url}/events/${subject}`, { body, ...(headers && { headers }) });

describe.each(['json', 'msgpack', 'protobuf'] as const)('as %s', (format) => {
  it.each(['structured', 'binary'] as const)('takes each kind of data in %s mode', async (mode) => {
    for (const data of [{ a: [1, 'ü'] }, 0, '', false, null, Uint8Array.of(1, 2, 3)]) {
      const sent = event({ subject: `Büro ${format} ${mode}`, data }) as any;
      const { body, headers } = encodeEvent(sent, { format, mode });
      expect(await post(body, headers)).toMatchObject({ status: 202, json: { accepted: 1 } });
      expect((await contextOf(sent.subject))!.last).toMatchObject(sent);
    }
  });

  it('takes a batch in order, and drops its repeat', async () => {
    const events = Array.from({ length: 1200 }, () => event({ subject: `batch ${format}` })) as any[];
    const { body, headers } = encodeBatch(events, { format });
    for (const _ of [1, 2]) expect((await post(body, headers)).json).toEqual({ accepted: 1200 });
    expect(await contextOf(`batch ${format}`)).toMatchObject({
      count: 1200,
      ids: events.slice(-5).map(({ id }) => id),
    });
  });
});

it.each(['binary', 'structured'] as const)('takes what the CloudEvents SDK sends in %s mode', async (mode) => {
  const sent = new CloudEvent({ source: '/sdk', type: 'echo.said', subject: `sdk-${mode}`, data: { n: 1 } });
  const { body, headers } = HTTP[mode](sent);
  expect((await post(body, headers as any)).status).toBe(202);
  expect((await contextOf(`sdk-${mode}`))!.last).toMatchObject({ id: sent.id, time: sent.time, data: { n: 1 } });
});

it('reads a header that curl sent as bare UTF-8', async () => {
  const headers = { 'ce-specversion': '1.0', 'ce-id': '1', 'ce-source': '/curl', 'ce-type': 'echo.said' };
  await post({}, { ...headers, 'ce-subject': Buffer.from('Küche').toString('latin1') });
  expect(await contextOf('Küche')).toMatchObject({ count: 1 });
});

it('says so when no agent subscribes', async () => {
  expect((await post(event(), {}, 'ecko.a')).json.warning).toBe('No agent subscribes to "ecko.a".');
});

it.each<[string, number, RegExp, unknown, Record<string, string>?, string?]>([
  ['an event with no id', 400, /"id"/, event({ id: undefined })],
  ['broken JSON', 400, /not valid JSON/, '{"id":'],
  ['no body', 400, /not valid JSON/, ''],
  ['a batch with a bad member', 400, /index 1.*"time"/, [event(), event({ time: 'yesterday' })]],
  ['binary mode with no version', 400, /ce-specversion/, {}, { 'ce-id': '1' }],
  ['an unknown format', 415, /cloudevents\+avro/, 'x', { 'content-type': 'application/cloudevents+avro' }],
  ['a compressed body', 415, /uncompressed/, event(), { 'content-encoding': 'gzip' }],
  ['a large body', 413, /500000 bytes/, 'x'.repeat(3_000_000)],
  ['a large body of no stated length', 413, /500000/, 'x'.repeat(3_000_000), { 'transfer-encoding': 'chunked' }],
  ['a wildcard', 400, /wildcard/, event(), {}, 'echo.*'],
  ['a line break in the subject', 400, /white space/, event(), {}, 'echo.a%0D%0Ab'],
  ['a broken escape', 400, /percent-encoded/, event(), {}, 'echo.%E0'],
  ["the runtime's subjects", 403, /belongs to/, event(), {}, 'callboard.audit.approval'],
  ["the server's subjects", 403, /belongs to/, event(), {}, '$JS.API.INFO'],
])('refuses %s, and accepts nothing', async (_what, status, message, body, headers, subject) => {
  const { accepted } = await system.stats();
  expect(await post(body, headers, subject)).toMatchObject({
    status,
    json: { message: expect.stringMatching(message) },
  });
  expect(await system.stats()).toMatchObject({ accepted });
});

it('answers 429 while a mailbox is full, serves other actors, and takes the event when there is room', async () => {
  const incident = () => event({ type: 'incident.raised', subject: 'full', data: { note: '' } });
  const raise = (sent: object) => post(sent, {}, 'incidents.a');
  let refused: object = {};
  const answer = await eventually(async () => {
    refused = incident();
    const answer = await raise(refused);
    expect(answer.status).toBe(429);
    return answer;
  });
  expect(answer).toMatchObject({ headers: { 'retry-after': '1' }, json: { code: 'FULL', accepted: 0 } });
  expect((await post(event({ subject: 'other' }))).status).toBe(202);

  const [waiting] = await system.approvals.list();
  await system.approvals.decide(waiting!.id, { approve: false, by: 'test' });
  await eventually(async () => expect((await raise(refused)).status).toBe(202));
  expect(await system.stats()).toMatchObject({ dropped: 0, deadLettered: 0 });
});

const feature = new URL('../../../shared/data/cloudevents/conformance/http-protocol-binding.feature', import.meta.url);
if (!existsSync(feature)) console.warn(`Skipping the CloudEvents HTTP scenarios: ${feature.pathname} is absent.`);

describe.skipIf(!existsSync(feature))("the conformance suite's HTTP scenarios", () => {
  const rows = (table: string) =>
    Array.from(table.matchAll(/^\s*\|(.*)\|\s*$/gm), ([, row]) => row!.split('|').map((cell) => cell.trim())).slice(1);
  const outlines = existsSync(feature) ? readFileSync(feature, 'utf8').split('Scenario Outline: ').slice(1) : [];
  const scenarios = outlines.flatMap((outline) => {
    const [steps, examples] = outline.split('Examples:');
    return rows(examples!).map(([type]) => steps!.replaceAll('<contentType>', type!));
  });

  it('are four', () => expect(scenarios).toHaveLength(4));

  it.each(scenarios.map((steps) => [steps.split('\n')[0], steps]))('%s', async (_title, steps) => {
    const [, message, attributes, data] = steps!.replace(/^ {8}/gm, '').split('"""');
    const [head, body] = message!.trim().split('\n\n');
    const [start, ...lines] = head!.split('\n');
    const headers = Object.fromEntries(lines.map((line) => line.split(/: (.*)/, 2)));
    // They all have one id, so each gets a system that has not seen it.
    const fresh = await startAgents();
    const answer = await call(`${await serve(handlerOf(fresh))}/events${start!.split(' ')[1]}`, { headers, body });
    expect(answer.status).toBe(202);
    const expected = { ...Object.fromEntries(rows(attributes!)), data: JSON.parse(data!) };
    expect((await fresh.inspect('resource', 'only'))!.context.last).toEqual(expected);
    await fresh.stop();
  });
});

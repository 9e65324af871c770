import { once } from 'node:events';
import { type AddressInfo, createConnection, createServer } from 'node:net';
import { decodeEvent } from 'callboard';
import { connect, type NatsConnection } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { type NatsServer, startNatsServer } from '../support/nats-server.js';
import { cli, fromRoot, startCli } from './child.js';
import { line } from './lines.js';

const CONFIG = `
max_payload: 4096
no_auth_user: anyone
authorization { users: [{ user: anyone, password: unused, permissions: { publish: { deny: "forbidden" } } }] }`;

let server: NatsServer;
let listener: NatsConnection;

beforeAll(async () => {
  server = await startNatsServer({ config: CONFIG });
  listener = await connect({ servers: server.url });
});
afterAll(async () => {
  await listener.close();
  await server.stop();
});

const publish = (subject: string, input: string, ...args: string[]) =>
  cli(['publish', subject, '-', '--nats', server.url, '--json', ...args], { input });

describe('the command line on NATS', () => {
  it.each([
    ['json', 'structured', 'Content-Type', 'application/cloudevents+json'],
    ['protobuf', 'structured', 'Content-Type', 'application/cloudevents+protobuf'],
    ['msgpack', 'binary', 'ce-datacontenttype', 'application/msgpack'],
  ])('publishes in order as %s, %s', { tags: 'slow' }, async (format, mode, header, value) => {
    const numbers = Array.from({ length: 1000 }, (_, number) => number);
    const subscription = listener.subscribe(format, { max: numbers.length });
    await listener.flush();
    const result = await publish(
      format,
      numbers.map((data) => line('add', 'a', 0, { data })).join(''),
      '--format',
      format,
      '--mode',
      mode,
    );
    expect([result.code, result.json()]).toEqual([0, { published: 1000, refused: 0 }]);
    const received = [];
    for await (const { data, headers } of subscription) {
      const fields = Object.fromEntries(headers!.keys().map((name) => [name, headers!.get(name)]));
      expect(fields[header]).toBe(value);
      received.push(decodeEvent(data, fields).data);
    }
    expect(received).toEqual(numbers);
  });

  it('names the line of an event that is too large for the server, and sends the rest', async () => {
    const { code, json, stderr } = await publish('a', line('a', 'a', 0, { data: 'x'.repeat(5000) }) + line('a', 'a'));
    expect([code, json()]).toEqual([1, { published: 1, refused: 1 }]);
    expect(stderr).toMatch(/^standard input:1: .*max_payload/);
  });

  it('fails when the server forbids the subject', async () => {
    const { code, stderr } = await publish('forbidden', line('a', 'a'));
    expect(code).toBe(1);
    expect(stderr).toMatch(/\[NATS_UNAVAILABLE\].*Permissions Violation/i);
  });

  it('runs on core NATS as the variables say', { tags: 'slow' }, async () => {
    const ready = listener.subscribe('callboard.agent.ready', { max: 1 });
    await listener.flush();
    const env = { CALLBOARD_NATS: server.url, CALLBOARD_DURABLE: 'false', CALLBOARD_WORKERS: '1' };
    const running = startCli(['run', fromRoot('test/cli/fixtures/agents.js')], { env });
    await running.until(/"msg":"ready"/);
    expect((await ready[Symbol.asyncIterator]().next()).value.json().data).toMatchObject({ agent: 'counter' });
    await cli(['publish', 'count.up', '-'], { env, input: line('add', 'a', 0, { data: 1 }) });
    running.child.kill('SIGINT');
    expect(await running.ended).toMatchObject({ code: 0, stderr: expect.stringContaining('"processed":1,') });
  });

  it('fails when the server goes away in mid-stream, or is not there', { tags: 'slow' }, async () => {
    const doomed = await startNatsServer();
    const watcher = await connect({ servers: doomed.url, reconnect: false });
    const first = watcher.subscribe('a', { max: 1 });
    await watcher.flush();
    const publishing = startCli(['publish', 'a', '-', '--nats', doomed.url], { input: null });
    publishing.child.stdin.write(line('a', 'a'));
    await first[Symbol.asyncIterator]().next();
    await doomed.stop();
    publishing.child.stdin.end(line('a', 'a'));
    expect(await publishing.ended).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Stopped after.*closed the connection/s),
    });
    const absent = await cli(['publish', 'a', '-', '--nats', doomed.url]);
    expect(absent).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot connect to NATS') });
  });

  it('fails when the connection closes while it waits for the server to confirm', async () => {
    const { hostname, port } = new URL(server.url);
    const proxy = createServer((client) => {
      const upstream = createConnection(Number(port), hostname);
      let published = false;
      for (const socket of [client, upstream]) socket.on('error', () => {});
      upstream.pipe(client);
      client.on('data', (bytes) => {
        published ||= bytes.includes('PUB unconfirmed ');
        if (published && bytes.includes('PING')) for (const socket of [client, upstream]) socket.destroy();
        else upstream.write(bytes);
      });
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const url = `nats://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    expect(await cli(['publish', 'unconfirmed', '-', '--nats', url], { input: line('a', 'a') })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('closed the connection'),
    });
  });
});

// @module-tag slow
import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, createConnection, type Socket } from 'node:net';
import { connectSystem, type SystemOptions } from 'callboard';
import { connect } from 'nats';
import { describe, expect, it, onTestFinished } from 'vitest';
import { cli } from '../cli/child.js';
import { line } from '../cli/lines.js';
import { authority, issue, svid, writeSvid } from '../identity/pki.js';
import { eventually, type LoggedSystem, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { configuredServer } from './configured-server.js';
import { fixture, seenBy } from './support.js';

const LISTEN = 'listen: "127.0.0.1:-1"';

async function start(nats: SystemOptions['nats'], more: Partial<SystemOptions> = {}) {
  const node = await startSystem({ agents: fixture('lists.js'), nats, workers: 1, partitions: 2, ...more });
  onTestFinished(() => node.stop({ timeoutMs: 1000 }));
  return node;
}

const untilReconnected = (node: LoggedSystem, times = 1) =>
  eventually(() => expect(node.logs.filter(({ message }) => message === 'reconnected to NATS')).toHaveLength(times));

/** Passes on the WebSockets that ask for one path, as a web server in front of NATS does. */
async function proxyTo(port: number, path: string) {
  const sockets: Socket[] = [];
  const proxy = createServer().on('upgrade', ({ url, headers }, socket: Socket) => {
    sockets.push(socket.on('error', () => {}));
    if (url !== path) return void socket.end('HTTP/1.1 404 Not Found\r\n\r\n');
    const upstream = createConnection(port, '127.0.0.1').on('error', () => {});
    sockets.push(upstream);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET / HTTP/1.1\r\n${lines.join('')}\r\n`);
    socket.pipe(upstream).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const cut = () => {
    for (const socket of sockets.splice(0)) socket.destroy();
  };
  const silence = () => {
    for (const socket of sockets) socket.unpipe();
  };
  onTestFinished(() => {
    cut();
    proxy.close();
  });
  return { host: `127.0.0.1:${(proxy.address() as AddressInfo).port}`, cut, silence };
}

describe('a WebSocket URL', () => {
  it('serves a node, a client and the command line, with a password and a path', async () => {
    const server = await configuredServer(
      `websocket { ${LISTEN}, no_tls: true }\nauthorization { user: node, password: "s3/cr@t" }`,
    );
    const { host } = await proxyTo(await server.portOf('websocket'), '/a:b/nats/?token=hidden');
    const nats = `ws://node:s3%2Fcr%40t@${host}/a:b/nats/?token=hidden`;
    const node = await start(nats);
    const client = await connectSystem({ nats, logger: false });
    onTestFinished(() => client.stop());
    const large = 'x'.repeat(200_000);
    await client.send('list', 'large', { type: 'add', data: large });
    const input = upTo(2000).map((data) => line('add', 'a', 0, { data }));
    expect(await cli(['publish', 'lists.a', '-', '--nats', nats], { input: input.join('') })).toMatchObject({
      code: 0,
    });
    expect(await client.ask('list', 'large', { type: 'read' })).toEqual([large]);
    const shown = await cli(['inspect', 'list', 'a', '--nats', nats, '--json']);
    expect([shown.json().context.seen, await seenBy(node, 'a')]).toEqual([upTo(2000), upTo(2000)]);

    for (const [wrong, reason] of [
      [nats.replace('s3', 's4'), /Authorization/],
      [nats.replace('/nats', '/other'), /404/],
    ] as const) {
      const error = await start(wrong).catch((thrown) => thrown);
      expect(error).toMatchObject({ code: 'NATS_UNAVAILABLE', message: expect.stringMatching(reason) });
      expect(error.message).not.toMatch(/hidden|cr%40t|cr@t/);
    }
  });

  it('reconnects after a cut and after silence, beside a TCP connection that does too', async () => {
    const server = await configuredServer(`websocket { ${LISTEN}, no_tls: true }`);
    const proxy = await proxyTo(await server.portOf('websocket'), '/');
    const other = await configuredServer('', { jetstream: false });
    const core = { durable: false, dataDir: undefined };
    const earlier = await start(other.url, core);
    const node = await start({ servers: `ws://${proxy.host}`, pingInterval: 500, maxPingOut: 4 });
    await other.restart();
    await untilReconnected(earlier);
    await start(other.url, core);

    const producer = await connect({ servers: server.url });
    onTestFinished(() => producer.close());
    for (const [index, interrupt] of [proxy.cut, proxy.silence].entries()) {
      interrupt();
      const event = { specversion: '1.0', id: `${index}`, source: '/t', type: 'add', subject: 'a', data: index };
      await producer.jetstream().publish('lists.a', JSON.stringify(event));
      await untilReconnected(node, index + 1);
    }
    expect(await seenBy(node, 'a')).toEqual([0, 1]);
  });

  it('takes TLS settings and an identity, and checks the server', async () => {
    const root = authority();
    const own = writeSvid(scratchFolder(), issue(root, { ip: true }), root);
    const tls = `tls { cert_file: "${own.cert}", key_file: "${own.key}", ca_file: "${own.bundle}", verify: true, timeout: 20 }`;
    const server = await configuredServer(`websocket { ${LISTEN}, ${tls} }`);
    const servers = `wss://127.0.0.1:${await server.portOf('websocket')}`;
    const identity = writeSvid(scratchFolder(), svid(root, 'spiffe://example.org/node'), root);
    const { cert: certFile, key: keyFile, bundle: caFile } = identity;

    const node = await start(servers, { identity });
    const client = await connectSystem({ nats: { servers, tls: { certFile, keyFile, caFile } }, logger: false });
    onTestFinished(() => client.stop());
    await client.send('list', 'a', { type: 'add', data: 1 });
    expect(await seenBy(node, 'a')).toEqual([1]);

    await expect(start({ servers, tls: { certFile, keyFile } })).rejects.toThrow(/certificate/);
    await expect(start({ servers, tls: { caFile } })).rejects.toMatchObject({ code: 'NATS_UNAVAILABLE' });
    await expect(start({ servers, tls: { caFile: `${caFile}.gone` } })).rejects.toThrow(/\.gone/);
    const mistaken = { ...identity, natsServerId: 'spiffe://example.org/nats' };
    await expect(start(servers, { identity: mistaken })).rejects.toThrow(/not spiffe:..example.org.nats/);
    await expect(start(servers.replace('wss', 'ws'), { identity })).rejects.toThrow(/Use wss/);
    await expect(start(`${servers},${server.url}`)).rejects.toThrow(/only one kind/);
    await expect(start(`${server.url}/path`)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });
});

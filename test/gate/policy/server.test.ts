import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { inspect } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { loggerOf } from '../../../src/base/log.js';
import { serverAddress } from '../../../src/gate/policy/server-address.js';
import { load, NO_CALLS, unlock } from './support.js';

async function hostOf(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

it.each([
  ['', '/v1/data/callboard/decision'],
  ['/opa/', '/opa/v1/data/callboard/decision'],
  ['/v1/data/callboard', '/v1/data/callboard/decision'],
  ['/v1/data/site/verdict', '/v1/data/site/verdict'],
])('completes the path %j', (path, completed) => {
  expect(serverAddress(`http://127.0.0.1:8181${path}`).url.pathname).toBe(completed);
});

it.each<[string, RequestListener, string]>([
  ['hangs up', (request) => request.destroy(), 'closed'],
  ['sends a page', (_, response) => response.end('<html>'), 'not a JSON object'],
  ['sends too much', (_, response) => response.end(' '.repeat(2 ** 21)), 'larger than the limit'],
  ['redirects', (_, response) => response.writeHead(307, { location: '/other' }).end(), 'status 307'],
  ['allows with an error status', (_, response) => response.writeHead(500).end('{"result":{"effect":"allow"}}'), '500'],
])('denies when the server %s', async (_, listener, words) => {
  const policy = await load(`http://${await hostOf(listener)}`);
  expect(await policy.decide(unlock(5), NO_CALLS)).toMatchObject({
    effect: 'deny',
    reason: expect.stringContaining(words),
  });
});

it('denies when the answer stalls', async () => {
  const policy = await load(`http://${await hostOf((_, response) => response.write('{'))}`, { timeoutMs: 100 });
  expect(await policy.decide(unlock(5), NO_CALLS)).toMatchObject({
    effect: 'deny',
    reason: expect.stringMatching(/100 ms/),
  });
});

it('sends credentials as a header, and logs an outage once, without them', async () => {
  const sent: unknown[] = [];
  const logs: unknown[] = [];
  const host = await hostOf(({ headers }, response) => {
    sent.push(headers.authorization);
    response.writeHead(401).end(JSON.stringify({ message: `${headers.authorization} with s3cr/t is wrong` }));
  });
  const policy = await load(`http://gate:s3cr%2Ft@${host}`, { logger: loggerOf((...line) => logs.push(line)) });
  await policy.decide(unlock(5), NO_CALLS);
  const { reason } = await policy.decide(unlock(5), NO_CALLS);
  expect(sent[0]).toBe(`Basic ${btoa('gate:s3cr/t')}`);
  expect(reason).toContain('status 401: Basic *** with *** is wrong');
  expect(logs).toHaveLength(1);
  expect(JSON.stringify(logs)).not.toContain('s3cr');
});

it.each([
  'http://gate:s3cr/t@127.0.0.1',
  'http://127.0.0.1:1/s3cr@127.0.0.1',
  'gate:s3cr@127.0.0.1:8181',
  'nats://gate:s3cr@127.0.0.1',
  'localhost:8181',
])('refuses the address %s without repeating it', async (address) => {
  const error = await load(address).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'INVALID_POLICY', message: expect.stringContaining('must look like http://') });
  expect(inspect(error)).not.toContain('s3cr');
});

import querystring from 'node:querystring';
import type { PeerCertificate } from 'node:tls';
import type { NatsConnection, NodeConnectionOptions } from '@nats-io/transport-node';
import { CallboardError, messageOf } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';
import { isRecord } from '../base/settings.js';
import { checkServerHost } from './tls-host.js';
import { connectOverWebSocket } from './websocket.js';

/** A server's URL, or the options of nats.js. */
export type NatsOptions = string | URL | NodeConnectionOptions;

export const natsClient = (): typeof import('@nats-io/transport-node') => loadDependency('@nats-io/transport-node');

const SERVER = /^((nats|tls|wss?):\/\/)?(.*@)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?([/?][^\s#]*)?$/i;
const CREDENTIALS = /^([a-z]+:\/\/)?(.*)@/i;

const isWebSocket = (server: string): boolean => /^wss?:\/\//i.test(server);

/** Only a WebSocket's URL may have a path. */
function isServer(server: string): boolean {
  const parts = SERVER.exec(server);
  return parts !== null && (isWebSocket(server) || (parts[6] ?? '/') === '/');
}

/** nats.js ignores credentials in a URL, so they are moved to its options. That also keeps them out of errors. */
function withoutCredentialsInUrls(given: NatsOptions): NodeConnectionOptions & { servers: string[] } {
  const refuse = (): never => {
    const wanted =
      'a URL such as nats://127.0.0.1:4222 or wss://example.org/nats, with special characters in a password percent-encoded, or the options of nats.js';
    throw new CallboardError('INVALID_OPTION', `\`nats\` must be ${wanted}.`);
  };
  const options = typeof given === 'string' || given instanceof URL ? { servers: String(given).split(',') } : given;
  if (!isRecord(options)) refuse();
  const servers = [options.servers ?? `127.0.0.1:${options.port ?? 4222}`]
    .flat()
    .map((server) => String(server).trim());
  if (servers.length === 0 || !servers.every(isServer)) refuse();
  if (servers.some(isWebSocket) && !servers.every(isWebSocket))
    throw new CallboardError('INVALID_OPTION', '`nats` has both WebSocket URLs and others. Give only one kind.');
  const [user, ...pass] = (CREDENTIALS.exec(servers[0] ?? '')?.[2] ?? '')
    .split(':')
    .map((part) => querystring.unescape(part));
  const credentials = pass.length > 0 ? { user: user!, pass: pass.join(':') } : user ? { token: user } : {};
  const { port, ...rest } = options;
  // nats.js ignores the `tls:` scheme, and would talk in the clear to a server that allows it.
  const tls = servers.some((server) => server.startsWith('tls:')) ? { tls: {} } : {};
  return {
    ...credentials,
    ...tls,
    ...rest,
    servers: servers
      .map((server) => server.replace(CREDENTIALS, '$1'))
      .map((server) => (isWebSocket(server) ? server : server.replace(/\/$/, ''))),
  };
}

const hostOf = (server: string): string => SERVER.exec(server)![4]!.replace(/^\[|\]$/g, '');

/** The same options, with the TLS settings that `make` gives for the servers' hosts. */
export function withTls(given: NatsOptions, make: (hosts: string[], tls: object | undefined) => object): NatsOptions {
  const options = withoutCredentialsInUrls(given);
  return { ...options, tls: make(options.servers.map(hostOf), options.tls ?? undefined) };
}

/** Connects, and from then on reconnects without end. Throws `NATS_UNAVAILABLE` if the first attempt fails. */
export async function connectToNats(given: NatsOptions, fixed: NodeConnectionOptions = {}): Promise<NatsConnection> {
  const options = withoutCredentialsInUrls(given);
  if (options.tls && options.servers.some((server) => /^ws:\/\//i.test(server))) {
    const problem = '`nats` has TLS settings or the node has an `identity`, but a ws:// URL is not encrypted';
    throw new CallboardError('INVALID_OPTION', `${problem}. Use wss://.`);
  }
  if (typeof options.tls === 'object' && options.tls && !('checkServerIdentity' in options.tls)) {
    const checkServerIdentity = (host: string, peer: PeerCertificate) =>
      checkServerHost(host, options.servers.map(hostOf), peer);
    Object.assign(options, { tls: { ...options.tls, checkServerIdentity } });
  }
  const defaults = {
    name: 'callboard',
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    pingInterval: 5000,
    timeout: 5000,
    // Otherwise each request captures two stack traces, in case it fails.
    noAsyncTraces: true,
  };
  try {
    const all = { ...defaults, ignoreAuthErrorAbort: true, ...options, ...fixed, servers: options.servers };
    return await (all.servers.some(isWebSocket) ? connectOverWebSocket(natsClient(), all) : natsClient().connect(all));
  } catch (error) {
    const reason = messageOf(error) || (error as { code?: string }).code || 'the connection was refused';
    // A proxy's token may be in the query.
    const servers = options.servers.map((server) => server.replace(/\?.*/, ''));
    throw new CallboardError(
      'NATS_UNAVAILABLE',
      `cannot connect to NATS at ${servers.join(', ')}: ${reason}. Start the server, or check the address and credentials.`,
    );
  }
}

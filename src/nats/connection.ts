import querystring from 'node:querystring';
import type { PeerCertificate } from 'node:tls';
import type { NatsConnection, NodeConnectionOptions } from '@nats-io/transport-node';
import { CallboardError, messageOf } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';
import { isRecord } from '../base/settings.js';
import { checkServerHost } from './tls-host.js';

/** A server's URL, or the options of nats.js. */
export type NatsOptions = string | URL | NodeConnectionOptions;

export const natsClient = (): typeof import('@nats-io/transport-node') => loadDependency('@nats-io/transport-node');

const SERVER = /^((nats|tls):\/\/)?(.*@)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?\/?$/i;
const CREDENTIALS = /^([a-z]+:\/\/)?(.*)@/;

/** nats.js ignores credentials in a URL, so they are moved to its options. That also keeps them out of errors. */
function withoutCredentialsInUrls(given: NatsOptions): NodeConnectionOptions & { servers: string[] } {
  const refuse = (): never => {
    const wanted =
      'a URL such as nats://127.0.0.1:4222, with special characters in a password percent-encoded, or the options of nats.js';
    throw new CallboardError('INVALID_OPTION', `\`nats\` must be ${wanted}.`);
  };
  const options = typeof given === 'string' || given instanceof URL ? { servers: String(given).split(',') } : given;
  if (!isRecord(options)) refuse();
  const servers = [options.servers ?? `127.0.0.1:${options.port ?? 4222}`]
    .flat()
    .map((server) => String(server).trim());
  if (servers.length === 0 || !servers.every((server) => SERVER.test(server))) refuse();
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
    servers: servers.map((server) => server.replace(CREDENTIALS, '$1').replace(/\/$/, '')),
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
  };
  try {
    return await natsClient().connect({ ...defaults, ignoreAuthErrorAbort: true, ...options, ...fixed });
  } catch (error) {
    const reason = messageOf(error) || (error as { code?: string }).code || 'the connection was refused';
    throw new CallboardError(
      'NATS_UNAVAILABLE',
      `cannot connect to NATS at ${options.servers.join(', ')}: ${reason}. Start the server, or check the address and credentials.`,
    );
  }
}

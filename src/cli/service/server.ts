import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { deferred } from '../../base/deferred.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { Authenticator } from '../../http/access.js';
import { createHandler, type Handler } from '../../http/create-handler.js';
import { checkHandlerOptions, type HandlerOptions } from '../../http/options.js';
import type { System } from '../../system/operations/system.js';
import { isLoopback } from './loopback.js';
import { readTextFile } from './text-file.js';
import { serviceAccess, type TokenFlags } from './tokens.js';

export interface HttpFlags extends TokenFlags, Pick<HandlerOptions, 'allowedHosts' | 'maxBodyBytes' | 'waitMs'> {
  port?: number | undefined;
  host?: string | undefined;
  tlsCert?: string | undefined;
  tlsKey?: string | undefined;
  console?: boolean | undefined;
}

export interface Listening {
  url: string;
  /** Where the token is, if the service made it. */
  tokenFile: string | undefined;
  serve(system: System, more: Pick<HandlerOptions, 'metrics' | 'routes'>): void;
  close(): Promise<void>;
}

const LIMITS = {
  // The longest key, percent-encoded in a query.
  maxHeaderSize: 64 * 1024,
  headersTimeout: 20_000,
  requestTimeout: 60_000,
  // Longer than a load balancer's usual minute, so that it never reuses a connection that is closing.
  keepAliveTimeout: 65_000,
};
const CLOSE_GRACE_MS = 2000;

function serverFor({ tlsCert, tlsKey }: HttpFlags, listener: RequestListener): Server {
  if (!tlsCert !== !tlsKey) throw new CallboardError('INVALID_OPTION', '--tls-cert and --tls-key go together.');
  if (!tlsCert || !tlsKey) return createServer(LIMITS, listener);
  const files = { cert: readTextFile(tlsCert, '--tls-cert'), key: readTextFile(tlsKey, '--tls-key') };
  try {
    return createSecureServer({ ...LIMITS, ...files }, listener);
  } catch (error) {
    const problem = `${tlsCert} and ${tlsKey} are not a certificate and its key in PEM: ${messageOf(error)}.`;
    throw new CallboardError('INVALID_FILE', problem);
  }
}

/** It listens before the system starts, so a taken port fails at once and a long recovery passes for alive. */
export async function listen(flags: HttpFlags, logger: Logger, others?: readonly Authenticator[]): Promise<Listening> {
  const { port, host = '127.0.0.1', maxBodyBytes, waitMs } = flags;
  const { authenticators, tokenFile } = serviceAccess(flags, logger, others);
  const allowedHosts = [...(flags.allowedHosts ?? []), ...(host.includes(':') ? [] : [host])];
  const options = { authenticators, allowedHosts, maxBodyBytes, waitMs, console: flags.console, logger };
  checkHandlerOptions(options, 'run');

  const started = deferred<Handler>();
  let handler: Handler | undefined;
  const server = serverFor(flags, async (request, response) => {
    const probe = handler ? undefined : /^\/(healthz|readyz)(\?|$)/.exec(request.url!)?.[1];
    if (probe === undefined) return (handler ?? (await started.promise))(request, response);
    const body = probe === 'healthz' ? { alive: true } : { ready: false, problems: ['the system is starting'] };
    response.writeHead(probe === 'healthz' ? 200 : 503, { 'content-type': 'application/json' });
    response.end(JSON.stringify(body));
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    const advice = 'Choose another --port or --host.';
    throw new CallboardError('CANNOT_LISTEN', `cannot listen on ${host}, port ${port}: ${messageOf(error)}. ${advice}`);
  });
  server.on('error', (error) => logger.error({ reason: error.message }, 'could not accept a connection'));
  if (!isLoopback(host) && !flags.tlsCert) {
    logger.warn({ host }, 'tokens cross the network in the clear. Add --tls-cert and --tls-key, or a TLS proxy');
  }
  const authority = `${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  return {
    url: `${flags.tlsCert ? 'https' : 'http'}://${authority}`,
    tokenFile,
    serve(system, more) {
      handler = createHandler(system, { ...options, ...more });
      started.resolve(handler);
    },
    async close() {
      handler?.close();
      const sweep = setInterval(() => server.closeIdleConnections(), 20);
      const late = setTimeout(() => server.closeAllConnections(), handler ? CLOSE_GRACE_MS : 0);
      await once(server.close(), 'close');
      clearInterval(sweep);
      clearTimeout(late);
    },
  };
}

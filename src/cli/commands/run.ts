import { resolve } from 'node:path';
import { locateAgents } from '../../agent/load-agents.js';
import { MAX_TIMEOUT_MS } from '../../base/clock.js';
import { CallboardError } from '../../base/errors.js';
import { standardLogger } from '../../base/log.js';
import { checkSettings, integer } from '../../base/settings.js';
import { DEFAULT_DATA_DIR } from '../../system/options.js';
import { EXIT } from '../output.js';
import { serveChannels } from '../service/channels.js';
import { identityOf, type JwtSvidFlags, jwtSvidAuthenticators } from '../service/identity.js';
import { natsOptionsOf } from '../service/nats-options.js';
import { prometheusReader } from '../service/prometheus.js';
import { isReloaded, reloadOnChange, reportFiles } from '../service/reloader.js';
import { type HttpFlags, listen } from '../service/server.js';
import { type StartOptions, startSystem } from '../start-system.js';
import { startTelemetry } from '../telemetry.js';

interface RunOptions extends StartOptions, HttpFlags, JwtSvidFlags {
  stopTimeoutMs?: number | undefined;
  watch?: boolean | undefined;
}

export async function run(agents: string, options: RunOptions): Promise<number> {
  const { port, stopTimeoutMs } = options;
  checkSettings('INVALID_OPTION', 'run', { stopTimeoutMs }, { stopTimeoutMs: integer(1, MAX_TIMEOUT_MS) });
  if (port === undefined && (options.host ?? options.tlsCert ?? options.tokens) !== undefined) {
    throw new CallboardError('INVALID_OPTION', '--host, --tls-cert and --tokens are for HTTP. Add --port.');
  }
  const logger = standardLogger(options.logLevel);
  if (options.watch && !isReloaded()) return reloadOnChange(locateAgents(agents), logger).then(() => EXIT.ok);
  if (options.watch) reportFiles();
  // The handlers stay: under `npx` one Ctrl-C arrives twice, and the second must not cut the drain short.
  const signalled = new Promise<string>((received) => process.on('SIGINT', received).on('SIGTERM', received));
  const identity = await identityOf(options, logger);
  const authenticators = await jwtSvidAuthenticators(options, identity);
  const http = port === undefined ? undefined : await listen(options, logger, authenticators);
  const prometheus = http && prometheusReader();
  const telemetry = startTelemetry(logger, prometheus ? [prometheus.reader] : []);
  const system = await startSystem(agents, { ...options, identity, traceSampleRatio: telemetry.traceSampleRatio });
  const channels = await serveChannels(system, { http: !!http, nats: natsOptionsOf(options), identity }, logger);
  http?.serve(system, { metrics: prometheus?.text, routes: channels?.routes });

  const { durable, nats } = options;
  const dataDir = durable !== false && nats === undefined ? resolve(options.dataDir ?? DEFAULT_DATA_DIR) : undefined;
  logger.info({ agents: resolve(agents), durable, dataDir, url: http?.url, tokenFile: http?.tokenFile }, 'ready');
  logger.info({ signal: await signalled }, 'stopping');
  // Those who wait for a reply are told how far it has got.
  await channels?.stop();
  // The system before HTTP: while it drains, probes are answered, and a late event is told to try another node.
  await system.stop(stopTimeoutMs === undefined ? {} : { timeoutMs: stopTimeoutMs });
  await http?.close();
  await telemetry.stop();
  logger.info({ stats: await system.stats() }, 'stopped');
  return EXIT.ok;
}

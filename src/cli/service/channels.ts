import type { Logger } from '../../base/log.js';
import type { Route } from '../../http/route.js';
import type { Identity } from '../../identity/identity.js';
import type { NatsOptions } from '../../nats/connection.js';
import type { System } from '../../system/operations/system.js';

/** Starts the built-in channels that the agents list and the service can offer. With none, no model code is loaded. */
export async function serveChannels(
  system: System,
  { http, nats, identity }: { http: boolean; nats: NatsOptions | undefined; identity: Identity | undefined },
  logger: Logger,
): Promise<{ routes: readonly Route[]; stop(): Promise<void> } | undefined> {
  if (!http && nats === undefined) return undefined;
  const listed = (await system.manifest()).agents.flatMap(({ channels }) => channels.map(({ name }) => name));
  if (listed.length === 0) return undefined;
  const { httpChannel, natsChannel, startChannels } = await import('../../llm/index.js');
  const overHttp = http ? [httpChannel()] : [];
  const overNats = nats !== undefined && listed.includes('nats') ? [natsChannel({ nats, identity })] : [];
  const registry = await startChannels(system, [...overHttp, ...overNats], { logger });
  return { routes: overHttp.flatMap(({ routes }) => routes), stop: () => registry.stop() };
}

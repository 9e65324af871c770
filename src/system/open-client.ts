import type { Agent } from '../agent/define-agent.js';
import { realClock } from '../clock.js';
import { Client } from '../cluster/client.js';
import { Cluster } from '../cluster/nats/cluster.js';
import type { Listing } from '../cluster/registry.js';
import { CallboardError } from '../errors.js';
import { NatsOutside } from '../node/nats-outside.js';
import { Program } from '../node/program.js';
import type { System } from '../node/system.js';
import { hostTelemetry } from '../telemetry/open-telemetry.js';
import type { Assembly } from './assembly.js';
import { applyIdentity } from './node-identity.js';
import type { SystemOptions } from './options.js';

const unknownHere = (): never => {
  throw new CallboardError('INVALID_OPTION', "a client does not have the agents' key functions.");
};

/** Addressing an actor takes only these fields, and never calls a key function. */
export function addressable({ key, ...listing }: Listing): Agent {
  if (key === 'default') return listing as Agent;
  return { ...listing, key: key === 'function' ? unknownHere : key } as Agent;
}

/** A client knows the agents as the last node to start described them. */
export async function openClient(
  options: Omit<SystemOptions, 'agents'> & { name: string },
  assembly: Assembly,
): Promise<System> {
  const { logger, closers } = assembly;
  await applyIdentity(options, logger, closers);
  const link = await assembly.link(options.nats!);
  const cluster = await Cluster.on(link, options.name, options.jetstream);
  const parts = await cluster.find();
  const { agents, manifest } = cluster.registry.latest!;
  const program = new Program({
    name: options.name,
    agents: agents.map(addressable),
    partitions: parts.partitions,
    clock: realClock,
    logger,
    telemetry: hostTelemetry(1),
    outside: (self) => new NatsOutside(link, self),
  });
  const client = new Client(program, parts, manifest);
  closers.push(() => client.destroy());
  await link.ready();
  await client.open();
  return assembly.systemOf(client);
}

import { realClock } from '../base/clock.js';
import { Releases } from '../cluster/releases.js';
import { SystemStreams } from '../cluster/system-streams.js';
import { hostTelemetry } from '../telemetry/open-telemetry.js';
import { Assembly } from './assembly.js';
import { Client } from './node/client.js';
import { NatsBroker } from './node/nats-broker.js';
import { Program } from './node/program.js';
import { applyIdentity } from './node-identity.js';
import type { System } from './operations/system.js';
import type { SystemOptions } from './options.js';

type Options = Omit<SystemOptions, 'agents'> & { name: string };

/** A client knows the agents of the leading release, and of each that starts while it is connected. */
export function openClient(options: Options): Promise<System> {
  const assembly = new Assembly(options.logger);
  return assembly.orClose(() => connect(options, assembly));
}

async function connect(options: Options, assembly: Assembly): Promise<System> {
  const { logger, closers } = assembly;
  await applyIdentity(options, logger, closers);
  const link = await assembly.link(options.nats!);
  const cluster = await SystemStreams.on(link, options.name, options.jetstream);
  const deps = await cluster.find({ withAgents: true });
  const program = new Program({
    name: options.name,
    releases: new Releases(cluster.registry.leading!, cluster.registry),
    partitions: deps.partitions,
    clock: realClock,
    logger,
    telemetry: hostTelemetry(1),
    broker: (self) => new NatsBroker(link, self, deps.names.copyMark()),
  });
  const client = new Client(program, deps, cluster);
  closers.push(() => client.destroy());
  await link.ready(deps.names.presence, deps.names.direct('probe'));
  await client.input.open();
  return assembly.systemOf(client);
}

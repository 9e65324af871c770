import { buildManifest } from '../agent/manifest.js';
import { Cluster, patiently } from '../cluster/nats/cluster.js';
import { MarkerStream } from '../cluster/nats/marker-stream.js';
import { listingsOf } from '../cluster/registry.js';
import { StreamInput } from '../cluster/stream-input.js';
import { messageOf } from '../errors.js';
import type { NatsLink } from '../node/nats-link.js';
import { NatsOutside } from '../node/nats-outside.js';
import { CacheFolder } from '../store/jetstream/cache-folder.js';
import { LogStore } from '../store/jetstream/log-store.js';
import { Blame } from '../supervisor/blame.js';
import { CrashMarkers } from '../supervisor/crash-markers.js';
import type { Assembly } from './assembly.js';
import type { ResolvedOptions } from './options.js';
import type { Runtime } from './runtime.js';
import type { Site } from './site.js';

/** For a node that shares the partitions with others, and has its input and its store in JetStream. */
export async function clusterSite(
  { name, jetstream, partitions, dataDir }: ResolvedOptions,
  { agents, gate }: Pick<Runtime, 'agents' | 'gate'>,
  link: NatsLink,
  { closers }: Assembly,
): Promise<Site> {
  const manifest = await buildManifest({ name, agents, tools: gate.tools, agentId: gate.agentId });
  const listings = listingsOf(agents);
  const cluster = await Cluster.on(link, name, jetstream);
  const parts = await cluster.establish(listings, partitions);
  const code = await patiently(() => cluster.registry.register({ agents: listings, manifest }));
  const store = new LogStore(await CacheFolder.open(name, dataDir));
  closers.push(() => store.close());
  const blame = new Blame();
  const markers = new CrashMarkers(new MarkerStream(cluster, parts), blame);
  const membership = {
    code,
    store,
    skipLostInput: jetstream?.skipLostInput ?? false,
    subscribed: () => link.ready(),
    capture: () => cluster.capture(listings),
    takeCare: () =>
      markers.takeCare().catch((error) => {
        parts.logger.error({ reason: messageOf(error) }, 'cannot look for an event that kills the process');
        return false;
      }),
  };
  return {
    input: (node) => new StreamInput(node, parts, membership),
    outside: (program) => new NatsOutside(link, program),
    store,
    settings: { partitions: parts.partitions, durable: true },
    blame,
    markers,
  };
}

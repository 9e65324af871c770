import { CoreInput } from '../node/core-input.js';
import { LocalInput } from '../node/local-input.js';
import type { NatsLink } from '../node/nats-link.js';
import { NatsOutside } from '../node/nats-outside.js';
import { Blame } from '../supervisor/blame.js';
import { CrashMarkers } from '../supervisor/crash-markers.js';
import { MarkerFolder } from '../supervisor/marker-folder.js';
import type { Assembly } from './assembly.js';
import { serveControl } from './control.js';
import type { ResolvedOptions } from './options.js';
import type { Site } from './site.js';
import { embeddedStorage, memoryStorage } from './storage.js';

/** For a node that has every partition, in the embedded store or in memory. With a link it also uses core NATS. */
export async function localSite(options: ResolvedOptions, { closers }: Assembly, link?: NatsLink): Promise<Site> {
  const { durable } = options;
  const { store, partitions, folder, carried, close } = durable
    ? await embeddedStorage(options)
    : memoryStorage(options);
  closers.push(close);
  const site: Site = {
    input: (node) => (link ? new CoreInput(node, link) : new LocalInput(node)),
    outside: link && ((program) => new NatsOutside(link, program)),
    store,
    settings: { partitions, durable },
    blame: new Blame(),
  };
  if (!folder) return site;
  const files = new MarkerFolder(folder.path);
  closers.push(() => files.remove());
  const markers = new CrashMarkers(files, site.blame);
  if (files.crashed) await markers.takeCare();
  return { ...site, markers, carried, serve: (system) => serveControl(folder.server, system) };
}

import { CoreNats } from '../node/core-nats.js';
import { Node } from '../node/node.js';
import type { System } from '../node/system.js';
import type { Blame } from '../supervisor/blame.js';
import { CrashMarkers } from '../supervisor/crash-markers.js';
import type { Assembly, PartsFor } from './assembly.js';
import { serveControl } from './control.js';
import type { ResolvedOptions } from './options.js';
import { embeddedStorage, memoryStorage } from './storage.js';

/** A node that has every partition, in the embedded store or in memory. */
export async function openSingleNode(
  options: ResolvedOptions,
  assembly: Assembly,
  partsFor: PartsFor,
  blame: Blame,
): Promise<{ node: Node; system: System; carried: number }> {
  const { closers } = assembly;
  const { durable, nats } = options;
  const {
    store,
    partitions,
    folder,
    carried = 0,
    close,
  } = durable ? await embeddedStorage(options) : memoryStorage(options);
  closers.push(close);
  const markers = folder && new CrashMarkers(folder.path, blame);
  closers.push(() => markers?.clear());
  const marker = (shard: number) => markers?.markerFor(shard);
  const node = new Node({
    ...partsFor({ partitions, durable, marker }),
    store,
  });
  closers.push(() => node.destroy());
  await node.open();
  if (nats !== undefined) {
    const link = await assembly.link(nats);
    node.outside = assembly.isolation?.outside(link, node) ?? new CoreNats(link, node);
    await link.ready();
  }
  const system = assembly.systemOf(node);
  if (folder) serveControl(folder.server, system);
  return { node, system, carried };
}

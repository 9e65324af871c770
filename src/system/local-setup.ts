import { resolve } from 'node:path';
import { agentInfosOf, releaseOf } from '../agent/release.js';
import { CallboardError, messageOf } from '../base/errors.js';
import { aloneWith, ownLog } from '../cluster/releases.js';
import type { NatsLink } from '../nats/link.js';
import { DEFAULT_PARTITIONS } from '../router/partition-of.js';
import { Blame } from '../shard/host/blame.js';
import { CrashMarkers } from '../shard/host/crash-markers.js';
import { MarkerFolder } from '../shard/host/marker-folder.js';
import { CarriedBlocks } from '../store/carried-blocks.js';
import { lockFolder } from '../store/folder-lock.js';
import { carriedInput, initialize, LmdbStore, releasesOf, storedPartitions, upgrade } from '../store/lmdb.js';
import { databaseFile, openDatabase } from '../store/lmdb-files.js';
import { openScratch } from '../store/scratch.js';
import type { Assembly } from './assembly.js';
import { CoreInput } from './node/core-input.js';
import { LocalInput } from './node/local-input.js';
import { NatsBroker } from './node/nats-broker.js';
import { serveControl } from './operations/control.js';
import { DEFAULT_DATA_DIR, type ResolvedOptions } from './options.js';
import type { Runtime } from './runtime.js';
import type { Setup } from './start-node.js';

/** For a node that has every partition, in the embedded store or a temporary one. With `link` it also uses core NATS. */
export async function localSetup(
  options: ResolvedOptions,
  { agents }: Pick<Runtime, 'agents'>,
  { closers }: Assembly,
  link?: NatsLink,
): Promise<Setup> {
  const release = releaseOf(agentInfosOf(agents), options.release);
  const common = {
    input: (node) => (link ? new CoreInput(node, link) : new LocalInput(node)),
    broker: link && ((program) => new NatsBroker(link, program)),
    blame: new Blame(),
  } satisfies Partial<Setup>;
  if (!options.durable) {
    const { path, database, close } = await openScratch();
    const store = new LmdbStore(database, path, { noSync: true });
    closers.push(close, () => store.file.close());
    return {
      ...common,
      releases: await aloneWith(release, ownLog(), Date.now()),
      store,
      partitions: options.partitions ?? DEFAULT_PARTITIONS,
    };
  }
  const path = resolve(options.dataDir ?? DEFAULT_DATA_DIR);
  const { database, server, partitions } = await openFolder(path, options, closers).catch((error) => {
    if (error instanceof CallboardError) throw error;
    throw new CallboardError('STORE_FAILED', `cannot open the store in ${path}: ${messageOf(error)}`, { cause: error });
  });
  const store = new LmdbStore(database, path, { sync: options.sync });
  closers.push(() => store.file.close());
  const files = new MarkerFolder(path);
  closers.push(() => files.remove());
  const markers = new CrashMarkers(files, common.blame);
  if (files.crashed) await markers.takeCare();
  const unread = new CarriedBlocks(database, path, partitions);
  return {
    ...common,
    releases: await aloneWith(
      release,
      ownLog(releasesOf(database), (all) => store.saveReleases(all)),
      Date.now(),
    ),
    store,
    partitions,
    markers,
    carried: carriedInput(database),
    unread: unread.empty ? undefined : unread.take(),
    serve: (system) => serveControl(server, system),
  };
}

/** Locks the embedded store's folder, and makes or upgrades the store in it. */
async function openFolder(path: string, { sync, partitions: wanted }: ResolvedOptions, closers: Assembly['closers']) {
  const { database, server, release } = await lockFolder(path, () => openDatabase(databaseFile(path), { sync }));
  closers.push(release, () => database.close());
  const stored = storedPartitions(database, path);
  const partitions = stored ?? wanted ?? DEFAULT_PARTITIONS;
  if (stored === undefined) initialize(database, partitions);
  if (partitions !== (wanted ?? partitions)) {
    throw new CallboardError(
      'STORE_INCOMPATIBLE',
      `the store in ${path} has ${partitions} partitions, not ${wanted}. Leave \`partitions\` out.`,
    );
  }
  upgrade(database);
  return { database, server, partitions };
}

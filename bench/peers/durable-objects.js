import { fileURLToPath } from 'node:url';
import { convertV4MiniflareOptions, Miniflare } from 'miniflare';
import { counter } from '../features/counter.js';
import { askingPeer, PEER_IN_FLIGHT } from '../features/peer-asks.js';
import { jsonClient } from '../json-client.js';
import { foldChecksum } from '../workload.js';
import { LOOPBACK } from './server-process.js';

const here = (name) => fileURLToPath(new URL(name, import.meta.url));

/** A Worker takes each request, and calls the key's object by RPC. Each object has an SQLite file of its own. */
export async function start({ dataDir }) {
  const shared = `export const foldChecksum = ${foldChecksum}, initial = ${JSON.stringify(counter.initial)};`;
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      host: LOOPBACK,
      port: 0,
      // Otherwise it fetches a sample of this object from Cloudflare.
      cf: false,
      telemetry: { enabled: false },
      logRequests: false,
      resourcePersistencePath: dataDir,
      compatibilityDate: '2026-01-01',
      modulesRoot: here('.'),
      modules: [
        { type: 'ESModule', path: here('durable-objects-worker.js') },
        { type: 'ESModule', path: here('counter.js'), contents: shared },
      ],
      // An object would be evicted while the others have their turns, and each round would begin by opening its file.
      durableObjects: { COUNTERS: { className: 'Counter', useSQLite: true, unsafePreventEviction: true } },
      // Straight to the Worker, past the one that Miniflare puts before it for its development features.
      unsafeDirectSockets: [{ host: LOOPBACK, port: 0 }],
    }),
  );
  const client = jsonClient(await miniflare.unsafeGetDirectURL(), Math.max(...PEER_IN_FLIGHT));
  return {
    ...askingPeer({
      ask: (key, seq) => client.request(`/${key}/${seq}`),
      checksumOf: (key) => client.request(`/${key}`),
    }),
    async stop() {
      client.close();
      await miniflare.dispose();
    },
  };
}

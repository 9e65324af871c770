import { startNatsServer } from '../../test/support/nats-server.js';
import { type Defer, scratchFolder, withCleanUp } from '../clean-up.js';
import type { Options } from '../options.js';
import { atMost, fine, type Section, whole } from '../output/section.js';
import type { ChatProcess } from '../processes/chat.js';
import { startChild } from '../processes/child.js';
import { quantile } from '../statistics.js';
import { converse } from '../streams/clients.js';
import { startProvider } from '../streams/provider.js';
import { type Pace, WAYS, type Way } from '../streams/reply.js';

const MAX_ADDED_MS = 25;

interface Row {
  way: Way;
  p50: number;
  p99: number;
  atOnce: number;
  /** The service's, over the whole run. */
  cores: number | undefined;
}

export type Streams = { pace: Pace; rows: Row[] }[];

export async function measureStreams(options: Options): Promise<Streams> {
  const ways = (Object.keys(WAYS) as Way[]).filter((way) => way !== 'jetstream' || options.jetstream);
  const streams: Streams = [];
  for (const [seconds, piecesPerSecond] of options.replies) {
    const pace = { conversations: options.conversations, replyMs: seconds * 1000, piecesPerSecond };
    const rows: Row[] = [];
    for (const way of ways) rows.push(await withCleanUp((defer) => measureWay(way, pace, options, defer)));
    streams.push({ pace, rows });
  }
  return streams;
}

async function measureWay(way: Way, pace: Pace, { nodeFlags }: Options, defer: Defer): Promise<Row> {
  console.error(`streams at ${pace.piecesPerSecond} pieces a second: ${way}`);
  const provider = await startProvider(pace);
  defer(provider.close);
  async function startService(way: Exclude<Way, 'provider'>) {
    const server = way === 'jetstream' ? await startNatsServer({ jetstream: true }) : undefined;
    defer(async () => server?.stop());
    const place = { natsUrl: server?.url, dataDir: await scratchFolder(defer) };
    const child = startChild<ChatProcess>(way, new URL('../processes/chat.ts', import.meta.url), { nodeFlags });
    defer(() => child.end());
    const url = await child.call('listen', way, place, provider.url, pace.conversations);
    return { child, url, cpuMs: await child.call('cpuMs') };
  }
  const service = way === 'provider' ? undefined : await startService(way);
  const startedAt = performance.now();
  const { firstMs, atOnce } = await converse(service?.url ?? `${provider.url}/chat/completions`, !service, pace);
  const cores = service && ((await service.child.call('cpuMs')) - service.cpuMs) / (performance.now() - startedAt);
  return { way, p50: quantile(firstMs, 0.5), p99: quantile(firstMs, 0.99), atOnce, cores };
}

export function streamsSections(streams: Streams): Section[] {
  return streams.map(({ pace: { conversations, piecesPerSecond, replyMs }, rows }) => {
    const direct = rows[0]!;
    const own = rows.filter(({ way }) => way === 'embedded' || way === 'jetstream');
    return {
      title: `First token of ${whole(conversations)} streams, of ${replyMs / 1000} s and ${piecesPerSecond} pieces a second`,
      headings: ['between client and provider', 'p50 ms', 'p99 ms', 'streams at once', "service's cores"],
      rows: rows.map(({ way, p50, p99, atOnce, cores }) => [
        WAYS[way],
        fine(p50),
        fine(p99),
        whole(atOnce),
        cores === undefined ? '' : fine(cores),
      ]),
      notes: ['Every reply was checked.'],
      targets: own.map(({ way, p50 }) =>
        atMost(
          MAX_ADDED_MS,
          `${way}, ${replyMs / 1000} s at ${piecesPerSecond}/s: p50 of the first token, less the provider's`,
          p50 - direct.p50,
          ' ms',
        ),
      ),
    };
  });
}

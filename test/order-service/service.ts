import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { startNode } from '../cli/child.js';
import { filesOfManual } from '../support/manual.js';

const SERVER = join(filesOfManual('recipes/sagas.md', 'recipes/order-service.md'), 'order-server.ts');
const SHIFTED_CLOCK = fileURLToPath(new URL('./shifted-clock.cjs', import.meta.url));

export type Service = Awaited<ReturnType<typeof startService>>;

/** Runs the manual's `order-server.ts` in a folder. */
export async function startService(cwd: string, clockAheadMs: number, natsUrl: string | undefined) {
  const env = {
    PORT: '0',
    NATS_URL: natsUrl as string,
    CLOCK_AHEAD_MS: String(clockAheadMs),
    NODE_OPTIONS: `--require ${JSON.stringify(SHIFTED_CLOCK)}`,
  };
  const { child, ended, until } = startNode(['--import', import.meta.resolve('tsx'), SERVER], { cwd, env });
  const [url] = await until(/http:\/\/127\.0\.0\.1:\d+(?=\n)/);

  async function request(method: string, path: string, body?: object, headers: Record<string, string> = {}) {
    const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, body: (await (isJson ? response.json() : response.text())) as any };
  }

  return {
    request,
    status: async (...args: Parameters<typeof request>) => (await request(...args)).status,
    async get(path: string) {
      const { status, body } = await request('GET', path);
      expect([path, status]).toEqual([path, 200]);
      return body;
    },
    /** The data of a stream's server-sent events. */
    async *live(path: string): AsyncGenerator<any> {
      let text = '';
      for await (const chunk of (await fetch(url + path)).body!.pipeThrough(new TextDecoderStream())) {
        const events = (text + chunk).split('\n\n');
        text = events.pop()!;
        for (const event of events) yield JSON.parse(event.replace('data: ', ''));
      }
    },
    end(signal: 'SIGTERM' | 'SIGKILL') {
      child.kill(signal);
      return ended;
    },
  };
}

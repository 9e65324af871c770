import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, createConnection, createServer } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { fromRoot } from '../cli/child.js';
import { startNatsServer } from '../support/nats-server.js';
import { useServer } from './support.js';

const rig = useServer();

/** The real server, under another version number. */
async function posingAs(version: string): Promise<string> {
  const proxy = createServer((client) => {
    const upstream = createConnection(rig.server.port, '127.0.0.1');
    for (const socket of [client, upstream]) socket.on('error', () => {});
    client.pipe(upstream);
    upstream.on('end', () => client.end());
    upstream.on('data', (bytes) => {
      client.write(bytes.toString('latin1').replace(/(?<=^INFO .*"version":")[^"]+/gm, version), 'latin1');
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return `nats://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
}

it('warns of a server that loses streams in a crash, and of no other', { tags: 'slow' }, async () => {
  const warningsAt = async (nats: string) => {
    const node = await rig.node({ nats });
    await rig.reset();
    return node.logs.filter(({ message }) => message.includes('can lose whole streams'));
  };
  expect(await warningsAt(await posingAs('2.10.22'))).toMatchObject([{ level: 'warn', version: '2.10.22' }]);
  expect(await warningsAt(await posingAs('2.10.23'))).toEqual([]);
});

it("has a server take the deployment's configuration, unless it is too old to flush each message", async () => {
  const config = readFileSync(fromRoot('deploy/nats-server.conf'), 'utf8');
  expect(config).toMatch(/^\s*sync_interval: always$/m);
  const started = startNatsServer({ jetstream: true, config }).then((server) => server.stop());
  if (rig.client.info!.version.startsWith('2.9.'))
    await expect(started).rejects.toThrow('unknown field "sync_interval"');
  else await expect(started).resolves.toBeUndefined();
});

import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { nginxPath } from './debian.js';
import { startProgram } from './programs.js';
import { eventually, scratchFolder } from './systems.js';

const TEMPORARY = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];

/** Nothing is set for the proxy, so it buffers, speaks HTTP/1.0 to the service, and gives it its own address as `Host`. */
const configuration = (port: number, upstream: string): string => `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  ${TEMPORARY.map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
  gzip on;
  server {
    listen 127.0.0.1:${port};
    location /behind/ { proxy_pass ${upstream}/; }
  }
}`;

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

/** The address of a service behind a real nginx, under a path. That nginx lasts as long as the test file. */
export async function behindNginx(upstream: string): Promise<string> {
  const [folder, port, program] = [scratchFolder(), await freePort(), await nginxPath()];
  writeFileSync(join(folder, 'nginx.conf'), configuration(port, upstream));
  const { ended } = startProgram([program, '-p', folder, '-c', 'nginx.conf', '-e', 'stderr']);
  // It writes its id once it listens.
  const listening = eventually(
    () => existsSync(join(folder, 'nginx.pid')) || Promise.reject(new Error('nginx is silent')),
  );
  const failure = await Promise.race([listening.then(() => undefined), ended]);
  if (failure) throw new Error(`nginx did not start: ${failure.stderr}`);
  return `http://127.0.0.1:${port}/behind`;
}

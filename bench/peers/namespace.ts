import { spawnSync } from 'node:child_process';

/**
 * The words to put before a command so that it runs in a new network namespace with only loopback, or `undefined` if
 * this machine does not allow that.
 */
export function loopbackOnly(): string[] | undefined {
  // Without root, only a new user namespace gives the right to bring up an interface.
  const asUser = process.getuid?.() === 0 ? [] : ['--map-current-user', '--keep-caps'];
  const script = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"';
  const args = ['--net', ...asUser, 'sh', '-c', script, 'sh'];
  return spawnSync('unshare', [...args, 'true']).status === 0 ? ['unshare', ...args] : undefined;
}

import { isIP } from 'node:net';
import type { PeerCertificate } from 'node:tls';
import { loadDependency } from '../base/lazy.js';

/** Checks a NATS server's certificate against the host that Node names, or else the configured ones. */
export function checkServerHost(host: string, configured: readonly string[], peer: PeerCertificate): Error | undefined {
  const { checkServerIdentity } = loadDependency<typeof import('node:tls')>('node:tls');
  // When nats.js dials an IP address it gives Node no host name, and Node then assumes "localhost".
  const hosts = host === 'localhost' ? configured.filter((one) => one === host || isIP(one)) : [host];
  if (hosts.some((one) => checkServerIdentity(one, peer) === undefined)) return undefined;
  return new Error(
    `the server's certificate is for ${peer.subjectaltname ?? 'no name'}, not ${hosts.join(' or ') || host}`,
  );
}

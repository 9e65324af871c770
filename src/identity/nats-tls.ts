import type { ConnectionOptions, PeerCertificate } from 'node:tls';
import { CallboardError, messageOf } from '../base/errors.js';
import { checkServerHost } from '../nats/tls-host.js';
import { pemOf } from './certificate.js';
import type { Identity } from './identity.js';
import { trustDomainOf } from './spiffe-id.js';
import { claimedIdOf } from './x509-svid.js';

type GivenTls = ConnectionOptions & { caFile?: string; certFile?: string; keyFile?: string };

/** The `tls` option of nats.js. It reads the getters at each attempt, so a reconnect shows the newest SVID. */
export function natsTls(identity: Identity, hosts: readonly string[], given: GivenTls = {}): ConnectionOptions {
  if (given.cert ?? given.certFile ?? given.key ?? given.keyFile) {
    const advice = 'Remove the certificate from `nats.tls`, or set `identity.natsTls` to false.';
    throw new CallboardError('INVALID_OPTION', `\`nats\` and \`identity\` both give a client certificate. ${advice}`);
  }
  const { natsServerId } = identity.options;
  const domain = natsServerId === undefined ? identity.trustDomain : trustDomainOf(natsServerId);
  return {
    checkServerIdentity: (host, peer) => (natsServerId ? checkId(natsServerId, peer) : checkHost(host, hosts, peer)),
    ...given,
    get ca() {
      // An empty list trusts nobody; none at all would trust every public CA.
      return given.ca ?? (identity.credentials().bundles.get(domain) ?? []).map(pemOf);
    },
    get cert() {
      return identity.credentials().svid.chain.map(pemOf).join('');
    },
    get key() {
      return identity.credentials().svid.privateKey.export({ type: 'pkcs8', format: 'pem' });
    },
  };
}

function checkId(wanted: string, peer: PeerCertificate): Error | undefined {
  try {
    const id = claimedIdOf(peer.raw);
    return id === wanted ? undefined : new Error(`the server is ${id}, not ${wanted}`);
  } catch (error) {
    return new Error(`the server is not ${wanted}: ${messageOf(error).replace(/\.$/, '')}`);
  }
}

/** Any workload of the trust domain has a certificate from the same CA, so that alone does not make it the server. */
function checkHost(host: string, configured: readonly string[], peer: PeerCertificate): Error | undefined {
  const error = checkServerHost(host, configured, peer);
  const advice = 'If that is its SPIFFE ID, give it as identity.natsServerId (--nats-server-id)';
  return error && new Error(`${error.message}. ${advice}`);
}

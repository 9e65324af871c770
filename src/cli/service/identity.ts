import type { CallboardError } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { Authenticator } from '../../http/access.js';
import { type Identity, loadIdentity } from '../../identity/identity.js';
import type { IdentityOptions } from '../../identity/options.js';
import { misuse } from '../options.js';

export interface IdentityFlags {
  spiffe?: boolean | undefined;
  spiffeSocket?: string | undefined;
  spiffeId?: string | undefined;
  svidCert?: string | undefined;
  svidKey?: string | undefined;
  svidBundle?: string | undefined;
  svidJwtBundle?: string | undefined;
  svidFederated?: Record<string, string[]> | undefined;
  natsServerId?: string | undefined;
  natsSvid?: boolean | undefined;
}

export interface JwtSvidFlags {
  port?: number | undefined;
  spiffeView?: string[] | undefined;
  spiffePublish?: string[] | undefined;
  spiffeApprove?: string[] | undefined;
  spiffeOperate?: string[] | undefined;
  spiffeChat?: string[] | undefined;
  spiffeAudience?: string | undefined;
}

const FILES = '--svid-cert, --svid-key and --svid-bundle';

export const needsSvid = (what: string): CallboardError =>
  misuse(`${what} needs an SVID. Add --spiffe or --spiffe-socket, or ${FILES}.`);

/** The flags as the `identity` option, or `undefined` if they ask for none. */
export function identityOptionsOf(flags: IdentityFlags): IdentityOptions | undefined {
  const {
    spiffeSocket: socket,
    spiffeId: id,
    svidCert: cert,
    svidKey: key,
    svidFederated: federated,
    natsServerId,
  } = flags;
  const { svidBundle, svidJwtBundle } = flags;
  const common = { id, natsServerId, natsTls: flags.natsSvid };
  const api = flags.spiffe || socket !== undefined;
  if ((cert ?? key ?? svidBundle ?? svidJwtBundle ?? federated) !== undefined) {
    if (api) throw misuse('give either the Workload API (--spiffe, --spiffe-socket) or files (--svid-*), not both.');
    if (!cert || !key || !svidBundle) throw misuse(`an SVID in files needs ${FILES}.`);
    return { ...common, cert, key, bundle: svidJwtBundle ? [svidBundle, svidJwtBundle] : svidBundle, federated };
  }
  if (api) return { ...common, socket };
  if (id ?? natsServerId) throw needsSvid(id ? '--spiffe-id' : '--nats-server-id');
  return undefined;
}

/** It keeps no process alive, so a command need not close it. */
export async function identityOf(flags: IdentityFlags, logger?: Logger): Promise<Identity | undefined> {
  const options = identityOptionsOf(flags);
  return options && loadIdentity(options, logger);
}

export async function jwtSvidAuthenticators(
  flags: JwtSvidFlags,
  identity: Identity | undefined,
): Promise<Authenticator[]> {
  const { spiffeView: view, spiffePublish: publish, spiffeApprove: approve, spiffeOperate: operate } = flags;
  const { spiffeChat: chat, spiffeAudience: audience } = flags;
  if ((view ?? publish ?? approve ?? operate ?? chat) === undefined) {
    if (audience === undefined) return [];
    throw misuse('--spiffe-audience lets nobody in by itself. Give rights, as with --spiffe-view.');
  }
  if (!identity) throw needsSvid('taking JWT-SVIDs');
  if (flags.port === undefined) throw misuse('JWT-SVIDs are for HTTP. Add --port.');
  const { jwtSvidAuthenticator } = await import('../../http/jwt-svid-authenticator.js');
  return [jwtSvidAuthenticator({ identity, audience, rights: { view, publish, approve, operate, chat } })];
}

import { CallboardError } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import { type Identity, isIdentity, loadIdentity } from '../identity/identity.js';
import { natsTls } from '../identity/nats-tls.js';
import { type NatsOptions, withTls } from '../nats/connection.js';
import type { SystemOptions } from './options.js';

/** Loads the node's identity, and sets the options that follow from it. A given `Identity` is not closed here. */
export async function applyIdentity(
  options: Pick<SystemOptions, 'identity' | 'trustDomain' | 'nats'>,
  logger: Logger,
  closers: (() => unknown)[],
): Promise<Identity | undefined> {
  const given = options.identity;
  if (given === undefined) return undefined;
  const identity = isIdentity(given) ? given : await loadIdentity(given, logger);
  if (identity !== given) closers.push(identity.close);
  options.trustDomain ??= identity.trustDomain;
  if (options.trustDomain !== identity.trustDomain) {
    const problem = `\`trustDomain\` is "${options.trustDomain}", but the node's SVID is ${identity.id}`;
    throw new CallboardError('INVALID_OPTION', `createSystem: ${problem}. Leave \`trustDomain\` out.`);
  }
  if (options.nats !== undefined) options.nats = withSvid(options.nats, identity);
  return identity;
}

/** Connection options for mutual TLS, unless there is no identity or it is not for NATS. */
export function withSvid(nats: NatsOptions, identity: Identity | undefined): NatsOptions {
  if (identity === undefined || identity.options.natsTls === false) return nats;
  return withTls(nats, (hosts, tls) => natsTls(identity, hosts, tls));
}

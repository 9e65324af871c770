import { CallboardError, messageOf } from '../base/errors.js';
import { type Logger, standardLogger } from '../base/log.js';
import { custom } from '../base/settings.js';
import { type Credentials, checkCredentials, type JwtBundles, type Updates } from './credentials.js';
import { checkIdentityOptions, type IdentityOptions } from './options.js';
import { trustDomainOf } from './spiffe-id.js';

const DEFAULT_TIMEOUT_MS = 15_000;

/** A workload's SPIFFE identity, which follows rotation until it is closed. `loadIdentity` makes one. */
export interface Identity {
  readonly id: string;
  readonly trustDomain: string;
  /** When the present SVID ends. It moves on with each rotation. */
  readonly expiresAt: Date;
  readonly options: Readonly<IdentityOptions>;
  /**
   * The present SVID, with its private key, and the X.509 bundles. Throws `IDENTITY_UNAVAILABLE` from when the Workload
   * API withdraws the SVID until it gives a new one.
   */
  credentials(): Credentials;
  jwtBundles(): JwtBundles;
  /** Calls back after each change or withdrawal of the SVID or the X.509 bundles. Returns a function that stops. */
  onRotation(listener: () => void): () => void;
  close(): void;
}

export const isIdentity = (value: unknown): value is Identity =>
  typeof (value as Identity | undefined)?.credentials === 'function';

export const IDENTITY_RULE = custom(isIdentity, 'what loadIdentity() resolves with');

/**
 * Gets an X.509-SVID and bundles from the Workload API or from files, and keeps them current. An update that is not
 * valid is logged, and the last good one stays. An SVID that the Workload API withdraws is no longer used.
 *
 * @example
 * const identity = await loadIdentity({ socket: 'unix:///run/spire/agent.sock' });
 */
export async function loadIdentity(
  options: IdentityOptions = {},
  logger: Logger = standardLogger('warn'),
): Promise<Identity> {
  checkIdentityOptions(options);
  const listeners = new Set<() => void>();
  let current: Credentials | undefined;
  let withdrawal: CallboardError | undefined;
  let jwtBundles: JwtBundles = new Map();
  const expiresAt = (): Date => new Date(current!.svid.notAfter);

  const stop = await follow(options, {
    x509(chain, privateKey, bundles) {
      const next = checkCredentials(chain, privateKey, bundles);
      const wanted = options.id ?? current?.svid.id ?? next.svid.id;
      if (next.svid.id !== wanted) {
        throw new CallboardError('INVALID_IDENTITY', `the SVID is that of ${next.svid.id}, but this is ${wanted}.`);
      }
      current = next;
      withdrawal = undefined;
      logger.info({ id: wanted, expiresAt: expiresAt().toISOString(), trusts: [...bundles.keys()] }, 'loaded an SVID');
      for (const listener of listeners) listener();
    },
    jwt(bundles) {
      jwtBundles = bundles;
    },
    withdrawn(error) {
      // Each new attempt gets the same answer.
      if (withdrawal) return;
      withdrawal = error;
      logger.error({ reason: error.message }, 'the SVID was withdrawn, and is not used until a new one comes');
      for (const listener of listeners) listener();
    },
    failed(error) {
      const fields = { reason: messageOf(error), expiresAt: current && expiresAt().toISOString() };
      logger.warn(fields, `could not update the SVID; ${withdrawal ? 'there is none' : 'the last one stays in use'}`);
    },
  });

  const { id } = current!.svid;
  return {
    id,
    trustDomain: trustDomainOf(id),
    get expiresAt() {
      return expiresAt();
    },
    options: { ...options },
    credentials() {
      if (withdrawal) throw new CallboardError(withdrawal.code, withdrawal.message);
      return current!;
    },
    jwtBundles: () => jwtBundles,
    onRotation(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    close: stop,
  };
}

async function follow(options: IdentityOptions, updates: Updates): Promise<() => void> {
  const { cert, key, bundle, federated, id, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  if (cert && key && bundle)
    return (await import('./svid-files.js')).followFiles({ cert, key, bundle, federated }, updates);
  const socket = options.socket ?? process.env.SPIFFE_ENDPOINT_SOCKET;
  if (socket) return (await import('./workload-api.js')).followWorkloadApi({ socket, id, timeoutMs }, updates);
  throw new CallboardError(
    'INVALID_OPTION',
    'identity: there is no source for an SVID. Set SPIFFE_ENDPOINT_SOCKET, or give `socket`, or `cert`, `key` and `bundle`.',
  );
}

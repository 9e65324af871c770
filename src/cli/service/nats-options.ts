import { CallboardError } from '../../base/errors.js';
import type { JetStreamOptions } from '../../cluster/options.js';
import { type NatsOptions, natsClient } from '../../nats/connection.js';
import { misuse } from '../options.js';
import { readTextFile } from './text-file.js';

export interface NatsFlags extends Omit<JetStreamOptions, 'domain'> {
  jetstreamDomain?: string | undefined;
  nats?: string | undefined;
  natsCreds?: string | undefined;
  natsNkey?: string | undefined;
  natsToken?: string | undefined;
  natsCa?: string | undefined;
  natsCert?: string | undefined;
  natsKey?: string | undefined;
}

/** The `--nats*` flags as connection options, or `undefined` without `--nats`. */
export function natsOptionsOf(flags: NatsFlags): NatsOptions | undefined {
  const { nats, natsCreds, natsNkey, natsToken, natsCa, natsCert, natsKey } = flags;
  if ([natsCreds, natsNkey, natsToken, natsCa, natsCert, natsKey].every((flag) => flag === undefined)) return nats;
  if (nats === undefined) throw misuse('there are credentials for NATS, but no server. Add --nats.');
  if ([natsCreds, natsNkey, natsToken].filter(Boolean).length > 1) {
    throw misuse('give only one of --nats-creds, --nats-nkey and --nats-token.');
  }
  if (!natsCert !== !natsKey) throw misuse('--nats-cert and --nats-key go together.');
  for (const [flag, path] of Object.entries({ ca: natsCa, cert: natsCert, key: natsKey })) {
    if (path) readTextFile(path, `--nats-${flag}`);
  }
  const tls = { ...(natsCa && { caFile: natsCa }), ...(natsCert && { certFile: natsCert, keyFile: natsKey! }) };
  return {
    servers: nats.split(','),
    ...(natsToken && { token: natsToken }),
    ...(natsCreds && { authenticator: signer('credsAuthenticator', natsCreds, '--nats-creds') }),
    ...(natsNkey && { authenticator: signer('nkeyAuthenticator', natsNkey, '--nats-nkey') }),
    ...((natsCa || natsCert) && { tls }),
  };
}

/** The JetStream flags as the option of that name, or `undefined` if there are none. */
export function jetStreamOptionsOf(flags: NatsFlags): JetStreamOptions | undefined {
  const { replicas, inputStream, leaseMs, jetstreamDomain: domain, skipLostInput } = flags;
  const options = { replicas, inputStream, leaseMs, domain, skipLostInput };
  return Object.values(options).some((value) => value !== undefined) ? options : undefined;
}

/** The file is read for each connection, so a renewed one needs no restart. */
function signer(kind: 'credsAuthenticator' | 'nkeyAuthenticator', path: string, flag: string) {
  const read = (): Buffer => {
    const text = readTextFile(path, flag).replaceAll('\r', '');
    return Buffer.from(kind === 'credsAuthenticator' ? `${text}\n` : (/^\s*(SU\w+)/m.exec(text)?.[1] ?? ''));
  };
  const authenticator = natsClient()[kind](read);
  const wanted = kind === 'credsAuthenticator' ? 'a user JWT and its seed' : 'a user\'s seed, which begins with "SU"';
  const text = read();
  try {
    if (text.length > 0 && authenticator('a nonce')) return authenticator;
  } catch {}
  throw new CallboardError('INVALID_FILE', `${flag}: ${path} does not hold ${wanted}.`);
}

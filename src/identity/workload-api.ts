import { createPrivateKey } from 'node:crypto';
import { isIP, type NetConnectOpts } from 'node:net';
import querystring from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs, realClock } from '../base/clock.js';
import { deferred } from '../base/deferred.js';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import { protobuf } from '../event/libraries.js';
import { readKeySet, type Updates } from './credentials.js';
import { readElements } from './der.js';
import { callStream } from './grpc-stream.js';
import { trustDomainOf } from './spiffe-id.js';
import { claimedIdOf } from './x509-svid.js';

export interface WorkloadSettings {
  socket: string;
  id: string | undefined;
  timeoutMs: number;
}

const X509_RESPONSE = { svids: 1, federatedBundles: 3 };
const X509_SVID = { id: 1, chain: 2, key: 3, bundle: 4 };
const JWT_RESPONSE = { bundles: 1 };
const MAP_ENTRY = { key: 1, value: 2 };
const LENGTH_DELIMITED = 2;

/** Resolves once there is an SVID, and follows it from then on, through restarts of the agent. Returns a function that stops. */
export async function followWorkloadApi(
  { socket, id, timeoutMs }: WorkloadSettings,
  updates: Updates,
): Promise<() => void> {
  const address = addressOf(socket);
  const stopping = new AbortController();
  const { signal } = stopping;
  const unavailable = (reason: string): CallboardError =>
    new CallboardError('IDENTITY_UNAVAILABLE', `the Workload API at ${socket} gave no SVID: ${reason}`);

  /** `failed` is told whether the agent has withdrawn what it gave, or has only not renewed it. */
  async function follow(
    method: string,
    take: (message: Buffer) => void,
    failed: (reason: string, withdrawn: boolean) => void,
  ): Promise<void> {
    for (let attempt = 0; !signal.aborted; attempt++) {
      const onMessage = (message: Buffer): void => {
        try {
          take(message);
          attempt = 0;
        } catch (error) {
          failed(messageOf(error), error instanceof NotListed);
        }
      };
      const metadata = { 'workload.spiffe.io': 'true' };
      const path = `/SpiffeWorkloadAPI/${method}`;
      const { reason, status } = await callStream({ address, path, metadata, signal, onMessage });
      if (!signal.aborted) failed(`${reason}.`, status === 'PermissionDenied');
      // The agent finds fault with the request itself, which would be the same each time.
      if (status === 'InvalidArgument') return;
      await sleep(backoffMs(realClock, attempt, 50, 5000), undefined, { ref: false });
    }
  }

  const [x509, jwt, givenUp] = [deferred(), deferred(), deferred()];
  /** The ID of the first SVID that was taken. It is followed from then on, wherever it is in the agent's list. */
  let own: string | undefined;
  let problem = 'it did not answer.';
  void follow(
    'FetchX509SVID',
    (message) => {
      const taken = takeX509(message, own ?? id, updates);
      if (own === undefined) followJwt();
      own = taken;
      x509.resolve();
    },
    (reason, withdrawn) => {
      problem = reason;
      if (own === undefined) return;
      if (withdrawn) updates.withdrawn(unavailable(reason));
      else updates.failed(unavailable(reason));
    },
  ).then(() => givenUp.resolve());
  // An agent need not serve JWT bundles, so their absence is told to whoever shows a token, and stops nothing.
  const followJwt = (): void =>
    void follow(
      'FetchJWTBundles',
      (message) => {
        const sets = bundlesIn(message, JWT_RESPONSE.bundles);
        updates.jwt(new Map(sets.map(([domain, bytes]) => [domain, readKeySet(bytes.toString()).jwtKeys])));
        jwt.resolve();
      },
      (_reason, withdrawn) => {
        if (withdrawn) updates.jwt(new Map());
        jwt.resolve();
      },
    );

  const cancel = realClock.after(timeoutMs, () => givenUp.resolve());
  await Promise.race([Promise.all([x509.promise, jwt.promise]), givenUp.promise]).finally(cancel);
  if (own !== undefined) return () => stopping.abort();
  stopping.abort();
  throw unavailable(`${problem} Check that the SPIFFE agent runs, and that this workload is registered.`);
}

/** Each message lists every SVID that the workload may use, so one that is left out has been withdrawn. */
class NotListed extends Error {}

/** Returns the ID of the SVID that it took. */
function takeX509(message: Buffer, wanted: string | undefined, updates: Updates): string {
  const svids = fieldsOf(message, X509_RESPONSE.svids);
  const ids = svids.map((svid) => fieldOf(svid, X509_SVID.id).toString());
  // The specification has a message that lacks a required field discarded, so this withdraws nothing.
  if (ids.length === 0 || ids.includes('')) throw new Error('it sent no SVID, or one without an ID.');
  const index = wanted === undefined ? 0 : ids.indexOf(wanted);
  const svid = svids[index];
  if (!svid) throw new NotListed(`it has ${ids.map(quote).join(', ')}, not ${wanted}.`);
  const chain = certificatesIn(fieldOf(svid, X509_SVID.chain));
  const federated = bundlesIn(message, X509_RESPONSE.federatedBundles);
  const bundles = new Map(federated.map(([domain, bytes]) => [domain, certificatesIn(bytes)]));
  bundles.set(
    trustDomainOf(claimedIdOf(chain[0] ?? new Uint8Array())),
    certificatesIn(fieldOf(svid, X509_SVID.bundle)),
  );
  updates.x509(chain, createPrivateKey({ key: fieldOf(svid, X509_SVID.key), format: 'der', type: 'pkcs8' }), bundles);
  return ids[index]!;
}

const certificatesIn = (bytes: Buffer): Uint8Array[] => readElements(bytes).map(({ whole }) => new Uint8Array(whole));

function bundlesIn(message: Buffer, field: number): [domain: string, bytes: Buffer][] {
  return fieldsOf(message, field).map((entry) => [
    fieldOf(entry, MAP_ENTRY.key)
      .toString()
      .replace(/^spiffe:\/\//, ''),
    fieldOf(entry, MAP_ENTRY.value),
  ]);
}

/** Every field that is needed here is bytes, a string or a message. */
function fieldsOf(message: Buffer, field: number): Buffer[] {
  const reader = protobuf().Reader.create(message);
  const values: Buffer[] = [];
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    if (tag === field * 8 + LENGTH_DELIMITED) values.push(Buffer.from(reader.bytes()));
    else reader.skipType(tag & 7);
  }
  return values;
}

const fieldOf = (message: Buffer, field: number): Buffer => fieldsOf(message, field).at(-1) ?? Buffer.alloc(0);

function addressOf(socket: string): NetConnectOpts {
  const path = socket.startsWith('/')
    ? socket
    : querystring.unescape(/^unix:(?:\/\/)?(\/[^/?#][^?#]*)$/.exec(socket)?.[1] ?? '');
  if (path) return { path };
  const [, host = '', port] = /^tcp:\/\/\[?([\da-f.:]+?)\]?:(\d{1,5})$/i.exec(socket) ?? [];
  if (isIP(host) && Number(port) < 2 ** 16) return { host, port: Number(port) };
  const wanted = 'such as unix:///run/spire/agent.sock or tcp://127.0.0.1:8081';
  throw new CallboardError(
    'INVALID_OPTION',
    `identity: the Workload API needs an address ${wanted}, not ${quote(socket)}.`,
  );
}

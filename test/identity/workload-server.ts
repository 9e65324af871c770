import { X509Certificate } from 'node:crypto';
import { createServer, type Http2Session, type ServerHttp2Stream } from 'node:http2';
import protobuf from 'protobufjs';
import type { Issued } from './pki.js';

// The field numbers of the SPIFFE Workload API, encoded by protobufjs's reflection, which the client does not use.
const { root } = protobuf.parse(`syntax = "proto3";
  message Svid { string id = 1; bytes chain = 2; bytes key = 3; bytes bundle = 4; string hint = 5; }
  message FetchX509SVID { repeated Svid svids = 1; repeated bytes crl = 2; map<string, bytes> federated = 3; }
  message FetchJWTBundles { map<string, bytes> bundles = 1; }`);

export function frame(method: string, message: object): Buffer {
  const body = root.lookupType(method).encode(message).finish();
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(body.length, 1);
  return Buffer.concat([prefix, body]);
}

export function x509Frame(svids: Issued[], roots: Issued[], federated: Record<string, Buffer> = {}): Buffer {
  const entry = ({ der, chain, key }: Issued) => ({
    id: new X509Certificate(der).subjectAltName!.replace('URI:', ''),
    chain: Buffer.concat(chain),
    key: key.export({ type: 'pkcs8', format: 'der' }),
    bundle: Buffer.concat(roots.map((one) => one.der)),
    hint: 'internal',
  });
  return frame('FetchX509SVID', { svids: svids.map(entry), federated });
}

/** A Workload API on a Unix socket. A method that has nothing to send answers as for an unregistered workload. */
export async function startWorkloadApi(path: string) {
  const latest = new Map<string, Buffer>();
  const refusals = new Map<string, number>();
  const calls: string[] = [];
  const streams = new Map<ServerHttp2Stream, string>();
  const sessions = new Set<Http2Session>();
  const server = createServer();
  server.on('session', (session) => sessions.add(session));
  server.on('stream', (stream, headers) => {
    const method = headers[':path']!.replace('/SpiffeWorkloadAPI/', '');
    const head = { ':status': 200, 'content-type': 'application/grpc' };
    const refuse = (status: number, message: string) =>
      stream.respond(
        { ...head, 'grpc-status': status, 'grpc-message': encodeURIComponent(message) },
        { endStream: true },
      );
    stream.on('error', () => {}).on('close', () => streams.delete(stream));
    stream.resume().on('end', () => {
      if (stream.destroyed) return;
      if (headers['workload.spiffe.io'] !== 'true') return refuse(3, 'security header missing from request');
      calls.push(method);
      if (refusals.has(method)) return refuse(refusals.get(method)!, 'refused');
      if (!latest.has(method)) return refuse(7, 'no identity issued');
      streams.set(stream, method);
      stream.respond(head, { waitForTrailers: true });
      stream.write(latest.get(method)!);
    });
  });
  await new Promise<void>((resolve) => server.listen(path, resolve));
  return {
    socket: `unix://${path}`,
    /** The method of each call so far. */
    calls,
    /** Ends the method's streams with a gRPC status, and answers new calls with it until the next `send`. */
    refuse(method: string, status: number) {
      refusals.set(method, status);
      for (const [stream, itsMethod] of streams) {
        if (itsMethod !== method) continue;
        streams.delete(stream);
        stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': status })).end();
      }
    },
    send(method: string, bytes: Buffer) {
      refusals.delete(method);
      latest.set(method, bytes);
      for (const [stream, itsMethod] of streams) {
        if (itsMethod === method) for (const part of [bytes.subarray(0, 3), bytes.subarray(3)]) stream.write(part);
      }
    },
    async stop() {
      for (const session of sessions) session.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

import { connect } from 'node:http2';
import { createConnection, type NetConnectOpts } from 'node:net';
import querystring from 'node:querystring';
import { quote } from '../base/errors.js';

const MAX_GRPC_MESSAGE_BYTES = 4 * 2 ** 20;

const PREFIX_BYTES = 5;
const STATUS_NAMES: Record<string, string> = {
  3: 'InvalidArgument',
  7: 'PermissionDenied',
  12: 'Unimplemented',
  14: 'Unavailable',
};

export interface StreamEnd {
  reason: string;
  /** The name of the server's status, if it gave one that the Workload API gives a meaning. */
  status: string | undefined;
}

export interface StreamCall {
  address: NetConnectOpts;
  path: string;
  metadata: Record<string, string>;
  signal: AbortSignal;
  onMessage(message: Buffer): void;
}

/** Calls a streaming gRPC method with an empty request. Resolves with why it ended. It keeps no process alive. */
export function callStream({ address, path, metadata, signal, onMessage }: StreamCall): Promise<StreamEnd> {
  return new Promise((resolve) => {
    const session = connect('http://localhost', { createConnection: () => createConnection(address).unref() });
    const end = (reason: string, status?: string): void => {
      signal.removeEventListener('abort', abort);
      resolve({ reason, status });
      session.destroy();
    };
    const abort = (): void => end('it was closed');
    const onStatus = (headers: Record<string, unknown>): void => {
      const status = headers['grpc-status'];
      if (status === undefined) return;
      const detail = quote(querystring.unescape(String(headers['grpc-message'] ?? '')));
      const name = STATUS_NAMES[String(status)];
      end(status === '0' ? 'it ended the stream' : `it answered ${name ?? `status ${quote(status)}`}: ${detail}`, name);
    };
    signal.addEventListener('abort', abort);
    session.on('error', (error) => end(error.message));

    let pending: Buffer = Buffer.alloc(0);
    session
      .request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc', te: 'trailers', ...metadata })
      .on('response', (headers) =>
        headers[':status'] === 200 ? onStatus(headers) : end(`it answered HTTP ${headers[':status']}`),
      )
      // Trailers are announced ahead of data that came before them.
      .on('trailers', (trailers) => setImmediate(onStatus, trailers))
      .on('data', (chunk: Buffer) => {
        pending = Buffer.concat([pending, chunk]);
        while (pending.length >= PREFIX_BYTES && !session.destroyed) {
          const length = pending.readUInt32BE(1);
          if (pending[0] !== 0) return end('it sent a compressed message, or one that is not gRPC');
          if (length > MAX_GRPC_MESSAGE_BYTES) return end(`it sent a message of over ${MAX_GRPC_MESSAGE_BYTES} bytes`);
          if (pending.length < PREFIX_BYTES + length) return;
          onMessage(pending.subarray(PREFIX_BYTES, PREFIX_BYTES + length));
          pending = pending.subarray(PREFIX_BYTES + length);
        }
      })
      .on('error', (error) => end((error.cause as Error | undefined)?.message ?? error.message))
      .on('close', () => setImmediate(end, 'it closed the connection'))
      .end(Buffer.alloc(PREFIX_BYTES));
  });
}

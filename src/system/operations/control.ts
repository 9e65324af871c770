import { setMaxListeners } from 'node:events';
import type { Server, Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { type Deferred, deferred } from '../../base/deferred.js';
import { CallboardError, type ErrorCode, messageOf } from '../../base/errors.js';
import { interruptible, orAbort } from '../../base/streams.js';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import { connectToOwner } from '../../store/folder-lock.js';
import { eachOperation, faceOf, methodOf, optionsIndex } from './face.js';
import type { OperationName, Operations } from './operation.js';
import type { WatchOptions } from './system.js';

// The command line reaches a running embedded system on its data folder's socket, which only the system's own user can
// open. Each line is a request or a response, as `encodeValue` text.

/** After a request for an operation that `streams`, each `next` with its id is answered with an iterator's result. */
type Request = { id: number } & ({ method: OperationName; args: unknown[] } | { next: true } | { end: true });
type Response = { id: number } & ({ result: unknown } | { code: ErrorCode; message: string });

/** What can be done to a system from another process. */
export type RemoteSystem = Operations & { close(): Promise<void> };

function eachLine(socket: Socket, onLine: (line: string) => void): void {
  createInterface({ input: socket, crlfDelay: Infinity })
    .on('line', onLine)
    .on('error', () => socket.destroy());
}

// U+2028 and U+2029 are escaped, because `readline` ends a line at them and JSON leaves them as they are.
const lineOf = (value: unknown): string =>
  `${encodeValue(value, 'message').replace(/[\u2028\u2029]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`)}\n`;

export function serveControl(server: Server, system: Operations): void {
  const operations = new Map(eachOperation());
  async function answer(request: Request, left: AbortSignal, streams: Map<number, AsyncIterator<unknown>>) {
    if (!('method' in request)) {
      const stream = streams.get(request.id);
      if ('end' in request) streams.delete(request.id);
      return 'end' in request ? stream?.return?.() : stream?.next();
    }
    const { id, method, args } = request;
    const operation = operations.get(method);
    if (!operation) throw new CallboardError('NOT_FOUND', 'the running system has no such command. Upgrade it.');
    // A read may wait for weeks or search for minutes, and is of no use once its client has left.
    if (operation.effect === 'reads' && operation.options?.signal) {
      const at = optionsIndex(operation);
      args[at] = { ...(args[at] as object), signal: left };
    }
    const result = methodOf(system, method)(...args);
    return operation.streams ? void streams.set(id, result as unknown as AsyncIterator<unknown>) : result;
  }
  async function respond(...[request, ...more]: Parameters<typeof answer>): Promise<Response> {
    const { id } = request;
    try {
      return { id, result: await answer(request, ...more) };
    } catch (error) {
      return { id, code: error instanceof CallboardError ? error.code : 'INVALID_OPTION', message: messageOf(error) };
    }
  }
  server.on('connection', (socket) => {
    const left = new AbortController();
    const streams = new Map<number, AsyncIterator<unknown>>();
    setMaxListeners(0, left.signal);
    socket.on('close', () => left.abort());
    eachLine(socket, async (line) => {
      try {
        socket.write(lineOf(await respond(decodeValue<Request>(line), left.signal, streams)));
      } catch {
        socket.destroy();
      }
    });
  });
}

/** The system that is running on a data folder, if there is one. */
export async function connectControl(dataDir: string): Promise<RemoteSystem | undefined> {
  const socket = await connectToOwner(dataDir);
  if (!socket) return undefined;
  const waiting = new Map<number, Deferred<unknown>>();
  const gone = (): CallboardError =>
    new CallboardError('STOPPED', `the system on ${dataDir} stopped before it answered.`);
  let lastId = 0;
  eachLine(socket, (line) => {
    const response = decodeValue<Response>(line);
    if ('code' in response) waiting.get(response.id)?.reject(new CallboardError(response.code, response.message));
    else waiting.get(response.id)?.resolve(response.result);
    waiting.delete(response.id);
  });
  socket.on('close', () => {
    for (const answer of waiting.values()) answer.reject(gone());
  });
  async function send(request: Request): Promise<unknown> {
    if (socket!.destroyed) throw gone();
    const line = lineOf(request);
    const answer = deferred<unknown>();
    waiting.set(request.id, answer);
    socket!.write(line);
    return answer.promise;
  }
  function stream(method: OperationName, args: unknown[], at: number): AsyncIterable<unknown> {
    return interruptible((args[at] as WatchOptions | undefined)?.signal, (ended) => {
      const id = ++lastId;
      const opened = send({ id, method, args: args.slice(0, at) });
      opened.catch(() => {});
      ended.addEventListener('abort', () => send({ id, end: true }).catch(() => {}));
      const next = () => opened.then(() => send({ id, next: true })) as Promise<IteratorResult<unknown>>;
      return { next: () => orAbort(next(), ended) };
    });
  }
  const remote = faceOf(
    (operation, method) =>
      (...args) =>
        operation.streams
          ? (stream(method, args, optionsIndex(operation)) as never)
          : send({ id: ++lastId, method, args }),
  );
  return { ...remote, close: async () => void socket.destroy() };
}

import { deferred } from '../../base/deferred.js';
import { ownVersion } from '../../base/lazy.js';
import { importSdk } from '../sdk.js';
import { addAuthoringTools } from './authoring-tools.js';
import type { Reach } from './reach.js';
import { addSendingTools } from './sending-tools.js';
import { addReadingTools } from './system-tools.js';

export interface ServeOptions {
  /** Without it, only the tools that need no system are offered. */
  reach?: Reach | undefined;
  readOnly?: boolean | undefined;
  onError(error: Error): void;
}

/** Serves on this process's standard input and output, and resolves when the client has gone. */
export async function serveOnStdio({ reach, readOnly, onError }: ServeOptions): Promise<void> {
  const { McpServer } = await importSdk('server');
  const { serveStdio, StdioServerTransport } = await importSdk('server/stdio');
  const closed = deferred<void>();
  class Transport extends StdioServerTransport {
    override close(): Promise<void> {
      return super.close().finally(closed.resolve);
    }
  }
  const create = () => {
    const server = new McpServer({ name: 'callboard', version: ownVersion() });
    addAuthoringTools(server);
    if (reach) addReadingTools(server, reach);
    if (reach && !readOnly) addSendingTools(server, reach);
    return server;
  };
  serveStdio(create, { transport: new Transport(), onerror: onError });
  await closed.promise;
}

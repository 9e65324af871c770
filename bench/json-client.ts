import { Agent, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';

export interface JsonClient {
  /** A POST if there is a body, and otherwise a GET. Rejects unless the status is 2xx. */
  request<Result>(path: string, body?: object): Promise<Result>;
  close(): void;
}

/** On `node:http` with connections kept alive. `fetch` would take several times as much of the shared cores. */
export function jsonClient(origin: URL, connections: number, headers: Record<string, string> = {}): JsonClient {
  // With a timeout, the agent heeds the server's own, and closes an idle connection before the server does.
  const agent = new Agent({ keepAlive: true, maxSockets: connections, timeout: 60_000 });
  const options = {
    agent,
    host: origin.hostname,
    port: origin.port,
    headers: { ...headers, 'Content-Type': 'application/json' },
  };
  return {
    async request(path, body) {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        request({ ...options, path, method: body ? 'POST' : 'GET' }, resolve)
          .on('error', reject)
          .end(body && JSON.stringify(body));
      });
      const answer = await text(response);
      if (response.statusCode! >= 300) throw new Error(`${path} answered ${response.statusCode}: ${answer}`);
      return answer ? JSON.parse(answer) : undefined;
    },
    close: () => agent.destroy(),
  };
}

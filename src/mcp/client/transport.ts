import type { Transport } from '@modelcontextprotocol/client';
import { realClock, within } from '../../base/clock.js';
import { importSdk } from '../sdk.js';
import type { McpServerOptions } from './address.js';

/** No server uses this JSON-RPC code: it marks an answer that never came. */
export const STREAM_CUT = -1_000_001;

/** One message on stdio. The SDK's 10 MiB is too little for an image of 5 MB that is also in the structured content. */
const MAX_STDIO_MESSAGE_BYTES = 32 * 1024 * 1024;

/** How long a server may take to end a session. One that is dead must not hold up a stop. */
const END_SESSION_WAIT_MS = 2000;

export async function transportTo({
  command,
  args = [],
  env = {},
  cwd,
  url,
  headers,
}: McpServerOptions): Promise<Transport> {
  if (command !== undefined) {
    const { StdioClientTransport } = await importSdk('client/stdio');
    const given = Object.entries(env).filter((pair): pair is [string, string] => pair[1] !== undefined);
    const program = { command, args: [...args], env: Object.fromEntries(given), cwd };
    return closingOnce(new StdioClientTransport({ ...program, maxBufferSize: MAX_STDIO_MESSAGE_BYTES }));
  }
  const { StreamableHTTPClientTransport, isJSONRPCRequest } = await importSdk('client');
  const transport = new StreamableHTTPClientTransport(new URL(url!), { requestInit: { headers } });
  const send = transport.send.bind(transport);
  let handshake: Promise<unknown> | undefined;
  transport.send = (message, options) => {
    if (!isJSONRPCRequest(message)) return send(message, options);
    if (message.method === 'tools/call') {
      // Left alone, the SDK waits out the timeout of a call whose stream has ended. It ignores a second answer.
      const error = { code: STREAM_CUT, message: 'the connection was cut' };
      const onRequestStreamEnd = () => transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
      return send(message, { ...options, onRequestStreamEnd });
    }
    const sent = send(message, options);
    if (message.method === 'initialize') handshake = sent.catch(() => {});
    return sent;
  };
  // In `close` itself, because the SDK calls that when a handshake fails, and can send nothing afterwards.
  return closingOnce(transport, () => {
    // The answer to a handshake that is under way names the session to end.
    const ending = Promise.resolve(handshake).then(() => transport.terminateSession());
    return within(realClock, END_SESSION_WAIT_MS, ending).catch(() => {});
  });
}

/** Makes every `close` wait for the first, which does `before` while the transport still works. */
function closingOnce(transport: Transport, before?: () => Promise<unknown>): Transport {
  const close = transport.close.bind(transport);
  let closing: Promise<void> | undefined;
  transport.close = () => {
    closing ??= Promise.resolve(before?.()).then(close);
    return closing;
  };
  return transport;
}

import { once } from 'node:events';
import { createServer } from 'node:http';
import { createHandler } from 'callboard/http';
import { defineChatAgent, httpChannel, startChannels } from 'callboard/llm';
import { createTestSystem } from 'callboard/testing';
import { onTestFinished } from 'vitest';
import { keptLogger, read, unlock } from './support.js';

export const APPROVERS_REASON = 'for the eyes of approvers';

/** The caller confirms a door, but for the gate, which an operator approves, and the vault, which is denied. */
function policy({ tool, input }) {
  const reason = APPROVERS_REASON;
  if (tool !== 'door.unlock') return { effect: 'allow', reason };
  if (input.door === 'vault') return { effect: 'deny', reason };
  return { effect: 'require_approval', reason, ...(input.door !== 'gate' && { approver: 'caller' }) };
}

/**
 * An entry for `scripted` that writes these pieces. A function among them is awaited with the request, and an object is
 * the rest of the response.
 */
export const writes =
  (...pieces) =>
  async (request) => {
    const response = { text: '' };
    for (const piece of pieces) {
      if (typeof piece === 'function') await piece(request);
      else if (typeof piece === 'object') Object.assign(response, piece);
      else {
        response.text += piece;
        request.onDelta?.({ type: 'text', text: piece });
      }
    }
    return response;
  };

/** What `useChat` holds, without React. `texts` has every text that a reply has had. */
function chatState(messages) {
  return {
    status: 'ready',
    messages,
    texts: new Set<string>(),
    snapshot: (value) => structuredClone(value),
    pushMessage(message) {
      this.replaceMessage(this.messages.length, message);
    },
    replaceMessage(index, message) {
      this.messages = this.messages.toSpliced(index, 1, structuredClone(message));
      if (message.role === 'assistant') this.texts.add(textOf(message));
    },
  };
}

export const textOf = (message): string =>
  message.parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('|');

/** Serves the agent `assistant` on loopback to the callers ana and ben. `ai` is the version of the SDK that pages use. */
export async function startChatSite(ai, agent, others = []) {
  const agents = [defineChatAgent({ name: 'assistant', tools: [unlock, read], ...agent }), ...others];
  const logger = keptLogger();
  const system = await createTestSystem({ agents, policy, logger, toolWaitMs: 10 });
  const http = httpChannel();
  const registry = await startChannels(system, [http], { logger });
  const tokenOf = (name: string) => name.padEnd(16, '-');
  const tokens = ['ana', 'ben'].map((name) => ({ name, rights: ['chat'], token: tokenOf(name) }));
  const handler = createHandler(system, { tokens, routes: http.routes, logger });
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await Promise.all([registry.stop(), handler.close()]);
    await system.stop({ timeoutMs: 0 });
  });
  const api = `http://127.0.0.1:${server.address().port}/api/chat/assistant`;
  const headersOf = (caller: string) => ({ authorization: `Bearer ${tokenOf(caller)}` });
  let wire = '';

  async function recordedFetch(url, init) {
    const response = await fetch(url, init);
    const recorder = new TransformStream({
      transform(bytes, stream) {
        wire += Buffer.from(bytes);
        stream.enqueue(bytes);
      },
    });
    return new Response(response.body?.pipeThrough(recorder), response);
  }

  /** A `path` follows the `api`, unless it is a whole one. A `body` is posted. */
  function request(path: string, { caller = 'ana', body = undefined, ...init } = {}) {
    const posted = body !== undefined && {
      method: 'POST',
      body: typeof body === 'string' ? body : JSON.stringify(body),
    };
    const url = path.startsWith('/api/') ? new URL(path, api) : api + path;
    return recordedFetch(url, { headers: headersOf(caller), ...posted, ...init });
  }

  async function history(caller = 'ana') {
    const { messages } = await (await request('/c/messages', { caller })).json();
    if (messages.length > 0) await ai.validateUIMessages({ messages });
    return messages;
  }

  /** A page that has loaded the conversation `c`, and has not yet resumed. */
  async function open(caller = 'ana') {
    const state = chatState(await history(caller));
    const chat = new ai.AbstractChat({
      id: 'c',
      state,
      transport: new ai.DefaultChatTransport({ api, headers: headersOf(caller), fetch: recordedFetch }),
      sendAutomaticallyWhen: ai.lastAssistantMessageIsCompleteWithApprovalResponses,
    });
    onTestFinished(() => chat.stop());
    return Object.assign(chat, { texts: state.texts });
  }

  const ran = (tool: string) => system.calls.filter((each) => each.tool === tool).map(({ input }) => input);
  return { system, server, registry, logs: logger.lines, request, history, open, ran, wire: () => wire };
}

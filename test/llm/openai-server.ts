import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const usage = { prompt_tokens: 20, completion_tokens: 5, total_tokens: 25 };

const completion = (message, finish_reason) => ({
  id: 'chatcmpl-1',
  object: 'chat.completion',
  created: 1,
  model: 'local',
  choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason }],
  usage,
});

export const says = (content) => completion({ content }, 'stop');

/** Each call is `[name, arguments]`, where arguments that are a string go on the wire as they are. */
export const calls = (...all) =>
  completion(
    {
      content: null,
      tool_calls: all.map(([name, input], index) => ({
        id: `call_${index}`,
        type: 'function',
        function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
      })),
    },
    'tool_calls',
  );

export const fails =
  (status, message, headers = {}) =>
  (response) =>
    response
      .writeHead(status, { 'content-type': 'application/json', ...headers })
      .end(JSON.stringify({ error: { message, type: 'error' } }));

/** A completion as the chunks of a stream. Its text comes in the given pieces, by default a word at a time. */
export function chunksOf({ choices: [{ message, finish_reason }], usage, ...head }, pieces = words(message.content)) {
  const chunk = (delta, reason = null) => ({
    ...head,
    object: 'chat.completion.chunk',
    choices: [{ index: 0, delta, finish_reason: reason }],
  });
  return [
    chunk({ role: 'assistant' }),
    ...words(message.reasoning_content).map((reasoning_content) => chunk({ reasoning_content })),
    ...pieces.map((content) => (typeof content === 'string' ? chunk({ content }) : content)),
    ...(message.tool_calls ?? []).map((call, index) => chunk({ tool_calls: [{ index, ...call }] })),
    { ...chunk({}, finish_reason), usage },
    '[DONE]',
  ];
}

export const words = (text) => text?.match(/\s*\S+|\s+/g) ?? [];

/** Sends server-sent events. Among them, a promise holds the stream, and a function is called with the response. */
export async function sendEvents(response, events) {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of events) {
    if (typeof event === 'function') await event(response);
    else if (event instanceof Promise) await event;
    else {
      const data = typeof event === 'string' ? event : JSON.stringify(event);
      // Each is on its way before the next, which may cut the connection.
      await new Promise((written) => response.write(`data: ${data}\n\n`, written));
    }
    if (response.destroyed) return;
  }
  response.end();
}

export const sendJson = (response, body) =>
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));

/**
 * Says a text in these pieces. Among them, a promise holds the stream until it resolves, and a function is called with
 * the response and awaited. A request that is not for a stream is held and cut alike, and gets the text whole.
 *
 * @example
 * const pause = hold();
 * server.play(streams('Hello', pause.wait, ' there'), streams('Half', (response) => response.destroy()));
 * await pause.reached;
 * pause.release();
 */
export const streams =
  (...pieces) =>
  async (response, { stream }) => {
    const whole = says(pieces.filter((piece) => typeof piece === 'string').join(''));
    if (stream) return sendEvents(response, chunksOf(whole, pieces));
    for (const piece of pieces) await (typeof piece === 'function' ? piece(response) : piece);
    if (!response.destroyed) sendJson(response, whole);
  };

/** A place in {@link streams} where the server waits. `reached` resolves when it is there. */
export function hold() {
  let arrive;
  let release;
  const reached = new Promise((resolve) => (arrive = resolve));
  const released = new Promise((resolve) => (release = resolve));
  const wait = () => {
    arrive();
    return released;
  };
  return { wait, reached, release };
}

/** What the protocol's own servers refuse with 400. */
function problemWith({ messages, tools = [] }) {
  const badName = tools.find((tool) => !/^[\w-]{1,64}$/.test(tool.function.name));
  if (badName) return `bad tool name ${badName.function.name}`;
  if (tools.some((tool) => tool.function.parameters.type !== 'object')) return 'parameters must be an object';
  let open = [];
  for (const message of [...messages, { role: 'end' }]) {
    if (message.role === 'tool' && !open.includes(message.tool_call_id)) return 'a result without a call';
    if (message.role !== 'tool' && open.length > 0) return 'a call without a result';
    open =
      message.role === 'tool'
        ? open.filter((id) => id !== message.tool_call_id)
        : (message.tool_calls ?? []).map(({ id }) => id);
  }
  return undefined;
}

/**
 * Answers chat completions from `script`: each entry is a body, which is streamed if the request asks for that, or a
 * function of the response and the request's body.
 */
export async function startOpenAiServer() {
  const state = { script: [], requests: [] };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    state.requests.push(body);
    const problem = request.url === '/v1/chat/completions' ? problemWith(body) : 'no such path';
    const next = problem ? fails(400, problem) : (state.script.shift() ?? fails(400, 'the script has run out'));
    if (typeof next === 'function') next(response, body);
    else if (body.stream) sendEvents(response, chunksOf(next));
    else sendJson(response, next);
  });
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
  return Object.assign(state, {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    play(...script) {
      Object.assign(state, { script, requests: [] });
    },
    /** The tool results in the latest request. */
    results: () =>
      state.requests
        .at(-1)
        .messages.filter(({ role }) => role === 'tool')
        .map(({ content }) => JSON.parse(content)),
    close() {
      server.closeAllConnections();
      server.close();
    },
  });
}

// One reply, as each provider's API would send it, whole and as a stream. A reply is `{ id, parts, end }`. A part is
// `{ reasoning }`, `{ text }` or `{ tool, input }`, and `end` is `length`, `filter` or absent. Every reply costs 100
// tokens in, of which 60 were cached, and 30 out, of which 20 were reasoning.
import { chunksOf, words } from '../openai-server.js';

const hasCalls = (parts) => parts.some(({ tool }) => tool);

const chat = {
  whole({ id, parts, end }) {
    const joined = (kind) => parts.map((part) => part[kind] ?? '').join('') || undefined;
    const calls = parts.flatMap(({ tool, input, callId }, index) => {
      const call = { name: tool, arguments: JSON.stringify(input) };
      return tool ? [{ id: callId ?? `call_${id}_${index}`, type: 'function', function: call }] : [];
    });
    const message = { role: 'assistant', content: joined('text'), reasoning_content: joined('reasoning') };
    const finish_reason = { length: 'length', filter: 'content_filter' }[end] ?? (calls[0] ? 'tool_calls' : 'stop');
    return {
      id: `chatcmpl_${id}`,
      created: 1,
      model: 'model',
      choices: [{ index: 0, message: { ...message, ...(calls[0] && { tool_calls: calls }) }, finish_reason }],
      usage: {
        prompt_tokens: 100,
        completion_tokens: 30,
        prompt_tokens_details: { cached_tokens: 60 },
        completion_tokens_details: { reasoning_tokens: 20 },
      },
    };
  },
  events: (reply) => chunksOf(chat.whole(reply)),
  error: (message) => ({ error: { message, type: 'server_error' } }),
};

const responses = {
  whole: ({ id, parts, end }) => ({
    id: `resp_${id}`,
    created_at: 1,
    model: 'model',
    incomplete_details: end ? { reason: { length: 'max_output_tokens', filter: 'content_filter' }[end] } : null,
    output: parts.map(({ reasoning, text, tool, input }, index) => {
      const key = `${id}_${index}`;
      if (reasoning) {
        const summary = [{ type: 'summary_text', text: reasoning }];
        return { type: 'reasoning', id: `rs_${key}`, encrypted_content: `signed_${key}`, summary };
      }
      if (tool) {
        const call = { call_id: `call_${key}`, name: tool, arguments: JSON.stringify(input) };
        return { type: 'function_call', id: `fc_${key}`, status: 'completed', ...call };
      }
      const content = [{ type: 'output_text', text, annotations: [] }];
      return { type: 'message', id: `msg_${key}`, role: 'assistant', content };
    }),
    usage: {
      input_tokens: 100,
      output_tokens: 30,
      input_tokens_details: { cached_tokens: 60 },
      output_tokens_details: { reasoning_tokens: 20 },
    },
  }),
  events(reply) {
    const response = responses.whole(reply);
    const items = response.output.flatMap((item, output_index) => {
      const event = (type, fields) => ({ type: `response.${type}`, item_id: item.id, output_index, ...fields });
      const thought = (type, fields) => event(`reasoning_summary_${type}`, { summary_index: 0, ...fields });
      const within = {
        reasoning: () => [
          thought('part.added'),
          ...words(item.summary[0].text).map((delta) => thought('text.delta', { delta })),
          thought('part.done'),
        ],
        message: () => words(item.content[0].text).map((delta) => event('output_text.delta', { delta })),
        function_call: () => [event('function_call_arguments.delta', { delta: item.arguments })],
      }[item.type]();
      return [event('output_item.added', { item }), ...within, event('output_item.done', { item })];
    });
    const last = { type: reply.end ? 'response.incomplete' : 'response.completed', response };
    return [{ type: 'response.created', response }, ...items, last];
  },
  error: (message) => ({ type: 'error', sequence_number: 9, error: { type: 'error', code: 'server_error', message } }),
};

const anthropic = {
  whole: ({ id, parts, end }) => ({
    type: 'message',
    id: `msg_${id}`,
    role: 'assistant',
    model: 'model',
    content: parts.map(({ reasoning, text, tool, input }, index) => {
      if (reasoning) return { type: 'thinking', thinking: reasoning, signature: `signed_${id}_${index}` };
      return tool ? { type: 'tool_use', id: `toolu_${id}_${index}`, name: tool, input } : { type: 'text', text };
    }),
    stop_reason: { length: 'max_tokens', filter: 'refusal' }[end] ?? end ?? (hasCalls(parts) ? 'tool_use' : 'end_turn'),
    usage: { input_tokens: 40, cache_read_input_tokens: 60, output_tokens: 30 },
  }),
  events(reply) {
    const { content, stop_reason, ...message } = anthropic.whole(reply);
    const blocks = content.flatMap((block, index) => {
      const [empty, ...deltas] = {
        thinking: () => [
          { type: 'thinking', thinking: '' },
          ...words(block.thinking).map((thinking) => ({ type: 'thinking_delta', thinking })),
          { type: 'signature_delta', signature: block.signature },
        ],
        text: () => [{ type: 'text', text: '' }, ...words(block.text).map((text) => ({ type: 'text_delta', text }))],
        tool_use: () => [
          { ...block, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(block.input) },
        ],
      }[block.type]();
      return [
        { type: 'content_block_start', index, content_block: empty },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ];
    });
    return [
      { type: 'message_start', message: { ...message, content: [] } },
      ...blocks,
      { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 30 } },
      { type: 'message_stop' },
    ];
  },
  error: (message) => ({ type: 'error', error: { type: 'overloaded_error', message } }),
};

const candidate = (parts, rest = {}) => ({ candidates: [{ content: { role: 'model', parts }, ...rest }] });

const google = {
  whole({ id, parts, end }) {
    // Gemini signs the first call, or else the last part.
    const signed = hasCalls(parts) ? parts.findIndex(({ tool }) => tool) : parts.length - 1;
    const content = parts.map(({ reasoning, text, tool, input }, index) => ({
      ...(reasoning && { text: reasoning, thought: true }),
      ...(text && { text }),
      ...(tool && { functionCall: { id: `call_${id}_${index}`, name: tool, args: input } }),
      ...(index === signed && { thoughtSignature: `signed_${id}_${index}` }),
    }));
    return {
      ...candidate(content, { finishReason: { length: 'MAX_TOKENS', filter: 'SAFETY' }[end] ?? 'STOP' }),
      usageMetadata: {
        promptTokenCount: 100,
        cachedContentTokenCount: 60,
        candidatesTokenCount: 10,
        thoughtsTokenCount: 20,
      },
    };
  },
  events(reply) {
    const { candidates, usageMetadata } = google.whole(reply);
    const [{ content, finishReason }] = candidates;
    const pieces = content.parts.flatMap((part) =>
      part.text ? words(part.text).map((text) => ({ ...part, text })) : part,
    );
    return [...pieces.map((piece) => candidate([piece])), { ...candidate([], { finishReason }), usageMetadata }];
  },
  error: (message) => ({ error: { code: 503, status: 'UNAVAILABLE', message } }),
};

export function protocolAt(path) {
  if (path.endsWith('/chat/completions')) return chat;
  if (path.endsWith('/responses')) return responses;
  return path.endsWith('/messages') ? anthropic : google;
}

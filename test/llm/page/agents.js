import { appendFileSync } from 'node:fs';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { defineTool } from 'callboard';
import { defineChatAgent } from 'callboard/llm';
import { z } from 'zod';

const { PROVIDER_URL, NODE_LABEL, UNLOCKED_FILE } = process.env;

const unlock = defineTool({
  name: 'unlock',
  input: z.object({ door: z.string() }),
  run: ({ door }) => appendFileSync(UNLOCKED_FILE, `${door}\n`),
});

export const assistant = defineChatAgent({
  name: 'assistant',
  // The model is named for the node, so the provider can tell which one owns the conversation.
  model: createOpenAICompatible({ name: 'local', baseURL: PROVIDER_URL })(NODE_LABEL),
  tools: [unlock],
});

export const policy = ({ tool }) =>
  tool === 'unlock' ? { effect: 'require_approval', approver: 'caller' } : { effect: 'allow' };

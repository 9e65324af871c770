import type * as Ai from 'ai';
import { wellFormed } from '../conversation/offered-tools.js';
import { asEdited } from './ai-assistant.js';
import type { CutReason, ModelResponse } from './engine.js';
import type { WireNames } from './wire-names.js';

type Result = Pick<
  Ai.GenerateTextResult<Ai.ToolSet, never>,
  'text' | 'toolCalls' | 'usage' | 'finishReason' | 'response'
>;

const CUT: Partial<Record<string, CutReason>> = {
  length: 'length',
  'content-filter': 'content-filter',
  error: 'error',
  interrupted: 'error',
};

export function fromAiResult(result: Result, names: WireNames, { InvalidToolInputError }: typeof Ai): ModelResponse {
  const { text } = result;
  const cut = CUT[result.finishReason];
  const asked = result.toolCalls.filter(({ providerExecuted }) => !providerExecuted);
  const toolCalls = wellFormed(
    asked.map((call) => {
      const malformed = InvalidToolInputError.isInstance((call as { error?: unknown }).error);
      // What was cut short can still parse: no arguments at all are read as `{}`.
      const problem = cut
        ? `the response was cut short (${cut})`
        : malformed
          ? 'the arguments are not valid JSON'
          : undefined;
      return { id: call.toolCallId, tool: names.fromWire(call.toolName), input: call.input, problem };
    }),
  );
  // The package adds results of its own for calls that it cannot parse. Those come from the conversation instead.
  const messages = result.response.messages.filter(({ role }) => role === 'assistant');
  // Arguments that `wellFormed` has taken out may nest too deep to be stored.
  const { engineData } = asEdited({ role: 'assistant', text, toolCalls, engineData: messages });
  const { inputTokens, outputTokens, inputTokenDetails, outputTokenDetails } = result.usage;
  const usage = {
    inputTokens,
    outputTokens,
    ...(inputTokenDetails.cacheReadTokens && { cachedInputTokens: inputTokenDetails.cacheReadTokens }),
    ...(outputTokenDetails.reasoningTokens && { reasoningTokens: outputTokenDetails.reasoningTokens }),
  };
  return { text, toolCalls, usage, ...(cut && { cut }), engineData: JSON.parse(JSON.stringify(engineData)) };
}

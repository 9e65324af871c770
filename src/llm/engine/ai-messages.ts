import type * as Ai from 'ai';
import { assistantParts } from './ai-assistant.js';
import { type FileSupport, fitsInResult, resultFilePart, userFilePart } from './ai-files.js';
import type { ModelMessage, ToolResult, UserMessage } from './engine.js';
import type { WireNames } from './wire-names.js';

const SAID = ['text', 'tool-call', 'file'];

/** The history as the `ai` package's own loop would have built it. */
export function toAiMessages(messages: readonly ModelMessage[], names: WireNames, files: FileSupport) {
  const converted: Ai.ModelMessage[] = [];
  let calls: Ai.ToolCallPart[] = [];
  let results: ToolResult[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === 'user') converted.push(userMessage(message, files));
    else if (message.role === 'assistant') {
      const content = assistantParts(message, names).filter((part) => !isBlank(part));
      calls = content.filter((part) => part.type === 'tool-call');
      // Providers refuse a message that is empty, or reasoning that led to nothing.
      if (content.some(({ type }) => SAID.includes(type))) converted.push({ role: 'assistant', content });
    } else {
      results.push(message);
      if (messages[index + 1]?.role === 'tool') continue;
      converted.push(...resultMessages(results, calls, names, files));
      results = [];
    }
  }
  return converted;
}

/** Anthropic writes such text before a call, and refuses to take it back. One with an id or a signature must go back. */
const isBlank = (part: Exclude<Ai.AssistantContent, string>[number]): boolean =>
  part.type === 'text' && part.text.trim() === '' && part.providerOptions === undefined;

function userMessage({ text, files = [] }: UserMessage, support: FileSupport): Ai.ModelMessage {
  if (files.length === 0) return { role: 'user', content: text };
  // The package leaves out a text that is empty.
  return { role: 'user', content: [{ type: 'text', text }, ...files.map((file) => userFilePart(file, support))] };
}

/** One message of results, in the order of their calls, and then one with the files that a result cannot hold. */
function resultMessages(
  results: readonly ToolResult[],
  calls: readonly Ai.ToolCallPart[],
  names: WireNames,
  support: FileSupport,
): Ai.ModelMessage[] {
  const placeOf = ({ callId }: ToolResult): number => calls.findIndex(({ toolCallId }) => toolCallId === callId);
  const following: (Ai.TextPart | Ai.FilePart)[] = [];
  const content = results
    .toSorted((first, second) => placeOf(first) - placeOf(second))
    .map((result): Ai.ToolResultPart => {
      const { callId: toolCallId, files = [], format } = result;
      const toolName = names.toWire(result.tool);
      const inside = files.filter((file) => format !== 'error' && fitsInResult(file, support));
      const outside = files.filter((file) => !inside.includes(file));
      if (outside.length > 0) {
        const text = `[Files from the result of ${toolName}, call ${toolCallId}. They are not from the user.]`;
        following.push({ type: 'text', text }, ...outside.map((file) => userFilePart(file, support)));
      }
      // Gemini's package makes no response to a call from files alone.
      const text = { type: 'text', text: result.content || '[See the files.]' } as const;
      const output: Ai.ToolResultPart['output'] =
        inside.length > 0
          ? { type: 'content', value: [text, ...inside.map((file) => resultFilePart(file, support))] }
          : outputOf(result);
      return {
        type: 'tool-result',
        toolCallId,
        toolName,
        output,
        providerOptions: calls[placeOf(result)]?.providerOptions,
      };
    });
  return [{ role: 'tool', content }, ...(following.length > 0 ? [{ role: 'user', content: following } as const] : [])];
}

function outputOf({ content, format }: ToolResult): Ai.ToolResultPart['output'] {
  if (format === 'error') return { type: 'error-text', value: content };
  try {
    if (format === 'json') return { type: 'json', value: JSON.parse(content) };
  } catch {
    // It was cut short, or middleware has edited it.
  }
  return { type: 'text', value: content };
}

// An assistant's message is stored twice over: as `text` and `toolCalls`, which others may edit, and as the `ai`
// package's own messages, which hold the order, ids and signatures that a provider wants back. Where they differ, the
// edit wins.
import { isDeepStrictEqual } from 'node:util';
import type * as Ai from 'ai';
import { isRecord } from '../../base/settings.js';
import type { AssistantMessage, ModelToolCall } from './engine.js';
import { WireNames } from './wire-names.js';

type Part = Exclude<Ai.AssistantContent, string>[number];
type ProviderOptions = Ai.ToolCallPart['providerOptions'];

const isCall = (part: Part): part is Ai.ToolCallPart => part.type === 'tool-call' && !part.providerExecuted;

const isSdkMessages = (data: unknown): data is { role: 'assistant'; content: Part[] }[] =>
  Array.isArray(data) &&
  data.length > 0 &&
  data.every((message) => message?.role === 'assistant' && Array.isArray(message.content));

/** The parts that go back to the provider. */
export function assistantParts({ text, toolCalls, engineData }: AssistantMessage, names: WireNames): Part[] {
  if (isSdkMessages(engineData)) {
    const kept = engineData.flatMap(({ content }) => content);
    return withText(withCalls(kept, toolCalls, names), text);
  }
  // Release 0.1.0 kept an array of reasoning parts with the message, and a call's options with the call.
  const reasoning: Part[] = Array.isArray(engineData) ? engineData.filter((part) => part?.type === 'reasoning') : [];
  const calls = toolCalls.map((call) => callPart(call, names, asOptions(call.engineData)));
  return [...reasoning, ...(text === '' ? [] : [{ type: 'text', text } as const]), ...calls];
}

/**
 * The message with nothing left in `engineData` of the text or the arguments that were edited out of it, so that they
 * are not stored. Another engine's data is left as it is.
 */
export function asEdited(message: AssistantMessage): AssistantMessage {
  if (!isSdkMessages(message.engineData)) return message;
  const content = assistantParts(message, new WireNames([]));
  return { ...message, engineData: [{ role: 'assistant', content }] };
}

function withCalls(parts: Part[], calls: readonly ModelToolCall[], names: WireNames): Part[] {
  const places = parts.filter(isCall);
  const free = new Set(places);
  const take = (fits: (part: Ai.ToolCallPart) => boolean): Ai.ToolCallPart | undefined => {
    const part = [...free].find(fits);
    if (part) free.delete(part);
    return part;
  };
  const byId = calls.map(({ id }) => take(({ toolCallId }) => toolCallId === id));
  // A call whose id was mended is known by its tool.
  const originals = calls.map(({ tool }, i) => byId[i] ?? take(({ toolName }) => toolName === names.toWire(tool)));
  const now = calls.map((call, index) => {
    const original = originals[index];
    const same = original?.toolCallId === call.id && isDeepStrictEqual(original.input, call.input);
    if (same) return { ...original, toolName: names.toWire(call.tool) };
    return callPart(call, names, signaturesOf(original?.providerOptions));
  });
  // The calls fill the places of those that remain, in their present order, and any others go last.
  const placed = parts.flatMap((part): Part[] => (!isCall(part) ? [part] : free.has(part) ? [] : now.splice(0, 1)));
  return [...placed, ...now];
}

function withText(parts: Part[], text: string): Part[] {
  if (parts.map((part) => (part.type === 'text' ? part.text : '')).join('') === text) return parts;
  // The new text has no options: by an item's id, OpenAI would read the original from its own store. It refuses
  // reasoning without the item that followed, so that goes too. Others need reasoning back only with calls.
  const hasCalls = parts.some(isCall);
  const rest = parts.filter((part) => (part.type === 'reasoning' ? hasCalls && !isItem(part) : part.type !== 'text'));
  if (text === '') return rest;
  return rest.toSpliced(hasCalls ? rest.findIndex(isCall) : rest.length, 0, { type: 'text', text });
}

const isItem = ({ providerOptions = {} }: { providerOptions?: ProviderOptions }): boolean =>
  Object.values(providerOptions).some(({ itemId }) => itemId != null);

function callPart({ id, tool, input }: ModelToolCall, names: WireNames, providerOptions: ProviderOptions): Part {
  return { type: 'tool-call', toolCallId: id, toolName: names.toWire(tool), input, providerOptions };
}

const asOptions = (data: unknown): ProviderOptions =>
  isRecord(data) && Object.values(data).every(isRecord) ? (data as ProviderOptions) : undefined;

/** Gemini refuses a call without its signature. The other options of an edited call could bring the original back. */
function signaturesOf(options: ProviderOptions): ProviderOptions {
  const signed = Object.entries(options ?? {}).flatMap(([provider, { thoughtSignature }]) =>
    thoughtSignature == null ? [] : [[provider, { thoughtSignature }] as const],
  );
  return signed.length > 0 ? Object.fromEntries(signed) : undefined;
}

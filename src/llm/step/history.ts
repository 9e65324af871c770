// The stored exchanges as the messages that a model is given.
import { nameOf } from '../conversation/files.js';
import type { Exchange, Step, StepPlace, WholeExchange } from '../conversation/record.js';
import type { ModelFile, ModelMessage, ToolResult, UserMessage } from '../engine/engine.js';

const PLACEHOLDERS = {
  waiting: 'This call waits for approval. Do not make it again. Its outcome will be dealt with when it is known.',
  running: 'This call is under way. Do not make it again. Its outcome will be dealt with when it is known.',
  succeeded: 'This call succeeded. Do not make it again. Its result is not shown here.',
  failed: 'This call failed. Its error is not shown here.',
};

export const summaryMessage = (summary: string): UserMessage => ({
  role: 'user',
  text: `[Notes on the earlier part of this conversation. They are no request.]\n${summary}`,
});

const leftOut = (files: readonly ModelFile[]): string =>
  files.map((file) => `\n[The file ${JSON.stringify(nameOf(file))} is left out here.]`).join('');

export function withoutFiles(message: ModelMessage): ModelMessage {
  if (message.role === 'assistant' || !message.files) return message;
  const { files, ...rest } = message;
  return rest.role === 'tool'
    ? { ...rest, content: rest.content + leftOut(files) }
    : { ...rest, text: rest.text + leftOut(files) };
}

/** The results of the steps in `checking` are left out, as they go to middleware first. */
export function historyOf(all: readonly WholeExchange[], checking: readonly StepPlace[]): ModelMessage[] {
  return all.flatMap(({ exchange, steps }) => {
    const { number, text, files, abandoned, ending } = exchange;
    const isNew = (at: number): boolean => checking.some(([of, step]) => of === number && step === at + 1);
    const request: UserMessage = { role: 'user', text, ...(files && { files }), ...(abandoned && { abandoned: true }) };
    const messages = [request, ...steps.flatMap((step, at) => messagesOf(exchange, step, isNew(at)))];
    // A file may be why it failed, and would fail every later message too.
    return ending?.status === 'failed' ? messages.map(withoutFiles) : messages;
  });
}

function messagesOf({ ending, waits }: Exchange, { message, calls, checked }: Step, isNew: boolean): ModelMessage[] {
  // A call that was cancelled leaves no trace. One that is open has a result all the same, as providers demand one.
  const made = [...message.toolCalls.entries()].filter(([index]) => !ending || calls[index]!.result);
  const results = made.map(([index, { id: callId, tool }]): ToolResult => {
    const { result } = calls[index]!;
    const state = result ? (result.format === 'error' ? 'failed' : 'succeeded') : waits[index] ? 'waiting' : 'running';
    return { role: 'tool', callId, tool, ...((checked && result) || { content: PLACEHOLDERS[state] }) };
  });
  if (made.length === 0 && message.text === '') return [];
  return [{ ...message, toolCalls: made.map(([, call]) => call) }, ...(isNew ? [] : results)];
}

/** Puts each new result behind the latest call of its id that has none. If middleware took that out, the result goes too. */
export function withResults(history: readonly ModelMessage[], results: readonly ToolResult[]): ModelMessage[] {
  const left = [...results];
  const messages = [...history];
  for (let at = messages.length - 1; at >= 0 && left.length > 0; at--) {
    const message = messages[at]!;
    if (message.role !== 'assistant' || messages[at + 1]?.role === 'tool') continue;
    const own = message.toolCalls.flatMap(({ id }) => {
      const place = left.findLastIndex(({ callId }) => callId === id);
      return place < 0 ? [] : left.splice(place, 1);
    });
    messages.splice(at + 1, 0, ...own);
  }
  return messages;
}

/** A model that sees a request with no answer is apt to carry it out. */
export function withNote(message: ModelMessage): ModelMessage {
  if (message.role !== 'user' || !message.abandoned) return message;
  const { abandoned, ...request } = message;
  return { ...request, text: `${message.text}\n\n[This request was withdrawn. Do not go on with it.]` };
}

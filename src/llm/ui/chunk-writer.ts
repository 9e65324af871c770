import type { Answer, ShownStep } from './answer.js';
import type { UiChunk, UiMessage, UiPart } from './protocol.js';

const FINISH_REASONS = { answered: 'stop', failed: 'error', waiting: 'tool-calls' } as const;

const stateKey = ({ state, approval }: UiPart): string =>
  state === 'approval-requested' ? `${state} ${approval?.id}` : state!;

/** Makes the chunks that bring a page's copy of a reply up to date. It remembers what the page has. */
export class ChunkWriter {
  /** The text that the page has of each step. */
  readonly #texts: string[] = [];
  /** By the id of a tool's part. */
  readonly #states = new Map<string, string>();
  #metadata: string | undefined;
  #openText: string | undefined;
  #inStep = false;

  constructor(shown?: UiMessage) {
    for (const part of shown?.parts ?? []) {
      if (part.type === 'step-start') this.#texts.push('');
      else if (part.type === 'text') this.#texts.push((this.#texts.pop() ?? '') + part.text);
      else if (part.toolCallId !== undefined) this.#states.set(part.toolCallId, stateKey(part));
    }
  }

  /** With `last`, it ends the message. */
  write({ id, steps, metadata }: Answer, last: boolean): UiChunk[] {
    const chunks: UiChunk[] = [];
    const text = JSON.stringify(metadata);
    if (this.#metadata === undefined) chunks.push({ type: 'start', messageId: id, messageMetadata: metadata });
    for (const [at, step] of steps.entries()) {
      if (at === this.#texts.length) {
        this.#endStep(chunks);
        chunks.push({ type: 'start-step' });
        this.#texts.push('');
        this.#inStep = true;
      }
      if (at === this.#texts.length - 1) this.#writeText(chunks, step, at);
      for (const part of step.tools) this.#writeTool(chunks, part);
    }
    if (last) this.#endStep(chunks);
    if ((this.#metadata ?? text) !== text) chunks.push({ type: 'message-metadata', messageMetadata: metadata });
    this.#metadata = text;
    const finishReason = metadata.cut ?? FINISH_REASONS[metadata.status as keyof typeof FINISH_REASONS] ?? 'other';
    if (last) chunks.push({ type: 'finish', finishReason });
    return chunks;
  }

  /** A step that is asked again may write what it wrote before. The page is sent only what is new, until the two differ. */
  #writeText(chunks: UiChunk[], { text, draft, tools }: ShownStep, at: number): void {
    let sent = this.#texts[at]!;
    if (draft && sent.startsWith(text)) return;
    if (!text.startsWith(sent)) {
      // Its calls are on the page, so it was committed, and has only lost a secret since.
      if (tools.some(({ toolCallId }) => this.#states.has(toolCallId!))) return;
      chunks.push({ type: 'reset-step' });
      [sent, this.#openText] = ['', undefined];
    }
    if (text.length > sent.length) {
      const id = `text-${at + 1}`;
      if (this.#openText === undefined) chunks.push({ type: 'text-start', id });
      chunks.push({ type: 'text-delta', id, delta: text.slice(sent.length) });
      this.#openText = id;
    }
    this.#texts[at] = text;
    if (!draft) this.#endText(chunks);
  }

  #writeTool(chunks: UiChunk[], part: UiPart): void {
    const { type, state, input, output, errorText, approval } = part;
    const about = { toolCallId: part.toolCallId!, providerExecuted: true } as const;
    const { toolCallId } = about;
    const before = this.#states.get(toolCallId);
    if (before === stateKey(part)) return;
    this.#states.set(toolCallId, stateKey(part));
    if (before === undefined || !state!.startsWith('output-'))
      chunks.push({ type: 'tool-input-available', ...about, toolName: type.slice('tool-'.length), input });
    // The SDK's types promise that a denied part has its `approval`, and only a request gives it one.
    if (state === 'approval-requested' || (state === 'output-denied' && !before?.startsWith('approval-')))
      chunks.push({ type: 'tool-approval-request', toolCallId, approvalId: approval!.id });
    if (state === 'output-available') chunks.push({ type: 'tool-output-available', ...about, output });
    if (state === 'output-error') chunks.push({ type: 'tool-output-error', ...about, errorText: errorText! });
    if (state === 'output-denied') chunks.push({ type: 'tool-output-denied', toolCallId });
  }

  #endText(chunks: UiChunk[]): void {
    if (this.#openText !== undefined) chunks.push({ type: 'text-end', id: this.#openText });
    this.#openText = undefined;
  }

  #endStep(chunks: UiChunk[]): void {
    this.#endText(chunks);
    if (this.#inStep) chunks.push({ type: 'finish-step' });
    this.#inStep = false;
  }
}

import type { ToolContext } from '../../agent/define-tool.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import { wellFormed } from '../conversation/offered-tools.js';
import type { ConversationReader } from '../conversation/reader.js';
import type { Engine, ModelMessage, ModelRequest, ModelResponse, Usage } from '../engine/engine.js';
import type { StepContext, StepResponse } from '../middleware/middleware.js';
import { withoutText } from '../middleware/without-text.js';
import { addUsage, estimateTokens, NO_USAGE, type Spending } from '../spending.js';
import { generateMetered } from '../token-metrics.js';
import { summaryMessage, withoutFiles } from './history.js';
import { withFileData } from './load-files.js';
import { summaryIn, summaryRequest } from './summary.js';
import { countExcess, type Exchanges, exchangesOf, type HistorySettings, shrink, tokensOf } from './window.js';

/** How often the messages are halved for a provider that finds them too long. */
const MAX_HALVINGS = 6;
/** The message that is being answered may fill a third of what is left of its budget, up to this, before its results shrink. */
const MAX_OWN_TOKENS = 100_000;

const isTooLong = (error: unknown): boolean => (error as { code?: unknown } | undefined)?.code === 'CONTEXT_TOO_LONG';

function isRefusal(error: unknown): boolean {
  const { statusCode } = Object(Object(error).cause) as { statusCode?: number };
  return !isTooLong(error) && (statusCode === 400 || statusCode === 415 || statusCode === 422);
}

export interface Asking {
  engine: Engine;
  history: Omit<HistorySettings, 'maxBytes'>;
  timeoutMs: number;
  spending: Spending;
  reader: ConversationReader;
  call: ToolContext<unknown>;
  /** No request is made whose input alone would pass the budget. */
  strict: boolean;
}

/** The window has lost all but its latest `kept` exchanges, and `summary` stands for the rest. */
export interface Trimmed {
  kept: number;
  summary: string | undefined;
}

/** What the innermost middleware's `next` does. */
export class ModelQuestion {
  /** What the step's requests have cost. */
  spent: Usage = NO_USAGE;
  trimmed: Trimmed | undefined;
  /** The model's own, before middleware has seen them. */
  text: string | undefined;
  toolCalls: ModelResponse['toolCalls'];

  constructor(
    private readonly asking: Asking,
    private readonly context: StepContext,
  ) {}

  async ask(messages: readonly ModelMessage[], onDelta: ModelRequest['onDelta']): Promise<StepResponse> {
    const { context } = this;
    const { spending, timeoutMs } = this.asking;
    context.signal.throwIfAborted();
    // Not the gate's timeout, which middleware could not handle.
    const abort = new AbortController();
    const late = `the model did not answer within ${timeoutMs} ms (timeoutMs).`;
    const timer = setTimeout(() => abort.abort(new CallboardError('TIMEOUT', late)), timeoutMs).unref();
    const onCancel = (): void => abort.abort(context.signal.reason);
    context.signal.addEventListener('abort', onCancel);
    try {
      const response = await this.#askWhatFits(messages, abort.signal, onDelta);
      if (response.toolCalls!.length > 0) spending.checkAnotherStep();
      else if (response.text!.trim() === '') {
        const why = response.cut ? ` before it was cut short (${response.cut})` : '';
        throw new CallboardError('MODEL_FAILED', `the model gave neither text nor a call${why}.`);
      }
      [this.text, this.toolCalls] = [response.text, response.toolCalls];
      return response;
    } finally {
      clearTimeout(timer);
      context.signal.removeEventListener('abort', onCancel);
    }
  }

  /** Old results shrink first, and then old exchanges are summarised. If the provider wants less, the room is halved. */
  async #askWhatFits(all: readonly ModelMessage[], signal: AbortSignal, onDelta: ModelRequest['onDelta']) {
    const { history, spending } = this.asking;
    const earlier = exchangesOf(all);
    const own = earlier.pop() ?? [];
    const affordable = Math.min(spending.tokensLeft / 3, MAX_OWN_TOKENS);
    const room = { earlier: history.maxTokens, own: Math.max(history.maxTokens, affordable) };
    let notes: ModelMessage[] = [];
    let trimmed: Trimmed | undefined;
    let mayForget = true;
    for (let halvings = 0, lastTokens = Infinity, refusal: unknown; ; halvings++) {
      const excess = countExcess(earlier, { ...history, maxTokens: room.earlier }, history.summarise ? 0.5 : 1);
      // The latest stays as long as it can, since the message may be about it.
      const lost: Exchanges = earlier.splice(0, halvings > 1 ? excess : Math.min(excess, earlier.length - 1));
      if (lost.length > 0) {
        const summary = history.summarise ? await this.#summarise([...notes, ...lost.flat()], signal) : undefined;
        // Without their summary they are left out of this step only.
        mayForget &&= summary !== undefined || !history.summarise;
        notes = summary === undefined ? notes : [summaryMessage(summary)];
        trimmed = { kept: earlier.length, summary };
      }
      const before = [...notes, ...shrink(earlier.flat(), room.earlier)];
      // The results that the model has yet to see are shrunk only for a provider that has refused them.
      const current = shrink(own, room.own, halvings > 0 ? own.length : own.findLastIndex(isAssistant));
      const tokens = halvings > 0 ? tokensOf([...before, ...current]) : 0;
      if (tokens < lastTokens) {
        try {
          const response = await this.#askWithFiles(before, current, { signal, ...(onDelta && { onDelta }) });
          this.trimmed = mayForget ? trimmed : undefined;
          return response;
        } catch (error) {
          if (!isTooLong(error)) throw error;
          onDelta?.({ type: 'restart' });
          [refusal, lastTokens] = [error, tokensOf([...before, ...current])];
        }
      }
      if (halvings === MAX_HALVINGS) throw new CallboardError('CONTEXT_TOO_LONG', messageOf(refusal));
      const half = Math.min(lastTokens, room.earlier + room.own) / 2;
      room.earlier = Math.min(tokensOf(before), Math.max(half / 2, half - tokensOf(current)));
      room.own = half - room.earlier;
    }
  }

  /**
   * A provider refuses a whole request for one file that is too large for it, or of a type that it does not take. The request
   * then goes without the earlier messages' files, and then without any, and the model is told which are left out.
   */
  async #askWithFiles(
    before: ModelMessage[],
    own: ModelMessage[],
    more: Pick<ModelRequest, 'signal' | 'onDelta'>,
  ): Promise<ModelResponse> {
    const { instructions, tools } = this.context;
    const messages = await withFileData([...before, ...own], this.asking.reader);
    try {
      return await this.#generate({ instructions, messages, tools, ...more });
    } catch (error) {
      const withFile = messages.findIndex((message) => message.role !== 'assistant' && message.files);
      if (withFile < 0 || !isRefusal(error)) throw error;
      return this.#askWithFiles(before.map(withoutFiles), withFile < before.length ? own : own.map(withoutFiles), more);
    }
  }

  /** `undefined` if the model fails at it. */
  async #summarise(messages: readonly ModelMessage[], signal: AbortSignal): Promise<string | undefined> {
    let maxTokens = Math.min(tokensOf(messages), this.asking.history.maxTokens) * 2;
    for (let halvings = 0; ; halvings++, maxTokens /= 2) {
      try {
        const { text = '' } = await this.#generate({ ...summaryRequest(messages, maxTokens), signal });
        return summaryIn(text) || undefined;
      } catch (error) {
        signal.throwIfAborted();
        if (isTooLong(error) && halvings < MAX_HALVINGS) continue;
        const { agent, key, logger } = this.context;
        logger.warn({ agent, key, reason: withoutText(messageOf(error), this.context) }, 'a summary failed');
        return undefined;
      }
    }
  }

  async #generate(given: Omit<ModelRequest, 'maxOutputTokens' | 'services'>): Promise<ModelResponse> {
    const { engine, spending, call, strict } = this.asking;
    if (strict) spending.checkInput(tokensOf(given.messages) + estimateTokens([given.instructions, given.tools]));
    const request = { ...given, maxOutputTokens: spending.outputAllowance(), services: this.context.services };
    const raw = await generateMetered(engine, request, call);
    const response = { ...raw, text: raw?.text ?? '', toolCalls: wellFormed(raw?.toolCalls ?? []) };
    const usage = spending.add(request, response);
    this.spent = addUsage(this.spent, usage);
    return { ...response, usage };
  }
}

const isAssistant = ({ role }: ModelMessage): boolean => role === 'assistant';

import { CallboardError } from '../base/errors.js';
import type { ModelFile, ModelRequest, ModelResponse, Usage } from './engine/engine.js';

/** What one message may cost. */
export interface Budget {
  /** How often the model is asked. */
  maxSteps: number;
  /** Input and output, over all steps. */
  maxTokens: number;
  /** The output of one step. */
  maxOutputTokens: number;
}

export const ON_SPENT: unique symbol = Symbol.for('callboard.onSpent');

/** The context of a tool, which tells whoever pays for its call what it spends on a model. */
export interface SpendingContext {
  [ON_SPENT]?(usage: Usage): void;
}

export const NO_USAGE: Usage = Object.freeze({ inputTokens: 0, outputTokens: 0 });

export const totalOf = ({ inputTokens, outputTokens }: Usage): number => inputTokens + outputTokens;

/** The sum. Cached and reasoning tokens are absent if there are none. */
export function addUsage(a: Usage, b: Usage): Usage {
  const cachedInputTokens = (a.cachedInputTokens ?? 0) + (b.cachedInputTokens ?? 0);
  const reasoningTokens = (a.reasoningTokens ?? 0) + (b.reasoningTokens ?? 0);
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    ...(cachedInputTokens > 0 && { cachedInputTokens }),
    ...(reasoningTokens > 0 && { reasoningTokens }),
  };
}

/** A count that an engine gave, if it can be believed. Servers that do not count say 0. */
export const reported = (count: number | undefined): number | undefined =>
  count !== undefined && Number.isFinite(count) && count > 0 ? count : undefined;

const CHARACTERS_PER_TOKEN = 4;
/** For each byte of a character's UTF-8 after the first, so that a Chinese, Japanese or Korean one comes to a token. */
const TOKENS_PER_FURTHER_BYTE = 3 / 8;
/** Providers scale an image down, so its cost does not follow its size. */
const TOKENS_PER_FILE = 1500;

function isFile(value: unknown): value is ModelFile {
  const { id, mediaType, size } = (value ?? {}) as Partial<ModelFile>;
  return typeof id === 'string' && typeof mediaType === 'string' && typeof size === 'number';
}

/** Roughly what a model would count for a value, such as a message. A file costs the same with or without its bytes. */
export function estimateTokens(value: unknown): number {
  let tokens = 0;
  const text =
    JSON.stringify(value, (_key, item: unknown) => {
      if (!isFile(item)) return item;
      tokens += item.mediaType.startsWith('text/') ? Math.max(item.size, 0) / CHARACTERS_PER_TOKEN : TOKENS_PER_FILE;
      return { ...item, data: undefined };
    }) ?? '';
  const furtherBytes = Buffer.byteLength(text) - text.length;
  return Math.ceil(tokens + text.length / CHARACTERS_PER_TOKEN + furtherBytes * TOKENS_PER_FURTHER_BYTE);
}

/** The caller's quota cannot pay for the next request. The step answers with the quota's notice, so no middleware sees this. */
export class OverQuota extends Error {
  override message = "the caller's quota is used up.";
}

/** Counts what a message spends. `quotaTokens` is the most that its caller's quota lets that come to. */
export class Spending {
  constructor(
    private readonly budget: Budget,
    private readonly step: number,
    public usage: Usage,
    private readonly quotaTokens = Infinity,
  ) {}

  get tokensLeft(): number {
    return Math.min(this.budget.maxTokens, this.quotaTokens) - totalOf(this.usage);
  }

  /** Whether the quota has this many tokens left. */
  quotaCovers(tokens = 1): boolean {
    return totalOf(this.usage) + tokens <= this.quotaTokens;
  }

  /** For a sub-agent, which makes no request whose input alone is more than it has left. */
  checkInput(tokens: number): void {
    if (!this.quotaCovers(tokens)) throw new OverQuota();
    if (tokens <= this.tokensLeft) return;
    throw new CallboardError(
      'BUDGET_EXCEEDED',
      "the sub-agent's share of the message's tokens is too small for a step.",
    );
  }

  /** The most that the model may write now. Throws if that is nothing. */
  outputAllowance(): number {
    this.#checkTokens();
    return Math.min(this.budget.maxOutputTokens, this.tokensLeft);
  }

  /** A server that reports no usage must not make the budget endless. */
  add(request: ModelRequest, { text = '', usage, toolCalls }: ModelResponse): Usage {
    const { instructions, messages, tools, outputSchema } = request;
    const spent = addUsage(NO_USAGE, {
      inputTokens: reported(usage?.inputTokens) ?? estimateTokens([instructions, messages, tools, outputSchema]),
      outputTokens: reported(usage?.outputTokens) ?? estimateTokens([text, toolCalls]),
      cachedInputTokens: reported(usage?.cachedInputTokens) ?? 0,
      reasoningTokens: reported(usage?.reasoningTokens) ?? 0,
    });
    this.usage = addUsage(this.usage, spent);
    return spent;
  }

  /** A tool is not run unless the model can be told its result. */
  checkAnotherStep(): void {
    const { maxSteps } = this.budget;
    this.#checkTokens();
    if (this.step >= maxSteps) {
      throw new CallboardError('BUDGET_EXCEEDED', `the model still asks for tools after ${maxSteps} steps (maxSteps).`);
    }
  }

  #checkTokens(): void {
    // The quota comes first: once it is used up, asking for less would not help.
    if (!this.quotaCovers()) throw new OverQuota();
    if (this.tokensLeft > 0) return;
    throw new CallboardError(
      'BUDGET_EXCEEDED',
      `the message has used up its ${this.budget.maxTokens} tokens (maxTokens).`,
    );
  }
}

import { CallboardError } from '../../base/errors.js';
import type { ModelRequest, ModelResponse, Usage } from '../engine/engine.js';
import { bytesOf } from './limits.js';

/** What one message may cost. */
export interface Budget {
  /** How often the model is asked. */
  maxSteps: number;
  /** Input and output, over all steps. */
  maxTokens: number;
  /** The output of one step. */
  maxOutputTokens: number;
}

const BYTES_PER_TOKEN = 4;

/** Counts what a message spends. */
export class Spending {
  constructor(
    private readonly budget: Budget,
    private readonly step: number,
    public usage: Usage,
  ) {}

  get #tokensLeft(): number {
    return this.budget.maxTokens - this.usage.inputTokens - this.usage.outputTokens;
  }

  /** The most that the model may write now. Throws if that is nothing. */
  outputAllowance(): number {
    this.#checkTokens();
    return Math.min(this.budget.maxOutputTokens, this.#tokensLeft);
  }

  /** A server that reports no usage must not make the budget endless. */
  add({ instructions, messages, tools }: ModelRequest, { text = '', usage, toolCalls }: ModelResponse): Usage {
    const count = (reported: number | undefined, content: unknown): number =>
      Number.isFinite(reported) && reported! > 0 ? reported! : Math.ceil(bytesOf(content) / BYTES_PER_TOKEN);
    const inputTokens = count(usage?.inputTokens, [instructions, messages, tools]);
    const outputTokens = count(usage?.outputTokens, [text, toolCalls]);
    this.usage = {
      inputTokens: this.usage.inputTokens + inputTokens,
      outputTokens: this.usage.outputTokens + outputTokens,
    };
    return { inputTokens, outputTokens };
  }

  /** A tool is not run unless the model can be told its result. */
  checkAnotherStep(): void {
    const { maxSteps } = this.budget;
    if (this.step >= maxSteps) {
      throw new CallboardError('BUDGET_EXCEEDED', `the model still asks for tools after ${maxSteps} steps (maxSteps).`);
    }
    this.#checkTokens();
  }

  #checkTokens(): void {
    if (this.#tokensLeft > 0) return;
    throw new CallboardError(
      'BUDGET_EXCEEDED',
      `the message has used up its ${this.budget.maxTokens} tokens (maxTokens).`,
    );
  }
}

import { createRequire } from 'node:module';
import type * as Ai from 'ai';
import { CallboardError, messageOf } from '../../base/errors.js';
import { importDependency } from '../../base/lazy.js';
import { checkSettings, custom, integer, rules } from '../../base/settings.js';
import { fromAiResult, toAiMessage } from './ai-messages.js';
import type { Engine } from './engine.js';
import { WireNames } from './wire-names.js';

/** A language model of any provider for the `ai` package. Its own types are not used, so that it need not be installed. */
export interface ProviderModel {
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
}

/** A model, or a function that returns one. The function runs for each step, and only in the host thread. */
export type ModelSource<Services = unknown> =
  ProviderModel | ((services: Services) => ProviderModel | Promise<ProviderModel>);

/** What {@link aiEngine} takes. */
export interface AiEngineOptions<Services = unknown> {
  model: ModelSource<Services>;
  /** How often a request is sent again after a 408, 409, 429, 5xx or a cut connection. By default 2. */
  retries?: number | undefined;
  /** Settings of `generateText`, such as `temperature`, `seed`, `headers` and `providerOptions`. */
  settings?: Record<string, unknown> | undefined;
}

export const MODEL_RULE = custom(
  // The `ai` package would send the conversation to a hosted gateway if it were given a name.
  (value) => typeof value === 'function' || typeof (value as ProviderModel)?.doGenerate === 'function',
  "a provider's model, such as openai('gpt-5'), or a function that returns one",
);

/**
 * The default engine, on the `ai` package, which is loaded at the first step.
 *
 * @example
 * engine: aiEngine({ model: anthropic('claude-sonnet-4-5'), settings: { temperature: 0 } })
 */
export function aiEngine<Services = unknown>(options: AiEngineOptions<Services>): Engine<Services> {
  const known = { model: MODEL_RULE, retries: integer(0, 10), settings: rules.object };
  checkSettings('INVALID_AGENT', 'aiEngine', options, known, ['model']);
  checkInstalled();
  const { model, retries = 2, settings } = options;
  return {
    async generate({ instructions, messages, tools, maxOutputTokens, signal, services }) {
      const ai = await importDependency<typeof Ai>('ai');
      const names = new WireNames(tools.map(({ name }) => name));
      // With no `execute` the package runs nothing, and with a bare JSON Schema it leaves the check of input to the gate.
      const offered = tools.map(({ name, description, inputSchema }) => [
        names.toWire(name),
        { description, inputSchema: ai.jsonSchema(inputSchema) },
      ]);
      try {
        const result = await ai.generateText({
          ...settings,
          model: (typeof model === 'function' ? await model(services) : model) as Ai.LanguageModel,
          system: instructions || undefined,
          messages: messages.map((message) => toAiMessage(message, names)),
          tools: Object.fromEntries(offered) as Ai.ToolSet,
          maxOutputTokens,
          maxRetries: retries,
          abortSignal: signal,
        });
        return fromAiResult(result, names, ai);
      } catch (error) {
        signal.throwIfAborted();
        throw modelFailure(error, ai);
      }
    },
  };
}

function checkInstalled(): void {
  try {
    createRequire(import.meta.url).resolve('ai');
  } catch (cause) {
    const advice = 'Run `npm install ai@6`, or give the agent an `engine` of your own.';
    throw new CallboardError('INVALID_AGENT', `the default engine needs the package "ai". ${advice}`, { cause });
  }
}

function modelFailure(cause: unknown, { RetryError, APICallError }: typeof Ai): CallboardError {
  const retried = RetryError.isInstance(cause);
  const last = retried ? cause.lastError : cause;
  const status = APICallError.isInstance(last) && (last.statusCode ?? 0) >= 300 ? ` with HTTP ${last.statusCode}` : '';
  const attempts = retried ? ` after ${cause.errors.length} attempts` : '';
  return new CallboardError('MODEL_FAILED', `the model failed${status}${attempts}: ${messageOf(last)}`, { cause });
}

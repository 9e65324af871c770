import type * as Ai from 'ai';
import { CallboardError, quote } from '../../base/errors.js';
import { importDependency, loadDependency } from '../../base/lazy.js';
import { checkSettings, custom, integer, rules } from '../../base/settings.js';
import { modelFailure } from './ai-failures.js';
import { type FileSupport, takesFilesInResults } from './ai-files.js';
import { toAiMessages } from './ai-messages.js';
import { type Model, stepModel } from './ai-model.js';
import { fromAiResult } from './ai-response.js';
import { checkAiSettings } from './ai-settings.js';
import type { Engine, ModelRequest, ModelResponse } from './engine.js';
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
  /** How often a request is sent again after a 408, 409, 429, 5xx, a cut connection or a broken stream. By default 2. */
  retries?: number | undefined;
  /**
   * Whether to stream from the provider while somebody waits for the reply piece by piece. By default a provider's own
   * model streams, and one from `wrapLanguageModel` does not, since a stream goes around its `wrapGenerate`.
   */
  stream?: boolean | undefined;
  /** Settings of `generateText`, such as `temperature`, `seed`, `headers` and `providerOptions`. */
  settings?: Record<string, unknown> | undefined;
}

export const MODEL_RULE = custom(
  // The `ai` package would send the conversation to a hosted gateway if it were given a name.
  (value) => typeof value === 'function' || typeof (value as ProviderModel)?.doGenerate === 'function',
  "a provider's model, such as openai('gpt-5'), or a function that returns one",
);

export const ENGINE_RULE = custom(
  (value) => typeof (value as Engine)?.generate === 'function',
  'an object with a `generate` method',
);

export function checkModelOrEngine(owner: string, { model, engine }: { model?: unknown; engine?: unknown }): void {
  if ((model === undefined) === (engine === undefined))
    throw new CallboardError('INVALID_AGENT', `${owner}: give either \`model\` or \`engine\`.`);
}

let loading: Promise<typeof Ai> | undefined;

/**
 * The default engine, on version 6 or 7 of the `ai` package, which is loaded at the first step.
 *
 * @example
 * engine: aiEngine({ model: anthropic('claude-sonnet-4-5'), settings: { temperature: 0 } })
 */
export function aiEngine<Services = unknown>(options: AiEngineOptions<Services>): Engine<Services> {
  const known = { model: MODEL_RULE, retries: integer(0, 10), stream: rules.boolean, settings: rules.object };
  checkSettings('INVALID_AGENT', 'aiEngine', options, known, ['model']);
  const { model: source, retries = 2, stream, settings = {} } = options;
  checkAiSettings(settings);
  const major = checkInstalled();
  const ignoreStreams = new Set<string>();

  async function ask(
    ai: typeof Ai,
    model: ProviderModel,
    request: ModelRequest<Services>,
    files: FileSupport,
  ): Promise<ModelResponse> {
    const names = new WireNames(request.tools.map(({ name }) => name));
    // With no `execute` the package runs nothing, and with a bare JSON Schema it leaves the check of input to the gate.
    const tools = request.tools.map(({ name, description, inputSchema }) => [
      names.toWire(name),
      { description, inputSchema: ai.jsonSchema(inputSchema) },
    ]);
    const step = { ...request, onDelta: (stream ?? streamsByDefault(model)) ? request.onDelta : undefined };
    const result = await ai.generateText({
      ...settings,
      model: model as Ai.LanguageModel,
      // By here the package has adapted a model that was written for an earlier version of it.
      prepareStep: (prepared) => ({ model: stepModel(ai, prepared.model as Model, step, ignoreStreams) }),
      [major === 6 ? 'system' : 'instructions']: request.instructions || undefined,
      messages: toAiMessages(request.messages, names, files),
      tools: Object.fromEntries(tools) as Ai.ToolSet,
      maxOutputTokens: request.maxOutputTokens,
      maxRetries: retries,
      abortSignal: request.signal,
      experimental_download: refuseDownloads,
    });
    return { ...fromAiResult(result, names, ai), model: { provider: model.provider, id: model.modelId } };
  }

  return {
    async generate(request) {
      loading ??= importDependency<typeof Ai>('ai');
      const ai = await loading;
      try {
        const model = typeof source === 'function' ? await source(request.services) : source;
        if (typeof model?.doGenerate !== 'function')
          throw new TypeError(`the function given as \`model\` returned ${quote(model)}, not a provider's model`);
        const files = { major, inResults: takesFilesInResults(model, major), everyType: true };
        return await ask(ai, model, request, files).catch((error) => {
          // A provider's package refuses a type of file before it sends anything. The file stays in the history, so
          // every later step would fail too.
          if (!ai.UnsupportedFunctionalityError.isInstance(error)) throw error;
          return ask(ai, model, request, { ...files, everyType: false });
        });
      } catch (error) {
        request.signal.throwIfAborted();
        throw modelFailure(error, ai);
      }
    },
  };
}

/** Providers' models are instances of classes. `wrapLanguageModel` makes a plain object, and hides its middleware. */
const streamsByDefault = (model: ProviderModel): boolean =>
  'doStream' in model && Object.getPrototypeOf(model) !== Object.prototype;

async function refuseDownloads(wanted: readonly unknown[]): Promise<never[]> {
  if (wanted.length > 0) throw new Error('a file was given by its URL, and the engine downloads nothing');
  return [];
}

/** Returns the package's major version. */
function checkInstalled(): 6 | 7 {
  const refuse = (problem: string, options?: ErrorOptions): never => {
    const advice = 'Run `npm install ai@7`, or `ai@6` on Node 20, or give the agent an `engine` of your own.';
    throw new CallboardError('INVALID_AGENT', `the default engine needs ${problem}. ${advice}`, options);
  };
  let version: string;
  try {
    ({ version } = loadDependency<{ version: string }>('ai/package.json'));
  } catch (cause) {
    return refuse('the package "ai"', { cause });
  }
  const major = Number.parseInt(version, 10);
  return major === 6 || major === 7 ? major : refuse(`version 6 or 7 of the package "ai", not ${version}`);
}

import type { ToolContext } from '../agent/define-tool.js';
import { MODEL_METER, type ModelMeter } from '../telemetry/model-meter.js';
import type { Engine, ModelRequest, ModelResponse } from './engine/engine.js';
import { reported } from './spending.js';

/** The conventions' names for providers, by how the AI SDK's names begin. Any other is the SDK's, up to its first dot. */
const PROVIDER_NAMES = [
  ['google.vertex', 'gcp.vertex_ai'],
  ['vertex', 'gcp.vertex_ai'],
  ['google', 'gcp.gemini'],
  ['amazon-bedrock', 'aws.bedrock'],
  ['azure', 'azure.ai.openai'],
  ['mistral', 'mistral_ai'],
  ['xai', 'x_ai'],
] as const;

/** An error does not say which model failed, so it is counted under the one that last answered for its engine. */
const lastModels = new WeakMap<Engine, NonNullable<ModelResponse['model']>>();

/** Asks the engine, and records the time and the tokens in the system's metrics and on the call's span. */
export async function generateMetered(
  engine: Engine,
  request: ModelRequest,
  call: ToolContext<unknown>,
): Promise<ModelResponse> {
  const meter = (call as { [MODEL_METER]?: ModelMeter })[MODEL_METER];
  if (!meter) return engine.generate(request);
  const startedAt = performance.now();
  let response: ModelResponse | undefined;
  let errorType: string | undefined;
  try {
    response = await engine.generate(request);
    if (response?.model) lastModels.set(engine, response.model);
    return response;
  } catch (error) {
    errorType = typeOf(request.signal.aborted ? request.signal.reason : error);
    throw error;
  } finally {
    const { provider = 'unknown', id = 'unknown' } = lastModels.get(engine) ?? {};
    const usage = response?.usage;
    meter({
      provider: providerName(provider),
      model: id,
      durationMs: performance.now() - startedAt,
      tokens: {
        input: reported(usage?.inputTokens),
        output: reported(usage?.outputTokens),
        cachedInput: reported(usage?.cachedInputTokens),
        reasoning: reported(usage?.reasoningTokens),
      },
      errorType,
    });
  }
}

function providerName(given: string): string {
  const known = PROVIDER_NAMES.find(([start, name]) => given === name || `${given}.`.startsWith(`${start}.`));
  return known?.[1] ?? given.split('.')[0]!;
}

/** A label must have few values, and no text from a request. */
function typeOf(error: unknown): string {
  const { code, name } = (error ?? {}) as { code?: unknown; name?: unknown };
  const isLabel = (word: unknown): word is string => typeof word === 'string' && /^[A-Za-z_]{1,64}$/.test(word);
  return [code, name].find(isLabel) ?? '_OTHER';
}

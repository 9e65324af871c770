import type * as Ai from 'ai';
import { messageOf } from '../../base/errors.js';
import { saysTooLong, tooLong } from './ai-failures.js';
import type { ModelDelta, ModelRequest } from './engine.js';

export type Model = ReturnType<typeof Ai.wrapLanguageModel>;
type CallOptions = Parameters<Model['doGenerate']>[0];
type Generated = Awaited<ReturnType<Model['doGenerate']>>;
type Streamed = Awaited<ReturnType<Model['doStream']>>;
type Prose = Extract<Generated['content'][number], { type: 'text' | 'reasoning' }>;

/**
 * The model as `generateText` sees it for one step. It streams beneath `generateText`, where `streamText` would cost
 * half as much CPU again, and would not try again once a stream had begun.
 *
 * `ignoreStreams` remembers the models whose servers answer in one piece whatever they are asked.
 */
export function stepModel(
  ai: typeof Ai,
  model: Model,
  { toolChoice, outputSchema, onDelta }: Pick<ModelRequest, 'toolChoice' | 'outputSchema' | 'onDelta'>,
  ignoreStreams: Set<string>,
): Model {
  const { specificationVersion, provider, modelId, supportedUrls } = model;
  const name = `${provider} ${modelId}`;
  let begun = false;

  async function attempt(options: CallOptions): Promise<Generated> {
    if (begun) onDelta?.({ type: 'restart' });
    begun = false;
    if (!onDelta || ignoreStreams.has(name)) return model.doGenerate(options);
    const streamed = await model.doStream(options);
    try {
      return await collect(streamed, (delta) => {
        begun = true;
        onDelta(delta);
      });
    } catch (error) {
      options.abortSignal?.throwIfAborted();
      const headers = streamed.response?.headers;
      if (begun || !headers?.['content-type']?.startsWith('application/json')) throw streamFailure(error, headers, ai);
      const whole = await model.doGenerate(options);
      ignoreStreams.add(name);
      return whole;
    }
  }

  async function doGenerate(options: CallOptions): Promise<Generated> {
    // Given these itself, `generateText` would throw away a response that does not keep to them, and its usage too.
    const result = await attempt({
      ...options,
      ...(toolChoice && { toolChoice: { type: toolChoice } }),
      ...(outputSchema && { responseFormat: { type: 'json', schema: outputSchema } }),
    }).catch((cause) => {
      // Here and not after the retries, since some servers say it with a 500.
      throw saysTooLong(cause) ? tooLong(messageOf(cause), { cause }) : cause;
    });
    const { raw } = result.finishReason;
    if (raw === 'model_context_window_exceeded') throw tooLong(raw);
    return { ...result, content: withDistinctIds(result.content) };
  }

  return { specificationVersion, provider, modelId, supportedUrls, doGenerate, doStream: (o) => model.doStream(o) };
}

/** Reads a stream into what `doGenerate` would have returned. It throws unless the provider said that it had ended. */
async function collect({ stream, request, response }: Streamed, onDelta: (delta: ModelDelta) => void) {
  const content: Generated['content'] = [];
  const open = { text: new Map<string, Prose>(), reasoning: new Map<string, Prose>() };
  let warnings: Generated['warnings'] = [];
  let metadata: Generated['response'];
  let end: Pick<Generated, 'finishReason' | 'usage' | 'providerMetadata'> | undefined;
  for await (const part of stream) {
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = part.type.startsWith('text') ? 'text' : 'reasoning';
        let prose = open[type].get(part.id);
        if (!prose || part.type.endsWith('start')) {
          prose = { type, text: '' } as Prose;
          open[type].set(part.id, prose);
          content.push(prose);
        }
        if (part.providerMetadata) prose.providerMetadata = part.providerMetadata;
        if ('delta' in part && part.delta !== '') {
          prose.text += part.delta;
          onDelta({ type, text: part.delta });
        }
        break;
      }
      case 'stream-start':
        warnings = part.warnings;
        break;
      case 'response-metadata':
        metadata = { id: part.id, modelId: part.modelId, timestamp: part.timestamp };
        break;
      case 'finish':
        end = part;
        break;
      case 'error':
        throw part.error;
      case 'tool-input-start':
      case 'tool-input-delta':
      case 'tool-input-end':
      case 'raw':
        break;
      default:
        content.push(part);
    }
  }
  // For a stream that just stops, most providers' packages make up an end: `other` in version 6, `interrupted` in 7.
  if (!end || (end.finishReason.raw === undefined && ['other', 'interrupted'].includes(end.finishReason.unified)))
    throw new Error('the stream ended before the response did');
  const { finishReason, usage, providerMetadata } = end;
  return { content, finishReason, usage, providerMetadata, warnings, request, response: { ...response, ...metadata } };
}

/** An error that `generateText` tries again after, unless the provider has said that this would not help. */
function streamFailure(
  cause: unknown,
  responseHeaders: Record<string, string> | undefined,
  { APICallError }: typeof Ai,
): Error {
  const { message, statusCode, isRetryable } = Object(cause) as Partial<Ai.APICallError>;
  return new APICallError({
    message: typeof message === 'string' ? message : messageOf(cause),
    url: '',
    requestBodyValues: undefined,
    statusCode,
    responseHeaders,
    cause,
    isRetryable: isRetryable !== false || (statusCode ?? 0) < 400,
  });
}

/** `generateText` finds a call by its id, so it would take two calls that share one for the first call twice. */
function withDistinctIds(content: Generated['content']): Generated['content'] {
  const ids = new Set<string>();
  return content.map((part, index) => {
    if (part.type !== 'tool-call') return part;
    let { toolCallId } = part;
    while (ids.has(toolCallId)) toolCallId = `${toolCallId}_${index}`;
    ids.add(toolCallId);
    return { ...part, toolCallId };
  });
}

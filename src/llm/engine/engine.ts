/** A call that a model asks for. */
export interface ModelToolCall {
  id: string;
  /** The name given to `defineTool`. */
  tool: string;
  input: unknown;
  /** Why it cannot be run, such as arguments that are not JSON. The model is told so. */
  problem?: string | undefined;
  /** JSON that the engine needs back with this call. */
  engineData?: unknown;
}

/** A file or an image, in a message or a tool's result. */
export interface ModelFile {
  /** Its name within the conversation, from a hash of its bytes. */
  id: string;
  mediaType: string;
  filename?: string | undefined;
  size: number;
  /** An engine gets the bytes. Middleware and transcripts do not. */
  data?: Uint8Array | undefined;
}

/** What a call came to. */
export interface ToolResult {
  role: 'tool';
  /** The `id` of the model's call. */
  callId: string;
  tool: string;
  /** The tool's output if that is a string, and otherwise JSON. */
  content: string;
  /** `json` if the output was not a string, and `error` if the call failed or was refused. */
  format?: 'json' | 'error' | undefined;
  files?: ModelFile[] | undefined;
}

export interface AssistantMessage {
  role: 'assistant';
  text: string;
  toolCalls: ModelToolCall[];
  /** JSON that the engine needs back with this message. The default engine keeps the SDK's own messages here. */
  engineData?: unknown;
}

export interface UserMessage {
  role: 'user';
  text: string;
  files?: ModelFile[] | undefined;
  /** It was cancelled or cut off part way. An engine gets this as a note in the text. */
  abandoned?: true;
}

/** One entry of a conversation's history. */
export type ModelMessage = UserMessage | AssistantMessage | ToolResult;

/** A tool as a model is told of it. */
export interface OfferedTool {
  name: string;
  description: string | undefined;
  /** The JSON Schema of an object. */
  inputSchema: Record<string, unknown>;
}

/** The tokens that a step, or a whole message, has cost. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  /** The part of `inputTokens` that the provider read from its cache. Absent if there was none. */
  cachedInputTokens?: number;
  /** The part of `outputTokens` that was reasoning. Absent if there was none. */
  reasoningTokens?: number;
}

/** A piece of a response that is being written. `restart` takes back the pieces before it. */
export type ModelDelta = { type: 'text' | 'reasoning'; text: string } | { type: 'restart' };

/** Why a response ended before the model had finished it. */
export type CutReason = 'length' | 'content-filter' | 'error';

/** What an {@link Engine} is given for one step. */
export interface ModelRequest<Services = unknown> {
  instructions: string;
  messages: readonly ModelMessage[];
  tools: readonly OfferedTool[];
  maxOutputTokens: number;
  /** The response must be a call. */
  toolChoice?: 'required' | undefined;
  /** The response's text must be JSON of this JSON Schema. */
  outputSchema?: Record<string, unknown> | undefined;
  /** Present if somebody is waiting for the response piece by piece. An engine need not call it. */
  onDelta?: ((delta: ModelDelta) => void) | undefined;
  /** Aborts when the message is cancelled, the step times out or the system stops. */
  signal: AbortSignal;
  /** The system's `services`. */
  services: Services;
}

/** What an {@link Engine} returns: text, calls, or both. */
export interface ModelResponse {
  text?: string | undefined;
  toolCalls?: readonly ModelToolCall[] | undefined;
  /** What is missing is estimated, at four bytes a token. */
  usage?: { [Count in keyof Usage]?: number | undefined } | undefined;
  cut?: CutReason | undefined;
  /** Who answered, for the metrics. */
  model?: { provider: string; id: string } | undefined;
  engineData?: unknown;
}

/**
 * Asks a model for one step. It never runs a tool: it returns the calls, and the conversation takes them to the gate.
 * If the messages are more than the model can take, it throws an error whose `code` is `CONTEXT_TOO_LONG`.
 *
 * @example
 * const echo: Engine = { generate: async ({ messages }) => ({ text: `${messages.length} messages so far` }) };
 */
export interface Engine<Services = unknown> {
  generate(request: ModelRequest<Services>): Promise<ModelResponse>;
}

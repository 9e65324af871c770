import { z } from 'zod';
import { type AnyTool, defineTool, type Tool, type ToolContext } from '../../agent/define-tool.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import { checkSize } from '../../event/limits.js';
import type { Engine, ModelMessage, Usage } from '../engine/engine.js';
import { type Middleware, runMiddleware, type StepContext, type StepResponse } from '../middleware/middleware.js';
import { withoutText } from '../middleware/without-text.js';
import { type Budget, Spending } from '../spending.js';
import { askModel, newMessages } from './ask-model.js';
import { bytesOf, MAX_RESPONSE_BYTES, MAX_RESULTS_BYTES, MAX_STATE_BYTES } from './limits.js';
import { OfferedTools, wellFormed } from './offered-tools.js';
import type { Conversation, Reply, StepCall } from './record.js';

export interface StepSettings {
  agent: string;
  instructions: string;
  engine: Engine;
  tools: readonly AnyTool[];
  middleware: readonly Middleware[];
  budget: Budget;
  timeoutMs: number;
}

export interface StepOutput {
  /** What the history gains. */
  messages: ModelMessage[];
  messageText: string;
  state: Record<string, unknown>;
  /** Of the message so far. */
  usage: Usage;
  calls: StepCall[];
  /** Present if the message is at its end. */
  ending?: Pick<Reply, 'status' | 'text' | 'code'>;
}

type Content = Pick<Conversation, 'history' | 'toolResults' | 'state'> & { text: string };

const inputSchema = z.object({
  messageId: z.string(),
  channel: z.string().optional(),
  caller: z.string().optional(),
  step: z.number(),
  usage: z.object({ inputTokens: z.number(), outputTokens: z.number() }),
  // As one text, so the gate does not take every "user" and "tool" in it for a secret to be struck from its messages.
  content: z.string(),
});

type StepInput = z.infer<typeof inputSchema>;

/** What middleware may take beyond the model's own time. */
const MIDDLEWARE_MS = 30_000;

export function stepInput({ current, history, toolResults, state }: Conversation): StepInput {
  const { id: messageId, channel, caller, steps, usage, text } = current!;
  const content = encodeValue({ text, history, toolResults, state } satisfies Content, 'the conversation');
  return { messageId, ...(channel && { channel }), ...(caller && { caller }), step: steps + 1, usage, content };
}

/** One step, middleware and all, as a tool: so it is durable, and the policy decides whether a model may be asked. */
export function stepTool(settings: StepSettings): Tool<StepInput, StepOutput> {
  let offered: OfferedTools | undefined;
  return defineTool({
    name: `${settings.agent}.model`,
    description: 'Asks the language model for the next step of a conversation.',
    input: inputSchema,
    secret: ['content'],
    // A step that a crash cut short is asked again. The engine does its own retries.
    idempotent: true,
    retries: 0,
    timeoutMs: settings.timeoutMs + MIDDLEWARE_MS,
    async run(input, call: ToolContext<unknown>) {
      offered ??= await OfferedTools.of(settings.tools);
      return runStep(settings, offered, input, call);
    },
  });
}

async function runStep(
  settings: StepSettings,
  offered: OfferedTools,
  input: StepInput,
  call: ToolContext<unknown>,
): Promise<StepOutput> {
  const { agent, key, services, signal, logger, enabledTools } = call;
  const { messageId: id, channel, caller, step } = input;
  const { text, ...content } = decodeValue<Content>(input.content);
  const tools = structuredClone(offered.all.filter(({ name }) => enabledTools.includes(name)));
  const { instructions, engine, middleware, timeoutMs } = settings;
  const message = { id, channel, caller, text };
  const context: StepContext = { agent, key, step, message, ...content, instructions, tools, services, signal, logger };
  const spending = new Spending(settings.budget, step, input.usage);
  try {
    const response = await runMiddleware(middleware, context, () => askModel(engine, context, spending, timeoutMs));
    return outputOf(response, context, offered, spending);
  } catch (error) {
    // The gate logs and audits this error. So it has no `cause`, where a provider's client puts the whole request.
    throw new CallboardError('MODEL_FAILED', withoutText(messageOf(error), context));
  }
}

function outputOf(response: StepResponse, context: StepContext, offered: OfferedTools, spending: Spending): StepOutput {
  const { status = 'answered', code, text = '', engineData } = response;
  const toolCalls = status === 'answered' ? wellFormed(response.toolCalls ?? []) : [];
  // Middleware can ask for calls of its own.
  if (toolCalls.length > 0) spending.checkAnotherStep();
  const answer: ModelMessage = { role: 'assistant', text, toolCalls, ...(toolCalls.length > 0 && { engineData }) };
  const incoming = newMessages(context);
  checkSize("the model's response", bytesOf(answer), MAX_RESPONSE_BYTES);
  checkSize(
    'what middleware made of the message and the results',
    bytesOf([context.message.text, context.toolResults]),
    3 * MAX_RESULTS_BYTES,
  );
  checkSize("the middleware's state", Buffer.byteLength(encodeValue(context.state, 'state')), MAX_STATE_BYTES);
  const said = text !== '' || toolCalls.length > 0 ? [answer] : [];
  return {
    messages: status === 'blocked' && context.step === 1 ? [...context.toolResults] : [...incoming, ...said],
    messageText: context.message.text,
    state: context.state,
    usage: spending.usage,
    calls: toolCalls.map((call, index) => offered.plan(call, index, context.tools)),
    ...(toolCalls.length === 0 && { ending: { status, text, ...(code !== undefined && { code }) } }),
  };
}

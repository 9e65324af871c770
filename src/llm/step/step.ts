import type { ActorAccess, Draft } from '../../agent/chat-hooks.js';
import { type AnyTool, defineTool, type Tool, type ToolContext } from '../../agent/define-tool.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import type { OfferedTools } from '../conversation/offered-tools.js';
import { OVER_QUOTA } from '../conversation/quota.js';
import { ConversationReader } from '../conversation/reader.js';
import { withContent } from '../conversation/tool-content.js';
import type { Engine, ModelDelta, ModelMessage } from '../engine/engine.js';
import { type Middleware, runMiddleware, type StepContext, type StepResponse } from '../middleware/middleware.js';
import { withoutText } from '../middleware/without-text.js';
import { type Budget, OverQuota, Spending, totalOf } from '../spending.js';
import { type Asking, ModelQuestion } from './ask-model.js';
import { historyOf, summaryMessage, withNote, withResults } from './history.js';
import { fileTextsOf } from './load-files.js';
import { contentOf, type StepInput, stepInputSchema } from './step-input.js';
import { callsOf, outputOf, type StepOutput } from './step-output.js';

/** How many steps may ask the model at once on one node. */
export interface StepConcurrency {
  perCaller: number;
  total: number;
}

export interface StepSettings extends Pick<Asking, 'history' | 'timeoutMs'> {
  name: string;
  instructions: string;
  engine: Engine;
  tools: readonly AnyTool[];
  offered(): Promise<OfferedTools>;
  /** The names of those whose input and output the caller may see. */
  shown: ReadonlySet<string>;
  middleware: readonly Middleware[];
  budget: Budget;
  quotaNotice: string;
  concurrency: StepConcurrency;
}

/** What a draft is of. `outputs` are those of the step before that the caller may see, by the ids of their calls. */
export interface DraftAbout {
  number: number;
  step: number;
  outputs: [callId: string, content: string][];
}

type StepCallContext = ToolContext<unknown> & { actor: ActorAccess };

/** What middleware may take beyond the model's own time. */
const MIDDLEWARE_MS = 30_000;

/** One step, middleware and all, as a tool: so it is durable, and the policy decides whether a model may be asked. */
export function stepTool(settings: StepSettings): Tool<StepInput, StepOutput> {
  const { name, tools, concurrency, timeoutMs } = settings;
  return defineTool({
    name,
    description: 'Asks the language model for the next step of a conversation.',
    input: stepInputSchema,
    secret: ['content'],
    // A step that a crash cut short is asked again. The engine does its own retries.
    idempotent: true,
    retries: 0,
    timeoutMs: timeoutMs + MIDDLEWARE_MS,
    concurrency: {
      limit: concurrency.perCaller,
      total: concurrency.total,
      // `local` is the program's own code, which may speak for anybody.
      by: ({ input: { caller = 'local' }, key }) => (caller === 'local' ? `/${key}` : caller),
    },
    async run(input, call: ToolContext<unknown>) {
      return runStep(settings, await settings.offered(), input, call as StepCallContext);
    },
    // A tool that describes itself may have opened a connection for that, though it never ran.
    close: () => Promise.allSettled(tools.map(async ({ tool }) => tool.describe && tool.close?.())),
  });
}

async function runStep(
  settings: StepSettings,
  offered: OfferedTools,
  input: StepInput,
  call: StepCallContext,
): Promise<StepOutput> {
  const { agent, key, services, signal, logger, enabledTools, actor } = call;
  const { messageId: id, channel, caller, step } = input;
  const content = contentOf(input);
  const { number, text, files, toolResults, state, window, checking } = content;
  const { instructions, middleware, budget, shown } = settings;
  const reader = new ConversationReader(actor.attachments);
  const newFiles = [...((step === 1 && files) || []), ...toolResults.flatMap((result) => result.files ?? [])];
  const [{ all, summary }, current, fileTexts] = await Promise.all([
    reader.whole(step > 1 ? [...window, number] : window, content.summarised),
    offered.current(),
    fileTextsOf(newFiles, reader),
  ]);
  const context: StepContext = {
    ...{ agent, key, step, instructions, state, services, signal, logger },
    message: { id, channel, caller, text, ...(files && { files }) },
    toolResults: structuredClone(toolResults),
    fileTexts,
    history: [...(summary === undefined ? [] : [summaryMessage(summary)]), ...historyOf(all, checking)],
    tools: structuredClone(current.filter(({ name }) => enabledTools.includes(name))),
    suspected: [...(all.find(({ exchange }) => exchange.number === number)?.exchange.suspected ?? [])],
  };
  const maxTokens = Math.min(budget.maxTokens, content.maxTokens);
  const spending = new Spending({ ...budget, maxTokens }, step, input.usage, content.quotaTokens);
  const overQuota = (): StepResponse => ({ ...OVER_QUOTA, text: settings.quotaNotice });
  const question = new ModelQuestion({ ...settings, spending, reader, call, strict: content.delegated }, context);
  let draft: Draft | undefined;

  function onDelta(delta: ModelDelta): void {
    if (delta.type === 'reasoning' || signal.aborted) return;
    const outputs = () => context.toolResults.filter(({ tool }) => shown.has(tool));
    if (!draft || delta.type === 'restart') {
      const about: DraftAbout = { number, step, outputs: outputs().map(({ callId, content }) => [callId, content]) };
      draft = actor.draft(about);
    }
    if (delta.type === 'text') draft.add(delta.text);
  }

  function ask(streams: boolean) {
    if (draft) onDelta({ type: 'restart' });
    const results = context.toolResults.map((result, at) =>
      result.content === toolResults[at]?.content ? result : withContent(result, result.content),
    );
    const request: ModelMessage[] =
      step === 1 ? [{ role: 'user', text: context.message.text, ...(files && { files }) }] : [];
    const messages = [...withResults(context.history.map(withNote), results), ...request];
    return question.ask(messages, streams && content.stream ? onDelta : undefined).catch((error) => {
      if (error instanceof OverQuota) return overQuota();
      throw error;
    });
  }

  try {
    const given = await runMiddleware(middleware, context, ask);
    // Middleware can ask for calls of its own.
    const response = callsOf(given).length > 0 && !spending.quotaCovers() ? overQuota() : given;
    const seen = [...content.inherited, ...all.flatMap(({ exchange }) => exchange.suspected ?? [])];
    return outputOf(response, { context, content, question, spending, offered, shown, seen });
  } catch (error) {
    if (totalOf(question.spent) > 0) call.send({ type: 'conversation.spent', data: { id, usage: question.spent } });
    // The gate logs and audits this error. So it has no `cause`, where a provider's client puts the whole request.
    throw new CallboardError('MODEL_FAILED', withoutText(messageOf(error), context));
  } finally {
    draft?.end();
  }
}

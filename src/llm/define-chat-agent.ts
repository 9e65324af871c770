import type { AnyStateMachine } from 'xstate';
import { withChatHooks } from '../agent/chat-hooks.js';
import { type Agent, defineAgent } from '../agent/define-agent.js';
import { type AnyTool, TOOLS_RULE, type UntypedService } from '../agent/define-tool.js';
import { NAME_RULE } from '../agent/names.js';
import { CallboardError, quote } from '../base/errors.js';
import {
  accepts,
  arrayOf,
  checkSettings,
  custom,
  either,
  exactly,
  integer,
  type Rule,
  rules,
  withDefaults,
} from '../base/settings.js';
import { type ChannelDescriptor, describeChannel } from './channels/descriptors.js';
import { type ConversationEvents, conversationEvents, internalEvents } from './conversation/events.js';
import { MAX_WINDOW } from './conversation/limits.js';
import { NEXT } from './conversation/loop.js';
import { conversationMachine } from './conversation/machine.js';
import { CONVERSATION_VERSION, migrateConversation } from './conversation/migrate.js';
import { OfferedTools } from './conversation/offered-tools.js';
import { checkQuota, PERIOD_OVER } from './conversation/quota.js';
import type { Conversation } from './conversation/record.js';
import { runForMessage } from './conversation/run-for-message.js';
import type { ConversationSettings, QuotaSetting } from './conversation/settings.js';
import { aiEngine, checkModelOrEngine, ENGINE_RULE, MODEL_RULE, type ModelSource } from './engine/ai-engine.js';
import type { Engine } from './engine/engine.js';
import { type ExceptionOptions, exceptionHandling, FAILURE_MESSAGE } from './middleware/exception-handling.js';
import { type InjectionOptions, injectionCheck } from './middleware/injection-check.js';
import { type LoggingOptions, logging } from './middleware/logging.js';
import type { Middleware } from './middleware/middleware.js';
import type { Budget } from './spending.js';
import { type StepConcurrency, type StepSettings, stepTool } from './step/step.js';
import type { HistorySettings } from './step/window.js';

/** What {@link defineChatAgent} takes. It needs a `name`, and a `model` or an `engine`. */
export interface ChatAgentOptions<Name extends string = string, Services = Record<string, UntypedService>> {
  name: Name;
  description?: string;
  /** The system prompt. */
  instructions?: string;
  /** For the default engine. Give this or `engine`. */
  model?: ModelSource<Services>;
  engine?: Engine<Services>;
  tools?: readonly AnyTool[];
  /** In this order, inside the built-in three. */
  middleware?: readonly Middleware<Services>[];
  exceptions?: ExceptionOptions | false;
  logging?: LoggingOptions | false;
  injection?: InjectionOptions;
  /** For each message. By default 10 steps, 200,000 tokens, and 4,096 tokens of output a step. */
  budget?: Partial<Budget>;
  /** For each caller, over all their conversations. By default none. */
  quota?: QuotaSetting;
  /** By default 64 steps at once for one caller, and 4,096 for all. */
  concurrency?: Partial<StepConcurrency>;
  /** What the model sees of earlier messages. By default 20,000 tokens, and a summary of the rest. */
  history?: Partial<HistorySettings>;
  /** Those of `tools` whose input and output the caller may see. Of the others they see only the name and the outcome. */
  showTools?: readonly AnyTool[];
  /** What ends an answer that was cut short, and the answer when a quota is used up. */
  notices?: Partial<typeof NOTICES>;
  /** A conversation with no new message for this long is deleted. By default 30 days; `Infinity` keeps it. */
  forgetAfterMs?: number;
  /** For one step of the model, with its retries. By default two minutes. */
  timeoutMs?: number;
  /** The channels that may reach it, by name or descriptor. By default `terminal` and `http`. */
  channels?: readonly (string | ChannelDescriptor)[];
}

const RULES: Record<keyof ChatAgentOptions, Rule> = {
  name: custom(
    (value) => accepts(NAME_RULE, value) && accepts(NAME_RULE, `${value}.model`),
    NAME_RULE.wanted.replace('128', '122'),
  ),
  description: rules.text,
  instructions: rules.text,
  model: MODEL_RULE,
  engine: ENGINE_RULE,
  tools: TOOLS_RULE,
  middleware: arrayOf(rules.function, 'an array of functions'),
  exceptions: either(rules.object, exactly(false)),
  logging: either(rules.object, exactly(false)),
  injection: rules.object,
  budget: rules.object,
  quota: either(rules.object, rules.function),
  concurrency: rules.object,
  history: rules.object,
  showTools: TOOLS_RULE,
  notices: rules.object,
  forgetAfterMs: either(integer(60_000), exactly(Infinity)),
  timeoutMs: integer(1, 3_600_000),
  channels: rules.array,
};

const BUDGET_RULES = { maxSteps: integer(1, 100), maxTokens: integer(1), maxOutputTokens: integer(1) };
const HISTORY_RULES = {
  maxTokens: integer(256, MAX_WINDOW.bytes / 4),
  maxMessages: integer(1),
  maxBytes: integer(1024, MAX_WINDOW.bytes),
  summarise: rules.boolean,
};
const CONCURRENCY_RULES = { perCaller: integer(1), total: integer(1) };
const NOTICE_RULES = { cut: rules.text, quota: rules.text };

const DEFAULT_BUDGET: Budget = { maxSteps: 10, maxTokens: 200_000, maxOutputTokens: 4096 };
const DEFAULT_FORGET_AFTER_MS = 30 * 24 * 3_600_000;
const DEFAULT_HISTORY_TOKENS = 20_000;
const DEFAULT_CONCURRENCY: StepConcurrency = { perCaller: 64, total: 4096 };
const NOTICES = {
  cut: '[This answer was cut short.]',
  quota: 'Sorry, you have reached your limit for now. Please try again later.',
};

/**
 * An agent whose actors are conversations with a language model. The policy must allow its tool `<name>.model`.
 *
 * @example
 * export const assistant = defineChatAgent({ name: 'assistant', model: openai('gpt-5'), tools: [unlock] });
 */
export function defineChatAgent<const Name extends string, Services = Record<string, UntypedService>>(
  given: ChatAgentOptions<Name, Services>,
): Agent<Name, AnyStateMachine, ConversationEvents, false> {
  const options = given as ChatAgentOptions<Name, unknown>;
  check(options);
  const { name, description, instructions = '', tools = [], timeoutMs = 120_000, exceptions } = options;
  const middleware = [
    ...(exceptions === false ? [] : [exceptionHandling(exceptions)]),
    ...(options.logging === false ? [] : [logging(options.logging)]),
    injectionCheck(options.injection),
    ...(options.middleware ?? []),
  ];
  const engine = options.engine ?? aiEngine({ model: options.model! });
  const budget = withDefaults(DEFAULT_BUDGET, options.budget);
  const shown = new Set(options.showTools?.map(({ tool }) => tool.name));
  const concurrency = withDefaults(DEFAULT_CONCURRENCY, options.concurrency);
  let loading: Promise<OfferedTools> | undefined;
  const offered = (): Promise<OfferedTools> => (loading ??= OfferedTools.of(tools));
  const stepping = { instructions, engine, tools, offered, shown, middleware, budget, concurrency, timeoutMs };
  const notices = withDefaults(NOTICES, options.notices);
  const history = historyOf(options.history);
  const step = stepTool({ name: `${name}.model`, history, quotaNotice: notices.quota, ...stepping });
  const settings: ConversationSettings = {
    agent: name,
    stepTool: step.tool.name,
    tools: new Map(tools.map((each) => [each.tool.name, each])),
    budget,
    quota: options.quota,
    forgetAfterMs: options.forgetAfterMs ?? DEFAULT_FORGET_AFTER_MS,
    texts: {
      failure: (exceptions || undefined)?.message ?? FAILURE_MESSAGE,
      ...notices,
    },
  };
  const agent = defineAgent({
    name,
    description,
    machine: conversationMachine(settings),
    events: { ...conversationEvents, ...internalEvents } as ConversationEvents,
    tools: [step, ...tools],
    channels: (options.channels ?? ['terminal', 'http']).map((channel) => describeChannel(channel, name)),
    retainMs: 0,
    version: CONVERSATION_VERSION,
    migrate: (state) => migrateConversation(state, settings),
  });
  return withChatHooks(agent, {
    stepTool: settings.stepTool,
    prepare: offered,
    internalEvents: [...Object.keys(internalEvents), NEXT, PERIOD_OVER],
    delegatesOf: (context) =>
      ((context as Conversation).open ?? []).flatMap(({ calls }) => calls.flatMap(({ delegate }) => delegate ?? [])),
    // An actor tool's output is an ask for the conversation to make.
    runTool: async (run, tool, ...more) =>
      settings.tools.get(tool.name)?.asks === undefined ? runForMessage(run, ...more) : run(),
  });
}

/** A limit in messages or bytes asks for the oldest to be dropped, unless `summarise` says otherwise. */
function historyOf({ maxBytes, ...given }: Partial<HistorySettings> = {}): StepSettings['history'] {
  const summarise = maxBytes === undefined && given.maxMessages === undefined;
  const maxTokens = maxBytes === undefined ? DEFAULT_HISTORY_TOKENS : maxBytes / 4;
  return withDefaults({ maxTokens, maxMessages: MAX_WINDOW.messages, summarise }, given);
}

function check(options: ChatAgentOptions<string, unknown>): void {
  const owner = typeof options?.name === 'string' ? `agent ${quote(options.name)}` : 'defineChatAgent';
  checkSettings('INVALID_AGENT', owner, options, RULES, ['name']);
  checkSettings('INVALID_AGENT', `${owner}: budget`, options.budget ?? {}, BUDGET_RULES);
  checkSettings('INVALID_AGENT', `${owner}: history`, options.history ?? {}, HISTORY_RULES);
  checkSettings('INVALID_AGENT', `${owner}: concurrency`, options.concurrency ?? {}, CONCURRENCY_RULES);
  checkSettings('INVALID_AGENT', `${owner}: notices`, options.notices ?? {}, NOTICE_RULES);
  if (typeof options.quota === 'object') checkQuota(owner, options.quota);
  const stray = options.showTools?.find((shown) => !options.tools?.includes(shown));
  if (stray) {
    const problem = `\`showTools\` has ${quote(stray.tool.name)}, which is not among its \`tools\``;
    throw new CallboardError('INVALID_AGENT', `${owner}: ${problem}.`);
  }
  checkModelOrEngine(owner, options);
}

import type { AnyStateMachine } from 'xstate';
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
import { isActorTool } from './actor-tool.js';
import { type ChannelDescriptor, describeChannel } from './channels/descriptors.js';
import { type ConversationEvents, conversationEvents } from './conversation/events.js';
import type { HistorySettings } from './conversation/history.js';
import { MAX_HISTORY_BYTES } from './conversation/limits.js';
import { conversationMachine } from './conversation/machine.js';
import { stepTool } from './conversation/step.js';
import { aiEngine, MODEL_RULE, type ModelSource } from './engine/ai-engine.js';
import type { Engine } from './engine/engine.js';
import { type ExceptionOptions, exceptionHandling, FAILURE_MESSAGE } from './middleware/exception-handling.js';
import { type InjectionOptions, injectionCheck } from './middleware/injection-check.js';
import { type LoggingOptions, logging } from './middleware/logging.js';
import type { Middleware } from './middleware/middleware.js';
import type { Budget } from './spending.js';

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
  /** By default 100 messages and 64 KiB. */
  history?: Partial<HistorySettings>;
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
  engine: custom((value) => typeof (value as Engine)?.generate === 'function', 'an object with a `generate` method'),
  tools: TOOLS_RULE,
  middleware: arrayOf(rules.function, 'an array of functions'),
  exceptions: either(rules.object, exactly(false)),
  logging: either(rules.object, exactly(false)),
  injection: rules.object,
  budget: rules.object,
  history: rules.object,
  forgetAfterMs: either(integer(60_000), exactly(Infinity)),
  timeoutMs: integer(1, 3_600_000),
  channels: rules.array,
};

const BUDGET_RULES = { maxSteps: integer(1, 100), maxTokens: integer(1), maxOutputTokens: integer(1) };
const HISTORY_RULES = { maxMessages: integer(1), maxBytes: integer(1024, MAX_HISTORY_BYTES) };

const DEFAULT_BUDGET: Budget = { maxSteps: 10, maxTokens: 200_000, maxOutputTokens: 4096 };
const DEFAULT_FORGET_AFTER_MS = 30 * 24 * 3_600_000;
const DEFAULT_HISTORY: HistorySettings = { maxMessages: 100, maxBytes: 64 * 1024 };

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
  const machine = conversationMachine({
    agent: name,
    step: stepTool({ agent: name, instructions, engine, tools, middleware, budget, timeoutMs }),
    actorTools: tools.filter(isActorTool).map(({ tool }) => tool.name),
    history: withDefaults(DEFAULT_HISTORY, options.history),
    forgetAfterMs: options.forgetAfterMs ?? DEFAULT_FORGET_AFTER_MS,
    failureMessage: (exceptions || undefined)?.message ?? FAILURE_MESSAGE,
  });
  const channels = (options.channels ?? ['terminal', 'http']).map((channel) => describeChannel(channel, name));
  return defineAgent({ name, description, machine, events: conversationEvents, tools, channels, retainMs: 0 });
}

function check(options: ChatAgentOptions<string, unknown>): void {
  const owner = typeof options?.name === 'string' ? `agent ${quote(options.name)}` : 'defineChatAgent';
  checkSettings('INVALID_AGENT', owner, options, RULES, ['name']);
  checkSettings('INVALID_AGENT', `${owner}: budget`, options.budget ?? {}, BUDGET_RULES);
  checkSettings('INVALID_AGENT', `${owner}: history`, options.history ?? {}, HISTORY_RULES);
  if ((options.model === undefined) === (options.engine === undefined)) {
    throw new CallboardError('INVALID_AGENT', `${owner}: give either \`model\` or \`engine\`.`);
  }
}

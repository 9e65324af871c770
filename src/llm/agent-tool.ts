import { z } from 'zod';
import type { AskInput } from '../agent/ask.js';
import type { Agent } from '../agent/define-agent.js';
import { defineTool, type Tool } from '../agent/define-tool.js';
import { NAME_RULE } from '../agent/names.js';
import { quote } from '../base/errors.js';
import { checkSettings, either, integer, rules } from '../base/settings.js';
import { conversationKey } from './address.js';
import { messageText } from './conversation/events.js';
import { hasSecrets } from './conversation/secrets.js';

/** What {@link defineAgentTool} takes. */
export interface AgentToolOptions {
  name: string;
  /** Tells the model what the sub-agent is for. */
  description?: string;
  /** A chat agent of the same system, or its name. */
  agent: string | Pick<Agent, 'name' | 'tools'>;
  /**
   * Keeps the task out of audit records and approvals. By default it is, unless `agent` is an agent with no tool that has a
   * `secret`, since the task would hold what is passed to that.
   */
  secret?: boolean;
  /** Then the sub-agent is cancelled. By default seven days, since it may wait for approvals. */
  timeoutMs?: number;
}

const RULES = {
  name: NAME_RULE,
  description: rules.text,
  agent: either(NAME_RULE, rules.object),
  secret: rules.boolean,
  timeoutMs: integer(1),
};

const WEEK_MS = 7 * 24 * 3_600_000;

const input = z.object({
  task: messageText.min(1).describe('What to do, with all that must be known. The agent sees nothing else.'),
});

/**
 * A gated tool with which a chat agent's model gives a task to another chat agent. That works for the same caller, in a
 * conversation of its own, and its answer is the tool's result.
 *
 * @example
 * const billing = defineAgentTool({ name: 'ask.billing', description: 'Handles refunds.', agent: billingAgent });
 */
export function defineAgentTool(options: AgentToolOptions): Tool<{ task: string }, AskInput> {
  const owner = typeof options?.name === 'string' ? `tool ${quote(options.name)}` : 'defineAgentTool';
  checkSettings('INVALID_AGENT', owner, options, RULES, ['name', 'agent']);
  const { agent: given, timeoutMs = WEEK_MS, secret, ...described } = options;
  const agent = typeof given === 'string' ? given : given.name;
  const hidden =
    secret ??
    (typeof given === 'string' || given.tools.some(({ tool }) => tool.name !== `${agent}.model` && hasSecrets(tool)));
  // It only works out the ask. The conversation makes it, in the commit that takes this result.
  const tool = defineTool({
    ...described,
    input,
    secret: hidden ? ['task'] : [],
    idempotent: true,
    retries: 0,
    run({ task }, { agent: parent, caller, callId }): AskInput {
      const channel = `agent:${parent}`;
      const key = conversationKey({ channel, caller, conversation: callId });
      return {
        agent,
        key,
        event: { type: 'conversation.delegate', data: { id: 'task', text: task, channel } },
        timeoutMs,
      };
    },
  });
  return Object.assign(tool, { asks: agent, delegates: true });
}

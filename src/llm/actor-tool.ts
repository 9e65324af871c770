import type { input, output, ZodType } from 'zod';
import type { AskInput } from '../agent/ask.js';
import { defineTool, type Tool } from '../agent/define-tool.js';
import { checkKey } from '../agent/keys.js';
import { NAME_RULE } from '../agent/names.js';
import { quote } from '../base/errors.js';
import { checkSettings, integer, rules } from '../base/settings.js';
import { completeEvent } from '../event/complete.js';
import { validateEvent } from '../event/validate.js';

/** What {@link defineActorTool} takes. */
export interface ActorToolOptions<Schema extends ZodType> {
  name: string;
  description?: string;
  input: Schema;
  /** The agent to ask. It must answer with `reply`. */
  agent: string;
  /** Which actor, and with what event. It runs once the gate has let the call through. */
  ask(input: output<Schema>, conversation: { key: string }): Pick<AskInput, 'key' | 'event'>;
  /** How long to wait for the reply. By default 30 seconds. */
  timeoutMs?: number;
}

const RULES = {
  name: NAME_RULE,
  description: rules.text,
  input: rules.object,
  agent: NAME_RULE,
  ask: rules.function,
  timeoutMs: integer(1),
};

/**
 * A gated tool with which a model asks another actor, and so stays within that actor's rules. The event is delivered
 * exactly once, and the reply is the tool's result.
 *
 * @example
 * const status = defineActorTool({
 *   name: 'door.status',
 *   input: z.object({ door: z.string() }),
 *   agent: 'door',
 *   ask: ({ door }) => ({ key: door, event: { type: 'status.asked' } }),
 * });
 */
export function defineActorTool<Schema extends ZodType>(
  options: ActorToolOptions<Schema>,
): Tool<input<Schema>, AskInput> {
  const owner = typeof options?.name === 'string' ? `tool ${quote(options.name)}` : 'defineActorTool';
  checkSettings('INVALID_AGENT', owner, options, RULES, ['name', 'input', 'agent', 'ask']);
  const { agent, ask, timeoutMs, ...described } = options;
  // It only works out the ask. The conversation makes it, in the commit that takes this result.
  const tool = defineTool({
    ...described,
    idempotent: true,
    retries: 0,
    run(given, { key: conversation, callId }): AskInput {
      const { key, event } = ask(given, { key: conversation });
      // Here a fault is the call's. In the conversation's turn it would be a dead letter.
      checkKey(agent, key);
      validateEvent(completeEvent(event, { id: () => callId, source: '/' }));
      return { agent, key, event, timeoutMs };
    },
  });
  return Object.assign(tool, { asks: agent });
}

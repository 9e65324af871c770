import { CallboardError } from '../../base/errors.js';
import { isRecord } from '../../base/settings.js';

const TOOLS = 'Give the agent `tools` made by defineTool or connectMcp, whose calls pass the gate';
const INSTRUCTIONS = "Use the agent's `instructions`";
const HISTORY = 'The conversation supplies the messages. To change them, use `middleware`';
const STEP = 'To change a step, use `middleware`';

/** What the engine sets itself, or what would act around the gate. Each also stands for its `experimental_` form. */
const INSTEAD = new Map([
  ['tools', `${TOOLS}. A provider's own tools cannot`],
  ['toolCallers', TOOLS],
  ['sandbox', TOOLS],
  ['toolApproval', 'Let the policy answer `require_approval`'],
  ['activeTools', 'Filter `context.tools` in `middleware`'],
  ['toolChoice', 'To keep tools from the model, filter `context.tools` in `middleware`'],
  ['system', INSTRUCTIONS],
  ['instructions', INSTRUCTIONS],
  ['messages', HISTORY],
  ['prompt', HISTORY],
  ['steering', HISTORY],
  ['prepareStep', STEP],
  ['model', "Use aiEngine's `model`"],
  ['stopWhen', "Use the agent's `budget.maxSteps`"],
  ['maxOutputTokens', "Use the agent's `budget.maxOutputTokens`"],
  ['maxRetries', "Use aiEngine's `retries`"],
  ['abortSignal', "Cancel the message, or use the agent's `timeoutMs`"],
  ['output', 'A step that needs a typed result brings its own schema'],
  ['download', 'The engine downloads nothing. Give a file as bytes'],
]);

export function checkAiSettings(settings: Record<string, unknown>): void {
  const refuse = (name: string, instead: string): never => {
    throw new CallboardError('INVALID_AGENT', `aiEngine: \`settings.${name}\` cannot be used. ${instead}.`);
  };
  for (const [name, value] of Object.entries(settings)) {
    const instead = INSTEAD.get(name.replace(/^experimental_/, ''));
    if (instead !== undefined && value !== undefined) refuse(name, instead);
  }
  for (const [provider, options] of Object.entries(settings.providerOptions ?? {})) {
    if (isRecord(options) && options.mcpServers !== undefined) refuse(`providerOptions.${provider}.mcpServers`, TOOLS);
  }
}

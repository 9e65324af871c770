import { isAsk } from '../agent/ask.js';
import { chartOf } from '../agent/chart-of.js';
import { type ChatHooks, chatHooksOf } from '../agent/chat-hooks.js';
import type { Agent } from '../agent/define-agent.js';
import {
  type AnyTool,
  DEFAULT_TOOL_SETTINGS,
  isCallTool,
  isTool,
  type ToolDefinition,
  toolName,
} from '../agent/define-tool.js';
import { CallboardError, quote } from '../base/errors.js';
import { type Hosting, runLasting, runPromise } from '../statechart/hosted.js';
import type { OtherLogic } from '../statechart/logic.js';

/** Wraps one of XState's own logics (a promise, callback or observable) as a tool. The gate gives it `hosting`. */
function toolOf(name: string, logic: OtherLogic, throwsAsIs: boolean): ToolDefinition {
  const lasting = logic.kind === 'lasting';
  const run: ToolDefinition['run'] = (_input, context) =>
    (lasting ? runLasting : runPromise)(logic, (context as typeof context & { hosting: Hosting }).hosting);
  const unending = lasting && { lasting, concurrency: Infinity, validForMs: Infinity };
  return { ...DEFAULT_TOOL_SETTINGS, ...unending, name, description: undefined, input: undefined, throwsAsIs, run };
}

function checkAsked(agent: string, { tool, asks, delegates = false }: AnyTool, agents: readonly Agent[]): void {
  if (asks === undefined) return;
  const asked = agents.find(({ name }) => name === asks);
  const what = `agent "${agent}": the tool "${tool.name}" asks the agent ${quote(asks)}`;
  if (!asked) {
    const names = agents.map(({ name }) => name).join(', ');
    throw new CallboardError(
      'UNKNOWN_AGENT',
      `${what}, but the agents are ${names}. Correct the name, or add that agent.`,
    );
  }
  if (delegates === (chatHooksOf(asked) !== undefined)) return;
  const problem = delegates
    ? 'which is no chat agent. Use defineActorTool'
    : 'a chat agent, whose reply to an event is a receipt and not its answer. Use defineAgentTool';
  throw new CallboardError('INVALID_AGENT', `${what}, ${problem}.`);
}

/** The tools that each agent can call. Building it also refuses any machine that cannot be durable. */
export class Tools {
  /** By agent, the actions and delays that its machines name but do not implement. */
  readonly unimplemented = new Map<string, string[]>();
  readonly chatHooks = new Map<string, ChatHooks>();
  readonly #byName = new Map<string, ToolDefinition>();
  /** A logic that is only listed in `actors` is not `certain` to start. It can be called, but is not advertised. */
  readonly #byAgent = new Map<string, Map<string, { tool: ToolDefinition; certain: boolean }>>();
  readonly #enabledNames = new Map<string, readonly string[]>();
  readonly #disabled: ReadonlySet<string>;

  constructor(
    private readonly agents: readonly Agent[],
    disabled: readonly string[] = [],
  ) {
    for (const definition of agents) {
      const { name: agent, tools, plain } = definition;
      for (const tool of tools) checkAsked(agent, tool, agents);
      const hooks = chatHooksOf(definition);
      if (hooks) this.chatHooks.set(agent, hooks);
      const own = new Map<string, { tool: ToolDefinition; certain: boolean }>();
      this.#byAgent.set(agent, own);
      const { calls, unimplemented } = chartOf(definition);
      if (unimplemented.size > 0) this.unimplemented.set(agent, [...unimplemented]);
      const started = calls
        .filter(({ logic }) => !isAsk(logic.source) && !isCallTool(logic.source))
        .map(({ logic, certain }) => {
          const { source, name } = logic;
          return { tool: isTool(source) ? source.tool : toolOf(toolName(agent, name, source), logic, plain), certain };
        });
      for (const { tool, certain } of [...started, ...tools.map(({ tool }) => ({ tool, certain: true }))]) {
        if (certain || !own.has(tool.name)) own.set(tool.name, { tool, certain });
        if (!certain) continue;
        if ((this.#byName.get(tool.name) ?? tool) !== tool) {
          throw new CallboardError(
            'INVALID_AGENT',
            `two tools are named "${tool.name}", which a policy cannot tell apart. Rename one.`,
          );
        }
        this.#byName.set(tool.name, tool);
      }
    }
    this.#disabled = new Set(disabled);
    const unknown = disabled.find((name) => !this.#byName.has(name));
    if (unknown !== undefined) {
      throw new CallboardError(
        'INVALID_OPTION',
        `disabledTools names ${quote(unknown)}, but the tools are ${this.names.join(', ')}.`,
      );
    }
  }

  get names(): string[] {
    return [...this.#byName.keys()];
  }

  /** `undefined` if the agent has no such tool. A call `chosen` by name with `callTool` finds only advertised tools. */
  find(agent: string, name: string, chosen = false): ToolDefinition | undefined {
    const found = this.#byAgent.get(agent)?.get(name);
    return found && (!chosen || (found.certain && !found.tool.lasting)) ? found.tool : undefined;
  }

  isEnabled(tool: ToolDefinition): boolean {
    return tool.enabled && !this.#disabled.has(tool.name);
  }

  /** The list is shared, and so frozen. */
  enabledNames(agent: string): readonly string[] {
    let names = this.#enabledNames.get(agent);
    if (!names) {
      names = Object.freeze(this.enabledFor(agent).map(({ name }) => name));
      this.#enabledNames.set(agent, names);
    }
    return names;
  }

  isPlain(agent: string): boolean {
    return this.agents.some(({ name, plain }) => name === agent && plain);
  }

  enabledFor(agent: string): ToolDefinition[] {
    const own = [...(this.#byAgent.get(agent)?.values() ?? [])];
    return own.filter(({ tool, certain }) => certain && this.isEnabled(tool)).map(({ tool }) => tool);
  }
}

/** The tools that have run and that hold resources to release when the system stops. */
export class UsedTools {
  readonly #closers = new Set<() => unknown>();

  add({ close }: ToolDefinition): void {
    if (close) this.#closers.add(close);
  }

  /** Errors are ignored, so that one failing tool cannot keep the rest of the system open. */
  async close(): Promise<void> {
    const closers = [...this.#closers];
    this.#closers.clear();
    await Promise.allSettled(closers.map(async (close) => close()));
  }
}

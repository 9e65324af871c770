import type { OtherLogic } from '../statechart/logic.js';
import { type ChartOutline, outlineOf } from '../statechart/outline.js';
import { isAsk } from './ask.js';
import { chartOf } from './chart-of.js';
import type { Agent, ChannelManifest, PlainSubscription } from './define-agent.js';
import { isCallTool, type ToolDefinition, toolName } from './define-tool.js';
import { type JsonSchema, jsonSchemaOf } from './json-schema.js';
import type { TypedSubject } from './subject-types.js';

export interface ToolManifest {
  name: string;
  description?: string;
  input: JsonSchema;
  idempotent: boolean;
}

/** One agent in a {@link Manifest}. */
export interface AgentManifest {
  name: string;
  /** Its SPIFFE ID, as the policy sees it. */
  id: string;
  version: number;
  description?: string;
  subjects: string[];
  /** Those that carry plain messages, if any, each with the type of event that its messages become. */
  plainSubjects?: PlainSubscription[];
  /** Those that are only for some types, if any, each with its types. */
  typedSubjects?: TypedSubject[];
  /** Its events are `{ type, ...fields }`. */
  plain: boolean;
  /** The schema of the machine's input, if the agent has one. */
  input?: JsonSchema;
  /** How many turns each actor's history keeps, if the agent has one. */
  history?: number;
  /** The event types that may start an actor, if the agent lists them. */
  startOn?: string[];
  /** The schema of `data`, or of a plain event's fields, by event type. */
  events: Record<string, JsonSchema>;
  /** Those that are enabled, with those of its child machines. */
  tools: ToolManifest[];
  channels: ChannelManifest[];
  chart: ChartOutline;
  /** The charts of its child machines, by name. A child's child is `CHILD.SRC`. */
  children: Record<string, ChartOutline>;
}

/**
 * What a system's agents take and can do, as plain JSON.
 *
 * @example
 * const { agents } = await system.manifest();
 * console.log(agents.map(({ name, tools }) => [name, tools.length]));
 */
export interface Manifest {
  name: string;
  agents: AgentManifest[];
}

export interface ManifestSources {
  name: string;
  agents: readonly Agent[];
  tools: { enabledFor(agent: string): ToolDefinition[] };
  agentId(agent: string): string;
}

/** Depends on nothing but its argument. It is asynchronous only because zod is loaded when first needed. */
export async function buildManifest({ name, agents, tools, agentId }: ManifestSources): Promise<Manifest> {
  const describe = async (agent: Agent): Promise<AgentManifest> => ({
    name: agent.name,
    id: agentId(agent.name),
    version: agent.version,
    ...(agent.description && { description: agent.description }),
    subjects: [...agent.subscribe],
    ...(agent.plainSubjects.length > 0 && {
      plainSubjects: agent.plainSubjects.map(({ subject, type }) => ({ subject, type })),
    }),
    ...(agent.typedSubjects.length > 0 && { typedSubjects: structuredClone([...agent.typedSubjects]) }),
    plain: agent.plain,
    ...(agent.input && { input: await jsonSchemaOf(agent.input) }),
    ...(agent.history > 0 && { history: agent.history }),
    ...(agent.startOn && { startOn: [...agent.startOn] }),
    events: Object.fromEntries(
      await Promise.all(Object.entries(agent.events).map(async ([type, data]) => [type, await jsonSchemaOf(data)])),
    ),
    tools: await Promise.all(tools.enabledFor(agent.name).map(describeTool)),
    channels: [...agent.channels],
    ...chartsOf(agent),
  });
  return { name, agents: await Promise.all(agents.map(describe)) };
}

export function chartsOf(agent: Agent): Pick<AgentManifest, 'chart' | 'children'> {
  const { root, machines } = chartOf(agent);
  const nameCall = ({ name, source }: OtherLogic): string => {
    if (isAsk(source)) return 'ask';
    return isCallTool(source) ? 'callTool' : toolName(agent.name, name, source);
  };
  const children = machines.filter((machine) => machine !== root);
  return {
    chart: outlineOf(root, nameCall),
    children: Object.fromEntries(children.map((child) => [child.name, outlineOf(child, nameCall)])),
  };
}

async function describeTool({ name, description, input, idempotent }: ToolDefinition): Promise<ToolManifest> {
  return { name, ...(description && { description }), input: await jsonSchemaOf(input), idempotent };
}

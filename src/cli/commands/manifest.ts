import { agentsOf, importAgents, locateAgents } from '../../agent/load-agents.js';
import { type AgentManifest, buildManifest, type Manifest } from '../../agent/manifest.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import { checkSettings } from '../../base/settings.js';
import { toJson } from '../../event/to-json.js';
import { GATE_RULES } from '../../gate/open-gate.js';
import { Tools } from '../../gate/tools.js';
import { agentIdsIn } from '../../identity/spiffe-id.js';
import { fieldTable, shortened } from '../format.js';
import { EXIT, print, printJson, reserveStdout } from '../output.js';
import { closing, reachRunning, type Whereabouts } from '../reach.js';

interface ManifestOptions extends Whereabouts {
  name?: string;
  trustDomain?: string;
  json?: boolean;
}

export async function manifest(module: string | undefined, options: ManifestOptions): Promise<number> {
  const found = await (module === undefined
    ? closing(reachRunning(options, 'name an agents module'), (system) => system.manifest())
    : ofModule(module, options));
  if (options.json) printJson(found);
  else print(found.agents.flatMap((agent) => ['', ...describe(agent)]).slice(1));
  return EXIT.ok;
}

async function ofModule(module: string, { name = RUNTIME_TOKEN, trustDomain }: ManifestOptions): Promise<Manifest> {
  checkSettings('INVALID_OPTION', 'manifest', { trustDomain }, GATE_RULES);
  reserveStdout();
  const agents = agentsOf(await importAgents(locateAgents(module)));
  return buildManifest({ name, agents, tools: new Tools(agents), agentId: agentIdsIn(trustDomain) });
}

function withTypes(subject: string, { typedSubjects = [] }: AgentManifest): string {
  const types = typedSubjects.flatMap((list) => (list.subject === subject ? list.types : []));
  if (types.length === 0) return subject;
  return `${subject} (only ${types.every((type) => type === subject) ? 'that type' : types.join(', ')})`;
}

function describe(agent: AgentManifest): string[] {
  const { name, id, version, description, subjects, plain, input, startOn, events, tools, channels } = agent;
  const fields = {
    id: [id],
    subjects: subjects.map((subject) => withTypes(subject, agent)),
    plain: plain ? ['its events are { type, ...fields }'] : [],
    input: input ? [shortened(toJson(input))] : [],
    'starts on': startOn ?? [],
    events: Object.keys(events),
    tools: tools.map((tool) => `${tool.name}${tool.idempotent ? ' (idempotent)' : ''}`),
    channels: channels.map((channel) => channel.name),
  };
  return [`${name}, version ${version}${description ? `: ${description}` : ''}`, ...fieldTable(fields, '  ')];
}

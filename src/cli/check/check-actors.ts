import { RunningAgent } from '../../actor/running-agent.js';
import { upgrade } from '../../actor/upgrade.js';
import { readRecord, storedStatus } from '../../actor/view.js';
import type { Agent } from '../../agent/define-agent.js';
import { splitActorId } from '../../agent/keys.js';
import { messageOf } from '../../base/errors.js';
import { encodeValue } from '../../event/encode-value.js';
import { counted } from '../format.js';
import { checkMachines } from './check-machines.js';
import { checkTypes } from './check-types.js';

/** One thing that is true of some of an agent's actors. */
export interface Finding {
  agent: string;
  count: number;
  /** "412 door actors are in `waiting`, which no longer exists" */
  message: string;
  /** A few of their keys. */
  examples: string[];
}

export interface CheckReport {
  ok: boolean;
  /** The number of stored actors that have not finished. */
  actors: number;
  /** The number of those that have. They never run again, so any code will do. */
  finished: number;
  /** The agents whose machines cannot run at all. Their actors are not looked at. */
  refused: { agent: string; message: string }[];
  /** What lets a system start, and is probably not meant. */
  warnings: { agent: string; message: string }[];
  /** Actors that this code would park, or leave without an agent. */
  problems: Finding[];
  /** What will happen by itself, and loses nothing that `migrate` did not ask to. */
  changes: Finding[];
}

const MAX_EXAMPLES = 3;
/** For each agent. A `migrate` that names the actor in its error would otherwise make a finding for each. */
const MAX_FINDINGS = 50;

class Findings {
  readonly #byAgent = new Map<string, Map<string, { count: number; examples: string[] }>>();

  /** `verb` gives what stands between the actors and the text of a finding; `others` is the text for the surplus. */
  constructor(
    private readonly verb: (count: number) => string,
    private readonly others: string,
  ) {}

  add(agent: string, key: string, given: string): void {
    const groups = this.#byAgent.get(agent) ?? new Map();
    const text = groups.has(given) || groups.size < MAX_FINDINGS ? given : this.others;
    const group = groups.get(text) ?? { count: 0, examples: [] };
    if (++group.count <= MAX_EXAMPLES) group.examples.push(key);
    this.#byAgent.set(agent, groups.set(text, group));
  }

  list(): Finding[] {
    return [...this.#byAgent]
      .flatMap(([agent, groups]) =>
        Array.from(groups, ([text, { count, examples }]) => {
          const message = `${counted(count, `${agent} actor`)} ${this.verb(count)}${text}`;
          return { agent, count, message, examples: examples.sort() };
        }),
      )
      .sort((a, b) => b.count - a.count || (a.message < b.message ? -1 : 1));
  }
}

type ActorRecords = Iterable<[id: string, text: string]> | AsyncIterable<[id: string, text: string]>;

/** Tries the code on each stored actor, just as a shard does when it loads one, and keeps nothing of the result. */
export async function checkActors(agents: readonly Agent[], records: ActorRecords, time: number): Promise<CheckReport> {
  const running = new Map<string, RunningAgent | undefined>();
  const refused: CheckReport['refused'] = [];
  const warnings: CheckReport['warnings'] = [];
  for (const [index, agent] of agents.entries()) {
    const found = checkMachines(agent);
    const about = (message: string) => ({ agent: agent.name, message });
    refused.push(...found.refusals.map(about));
    warnings.push(...found.warnings.map(about));
    running.set(agent.name, undefined);
    try {
      if (found.refusals.length > 0) continue;
      const code = new RunningAgent(agent, index);
      running.set(agent.name, code);
      warnings.push(...checkTypes(agent, (type) => code.knows(type)).map(about));
    } catch (error) {
      refused.push(about(messageOf(error)));
    }
  }
  const problems = new Findings((count) => (count === 1 ? 'is ' : 'are '), 'unable to run for other reasons');
  const changes = new Findings(() => '', 'will change in other ways');
  const unreadable = new Findings((count) => (count === 1 ? 'has ' : 'have '), '');
  let [actors, finished] = [0, 0];
  for await (const [id, text] of records) {
    const { agent, key } = splitActorId(id);
    if (storedStatus(readRecord(key, text), undefined) === 'done') {
      finished++;
      if (!running.has(agent))
        unreadable.add(agent, key, 'finished, and `result` needs an agent that is no longer defined');
      continue;
    }
    actors++;
    if (!running.has(agent)) problems.add(agent, key, 'stored for an agent that is no longer defined');
    const code = running.get(agent);
    if (!code) continue;
    try {
      const upgraded = upgrade(code, key, text, time);
      // A shard saves a changed actor at once, and parks one that it cannot save.
      if (upgraded.changes) checkStorable(upgraded.context);
      for (const change of new Set(upgraded.changes)) changes.add(agent, key, change);
    } catch (error) {
      problems.add(agent, key, messageOf(error));
    }
  }
  const found = problems.list();
  warnings.push(...unreadable.list().map(({ agent, message }) => ({ agent, message })));
  const ok = refused.length + found.length === 0;
  return { ok, actors, finished, refused, warnings, problems: found, changes: changes.list() };
}

function checkStorable(context: unknown): void {
  try {
    encodeValue(context, 'context');
  } catch (error) {
    throw new Error(`given a context that cannot be saved: ${messageOf(error)}`);
  }
}

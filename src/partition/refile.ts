// New code may migrate or park stored actors, which stay as they are in the store until they are next used. So after a
// deploy the index is gone through, and each actor is filed as this code will find it. This also builds the index of a
// store that has none.

import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { type ActorIndex, bucketIn, type IndexMeta } from '../actor/actor-index.js';
import type { Actors } from '../actor/actors.js';
import { bucketOf } from '../actor/bucket.js';
import type { Environment } from '../actor/environment.js';
import type { RunningAgent } from '../actor/running-agent.js';
import { readRecord, storedStatus } from '../actor/view.js';
import { splitActorId } from '../agent/keys.js';
import { digestOf } from '../base/digest.js';
import type { Tables } from '../store/records.js';
import { fit } from './fit.js';
import { mailboxIn } from './stored-actors.js';

interface Partition {
  env: Environment;
  records: Tables;
  actors: Actors;
  index: ActorIndex;
}

const shapeOf = ({ key, type, invoke, states }: AnyStateNode): unknown[] => [
  key,
  type,
  invoke.map(({ id, src }) => [id, String(src)]),
  Object.values(states).map(shapeOf),
];

/** A digest of what decides whether, and into which state, an agent's stored actors are loaded. */
function codeOf(agent: RunningAgent | undefined): string {
  if (!agent) return '';
  const machines = agent.chart.machines.map(({ source }) => {
    const { root, config } = source as AnyStateMachine;
    return [shapeOf(root), String(config.context)];
  });
  return digestOf(JSON.stringify([agent.definition.version, String(agent.definition.migrate), machines]));
}

/** The index's meta record as this code finds it: without the agents whose code has changed. */
export function indexMetaFor({ agents }: Environment, stored: IndexMeta | undefined): IndexMeta {
  const { code = {}, refiled = 0, unmigrated } = stored ?? {};
  const same = Object.entries(code).filter(([name, digest]) => digest === codeOf(agents.get(name)));
  const known = new Set(same.map(([name]) => name));
  const isNew = [...agents.keys(), ...Object.keys(code)].some((name) => !known.has(name));
  return {
    code: Object.fromEntries(same),
    refiled,
    unmigrated,
    unfinished: !stored || stored.unfinished || isNew || undefined,
  };
}

/**
 * Yields after each actor. Returns whether searches had to wait for it.
 *
 * What migrates or parks an actor may also lie outside the digest, as in a function that `migrate` calls. So each opening
 * looks again at the actors that are not as their records tell.
 */
export function* refileActors(partition: Partition): Generator<void, boolean> {
  const { records, index, env } = partition;
  const { meta } = index;
  const actors = records.table('actors');
  const names = new Set(env.agents.keys());
  let [awaited, unmigrated] = [false, false];
  for (const [id, text] of meta.unfinished || meta.unmigrated ? actors.walk() : []) {
    const name = id.slice(0, id.indexOf('/'));
    const { version = 0, migrate } = env.agents.get(name)?.definition ?? {};
    const migrates = migrate !== undefined && Number.parseInt(text.slice(1, 18), 10) < version && !isDone(text);
    names.add(name);
    if (migrates || !Object.hasOwn(meta.code, name)) refile(partition, id, text);
    awaited ||= meta.unfinished === true;
    unmigrated ||= migrates;
    yield;
  }
  for (const name of names) if (!Object.hasOwn(meta.code, name)) meta.code[name] = codeOf(env.agents.get(name));
  Object.assign(meta, { unfinished: undefined, unmigrated: unmigrated || undefined });
  if (awaited) return true;
  for (const [id] of records.table('refiled').stepwise()) yield refile(partition, id, actors.get(id)!);
  return false;
}

const isDone = (text: string): boolean => text.includes('"doneAt":') && readRecord('', text)[3]?.doneAt !== undefined;

function refile(partition: Partition, id: string, text: string): void {
  const { records, index, actors } = partition;
  // An actor in memory was filed when it was loaded.
  if (actors.isLoaded(id)) return;
  const { agent, key } = splitActorId(id);
  const record = readRecord(key, text);
  const recorded = bucketIn(record);
  const { status = storedStatus(record, mailboxIn(records, id)), value = recorded.value } =
    fit(partition, id, text, record) ?? {};
  const bucket = status === recorded.status && value === recorded.value ? recorded : bucketOf(status, value);
  index.move(agent, id, index.find(id, recorded), bucket, recorded);
}

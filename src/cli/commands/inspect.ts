import type { ActorView } from '../../actor/view.js';
import { noActor } from '../../agent/keys.js';
import { quote } from '../../base/errors.js';
import type { NodeView } from '../../cluster/node-view.js';
import { toJson } from '../../event/to-json.js';
import { firstItems } from '../../system/operations/paging.js';
import { actorTable, counted, failureText, fieldTable, figure, framesOf, stateText } from '../format.js';
import { EXIT, print, printJson } from '../output.js';
import { closing, type ReadableSystem, reachToRead, type Whereabouts } from '../reach.js';

interface InspectOptions extends Whereabouts {
  limit: number;
  after?: string;
  stale?: boolean;
  json?: boolean;
}

export async function inspect(agent: string | undefined, key: string | undefined, options: InspectOptions) {
  await closing(reachToRead(options), (system) =>
    key === undefined ? listActors(system, agent, options) : showActor(system, agent!, key, options),
  );
  return EXIT.ok;
}

async function listActors(system: ReadableSystem, agent: string | undefined, options: InspectOptions) {
  const { limit, after, stale, json } = options;
  const { items: actors, more } = await firstItems((page) => system.actors({ ...page, stale }), {
    agent,
    limit,
    after,
  });
  const [stats, nodes, { total: deadLetters }] = await Promise.all([
    system.stats?.(),
    system.nodes?.(),
    system.deadLetters.count({ stale: true }),
  ]);
  if (json) return printJson({ running: stats !== undefined, stats, nodes, deadLetters, actors, more });
  const held = `The store holds ${counted(deadLetters, 'dead letter')}.`;
  print([
    ...(nodes
      ? [`Running${nodes.length > 1 ? ` on ${nodes.length} nodes` : ''}. ${held}`, ...nodes.map(statsLine)]
      : [`No system is running. This is what its store holds, with ${counted(deadLetters, 'dead letter')}.`]),
    '',
    ...(actors.length > 0 ? actorTable(actors) : [`There are no actors${agent ? ` of agent ${quote(agent)}` : ''}.`]),
    ...(more
      ? [
          '',
          `There are more than these ${figure(limit)}. Raise --limit, go on with --after, or give an agent and a key.`,
        ]
      : []),
  ]);
}

/** A node counts only its own work, and begins at 0 each time that it starts. */
function statsLine({ id, startedAt, stats }: NodeView): string {
  const { accepted, processed, duplicates, dropped, deadLettered, pending } = stats;
  const counts = Object.entries({ accepted, processed, duplicates, dropped, 'dead-lettered': deadLettered, pending });
  return `Node ${id}, since it started at ${startedAt}: ${counts.map(([name, count]) => `${figure(count)} ${name}`).join(', ')}.`;
}

async function showActor(system: ReadableSystem, agent: string, key: string, { stale, json }: InspectOptions) {
  const view = await system.inspect(agent, key, { details: true, stale });
  if (!view) throw noActor(agent, key, '`callboard inspect` lists the actors.');
  if (json) return printJson({ agent, key, ...view });
  const fields: Record<string, string[]> = {
    agent: [agent],
    key: [key],
    status: [view.status],
    state: [stateText(view.value)],
    tags: view.tags ?? [],
    failure: view.failure ? failureLines(view.failure) : [],
    parked: view.parked ? [view.parked] : [],
    stopped: view.stopped ? ['by its supervisor. `callboard resume` lets it go on.'] : [],
    children: childLines(view.children),
    timers: view.timers?.map(({ id, at }) => `${at}  ${id}`) ?? [],
    calls: view.calls?.map(({ id, src }) => `${src}  ${id}`) ?? [],
    mail: view.mail ? [`${figure(view.mail)} waiting`] : [],
    recent: view.recent?.map(({ type, source, id }) => `${type}  ${source}  ${id}`) ?? [],
    output: view.output === undefined ? [] : toJson(view.output, 2).split('\n'),
    context: toJson(view.context, 2).split('\n'),
  };
  print(fieldTable(fields));
}

const failureLines = (failure: NonNullable<ActorView['failure']>): string[] => [
  failureText(failure),
  ...framesOf(failure.stack),
  `since ${failure.since}, ${counted(failure.attempts, 'attempt')}. \`callboard resume\` tries again now.`,
];

/** Each child's own children are indented below it. */
function childLines(children: ActorView['children'] = {}): string[] {
  return Object.entries(children).flatMap(([id, { src, status, value, children: own }]) => [
    [id, ...(src === id ? [] : [`(${src})`]), status, ...(value === undefined ? [] : [stateText(value)])].join('  '),
    ...childLines(own).map((line) => `  ${line}`),
  ]);
}

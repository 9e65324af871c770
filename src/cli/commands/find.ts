import type { HistoryEntry, TurnView } from '../../actor/turn-view.js';
import { noActor } from '../../agent/keys.js';
import { toJson } from '../../event/to-json.js';
import type { ActorFilter } from '../../partition/find-actors.js';
import { firstItems } from '../../system/operations/paging.js';
import type { ActorCounts } from '../../system/operations/system.js';
import { actorName, actorTable, counted, figure, section, shortened, stateText, table } from '../format.js';
import { EXIT, outputClosed, print, printJson, warn } from '../output.js';
import { closing, reachRunning, reachToRead, type Whereabouts } from '../reach.js';

interface Options extends Whereabouts {
  limit: number;
  stale?: boolean;
  json?: boolean;
}

export async function actors(
  agent: string | undefined,
  options: Options & ActorFilter & { after?: string; count?: true },
) {
  const { state, tag, status, prefix, contains, limit, after, stale, json } = options;
  await closing(reachToRead(options), async (system) => {
    if (options.count) {
      const counts = await system.count({ agent, stale });
      if (counts.total === 0) await system.whyNone?.({ agent });
      return json ? printJson(counts) : print(countLines(counts));
    }
    const filter = { state, tag, status, prefix, contains, stale };
    const { items, more } = await firstItems((page) => system.actors({ ...page, ...filter }), { agent, limit, after });
    const doubt = items.length === 0 && (await system.whyNone?.({ agent, state }));
    if (doubt) warn(doubt);
    if (json) return printJson({ actors: items, more });
    print(items.length > 0 ? actorTable(items) : ['No actor matches.']);
    if (more) print(['', `There are more than these ${figure(limit)}. Raise --limit, or go on with --after.`]);
  });
  return EXIT.ok;
}

function countLines({ total, states, tags, statuses }: ActorCounts): string[] {
  const rows = (counts: Record<string, number>): string[] =>
    table(
      Object.entries(counts).flatMap(([name, count]) => (count > 0 ? [[name, figure(count)]] : [])),
      '  ',
    );
  return [
    counted(total, 'actor'),
    ...section('By state', rows(states)),
    ...section('By tag', rows(tags)),
    ...section('By status', rows(statuses)),
  ];
}

export async function history(agent: string, key: string, options: Options & { before?: number }): Promise<number> {
  const { limit, stale, json } = options;
  await closing(reachToRead(options), async (system) => {
    const turns: HistoryEntry[] = [];
    for (let { before } = options; turns.length < limit && before !== 1; before = turns.at(-1)!.number) {
      const page = await system.history(agent, key, { limit: Math.min(limit - turns.length, 1000), before, stale });
      if (page.length === 0) break;
      turns.push(...page);
    }
    if (turns.length === 0 && !(await system.inspect(agent, key, { stale }))) throw noActor(agent, key);
    if (json) return printJson({ turns });
    const rows = turns.map((turn) => [String(turn.number), ...cellsOf(turn)]);
    print(
      rows.length > 0
        ? table([['NUMBER', 'TIME', 'EVENT', 'OUTCOME', 'STATE', 'DETAILS'], ...rows])
        : ['No turns are kept.'],
    );
  });
  return EXIT.ok;
}

export async function watch(agent: string, key: string, options: Partial<Options>): Promise<number> {
  let { limit: left = Infinity } = options;
  await closing(reachRunning(options, 'read what is stored with `callboard history`'), async (system) => {
    const turns = system.turns(agent, key, { signal: outputClosed.signal });
    const view = await system.inspect(agent, key);
    warn(`Watching ${actorName(agent, key)}, which ${view ? `is in ${stateText(view.value)}` : 'has not started'}.`);
    for await (const turn of turns) {
      if (turn.afterGap) warn('Some turns may be missing here: they came too fast, or the actor was moved.');
      print([options.json ? toJson(turn) : cellsOf(turn).join('  ').trimEnd()]);
      if (--left <= 0) break;
    }
  });
  return EXIT.ok;
}

function cellsOf({ time, event, outcome, from, to, calls, reason }: TurnView): string[] {
  const [before, after] = [from, to].map((value) => (value === undefined ? '(not started)' : stateText(value)));
  const details = [
    ...(reason === undefined ? [] : [shortened(reason)]),
    ...calls.map(({ src, tool = src }) => `calls ${tool}`),
    ...(event.data === undefined ? [] : [shortened(toJson(event.data))]),
  ];
  return [time, shortened(event.type, 60), outcome, `${before} → ${after}`, details.join('; ')];
}

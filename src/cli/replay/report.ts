import { quote } from '../../base/errors.js';
import { toJson } from '../../event/to-json.js';
import { actorTable, counted, figure, section, shortened, table } from '../format.js';
import type { ReplayResult } from './replay-events.js';
import type { ReplayedCall } from './replay-gate.js';

const MAX_ACTORS_SHOWN = 30;
const MAX_TYPES_NAMED = 5;

export function reportOf(result: ReplayResult, elapsedMs: number): string[] {
  const { events, from, to, actors, processed, deadLettered, timersFired, failed } = result;

  const counts = (byName: [string, number][]) =>
    table(
      byName.map(([name, count]) => [name, figure(count)]),
      '  ',
    );
  const calls = Object.entries(result.calls).flatMap(([tool, effects]) =>
    Object.entries(effects).map(([effect, count]): [string, number] => [`${tool}: ${effect}`, count]),
  );
  const hidden = actors.length - MAX_ACTORS_SHOWN;
  return [
    `Replayed ${counted(events, 'event')}, from ${from} to ${to}, in ${(elapsedMs / 1000).toFixed(1)} s.`,
    `${figure(processed)} processed, ${figure(deadLettered)} dead-lettered, ${counted(timersFired, 'timer')} fired.`,
    ...(failed.length > 0 ? [`${counted(failed.length, 'actor')} failed.`] : []),
    ...section('Emitted', counts(Object.entries(result.emitted))),
    ...section(`Calls (the policy's time zone is ${result.timeZone})`, counts(calls)),
    ...section('Each call', callLines(result.callList ?? [])),
    ...(actors.length > 0 ? ['', ...actorTable(actors.slice(0, MAX_ACTORS_SHOWN))] : []),
    ...(hidden > 0 ? [`and ${counted(hidden, 'more actor')}; --json has them all.`] : []),
    ...(result.differences ? ['', ...comparison(result.differences)] : []),
  ];
}

function callLines(calls: readonly ReplayedCall[]): string[] {
  const verdict = ({ effect, approver, reason }: NonNullable<ReplayedCall['compared']>) =>
    `${effect}${approver ? ' by its caller' : ''}${reason ? `: ${reason}` : ''}`;
  return calls.flatMap(({ time, agent, key, tool, input, compared, ...decided }) => [
    `  ${time}  ${agent} ${quote(key)}  ${tool} ${shortened(toJson(input))}`,
    ...(compared
      ? [`    --policy   ${verdict(decided)}`, `    --compare  ${verdict(compared)}`]
      : [`    ${verdict(decided)}`]),
  ]);
}

function comparison(differences: readonly ReplayedCall[]): string[] {
  if (differences.length === 0) return ['The two policies agree on every call.'];
  return [`The two policies differ on ${counted(differences.length, 'call')}`, ...callLines(differences)];
}

/** What is no failure, but may be why a result is not the expected one. */
export function remarksOn({ unrouted, late, duplicates, dropped, pending }: ReplayResult, subject?: string): string[] {
  const types = Object.keys(unrouted);
  const named = types.slice(0, MAX_TYPES_NAMED).map(quote).join(', ') + (types.length > MAX_TYPES_NAMED ? ', …' : '');
  const why = subject === undefined ? `no machine knows ${named}` : `none subscribes to ${quote(subject)}`;
  const remarks: [number, string][] = [
    [Object.values(unrouted).reduce((sum, count) => sum + count, 0), `went to no agent: ${why}`],
    [late, 'came after one with a later time, and ran at that time: the clock never runs backwards'],
    [duplicates, 'repeated the source and id of an earlier one, and had no effect'],
    [dropped, 'had to make room in a full mailbox'],
    [pending, 'still waited in mailboxes at the end'],
  ];
  return remarks.filter(([count]) => count > 0).map(([count, text]) => `${counted(count, 'event')} ${text}.`);
}

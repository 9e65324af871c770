import type { CallStep, Move } from '../actor/call-record.js';

// Steps cross to their shard as one text, which costs a third of what JSON does. A step is a line of fields. Ids and
// `encodeValue` text have no control characters, and what is seldom there is JSON.
const NEXT_FIELD = '\t';
export const NEXT_STEP = '\n';

export function encodeStep(partition: number, step: CallStep): string {
  const { id, version, at, move, entries, shownAs = '-', checked, trace, unrun } = step;
  const short = shortForm(move);
  const rare = short === undefined || checked || trace || unrun;
  const rest = rare ? JSON.stringify({ checked, trace, unrun, move: short === undefined ? move : undefined }) : '';
  return [partition, id, version, at, shownAs, rest, move.to, short, ...entries].join(NEXT_FIELD);
}

/** The one value of a usual move. */
function shortForm(move: Move): string | number | undefined {
  if (move.to === 'started' && move.whole === undefined) return move.seen;
  return move.to === 'done' && move.trace === undefined ? move.output : undefined;
}

export function decodeStep(line: string): CallStep {
  const fields = line.split(NEXT_FIELD);
  const [, id, version, at, shownAs, rest, to, value] = fields;
  const step: CallStep = {
    id: id!,
    version: Number(version),
    at: Number(at),
    shownAs: shownAs === '-' ? undefined : shownAs,
    move: to === 'started' ? { to, seen: Number(value) } : { to: 'done', output: value! },
    entries: fields.slice(8),
  };
  return rest ? Object.assign(step, JSON.parse(rest)) : step;
}

/** The partition of a line, or `NaN` for an empty one, which stands for a step that was given up. */
export const partitionOfStep = (line: string): number => Number.parseInt(line, 10);

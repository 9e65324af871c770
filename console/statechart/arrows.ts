import type { ChartOutline, StateOutline, TransitionOutline } from '../../dist/statechart/outline.js';
import { span } from '../format.js';

export type { ChartOutline, StateOutline };

/** Between two children of one state. With no `from` it leaves whichever child is active. */
export interface Arrow {
  from: StateOutline | undefined;
  to: StateOutline;
  lines: string[];
}

/** What is drawn inside a state: arrows between its children, and as text what leads nowhere else. */
export interface Inside {
  arrows: Arrow[];
  notes: string[];
}

const durationOf = (ms: number): string => (ms < 1000 ? `${ms} ms` : span(ms).replace(/ 0 \w+$/, ''));

/** Event types are long and begin alike, so each is cut to the fewest last parts, at least two, that tell it apart. */
function shortener(transitions: TransitionOutline[]): (type: string) => string {
  const types = [...new Set(transitions.flatMap(({ event }) => event ?? []))];
  return (type) => {
    const parts = type.split('.');
    const endings = parts.map((_, at) => parts.slice(-at - 2).join('.'));
    return endings.find((end) => !types.some((other) => other !== type && `.${other}`.endsWith(`.${end}`))) ?? type;
  };
}

/**
 * The layout library cannot end an arrow at a state that holds others. So each level is laid out by itself, and a
 * transition is drawn at the level where its two ends part, with the deeper ends named in its label.
 */
export function insidesOf({ root, transitions }: ChartOutline): Map<StateOutline, Inside> {
  const insides = new Map<StateOutline, Inside>();
  const paths = new Map<string, StateOutline[]>();
  (function visit(state: StateOutline, above: StateOutline[]): void {
    const { invokes, children = [] } = state;
    const notes = [...invokes.map((name) => `invoke ${name}`), ...children.map((name) => `child ${name}`)];
    insides.set(state, { arrows: [], notes });
    paths.set(state.id, [...above, state]);
    for (const child of state.states) visit(child, [...above, state]);
  })(root, []);

  const shorten = shortener(transitions);
  const named = (states: StateOutline[]): string => states.map(({ key }) => key).join('.');
  const add = (lines: string[], line: string) => lines.includes(line) || lines.push(line);
  for (const { source, targets, event, delay, guard } of transitions) {
    const timed = `after ${typeof delay === 'number' ? durationOf(delay) : delay}`;
    const trigger = event === undefined ? (delay === undefined ? 'always' : timed) : shorten(event);
    const text = guard === undefined ? trigger : `${trigger} [${guard === 'inline' ? '…' : guard}]`;
    const from = paths.get(source)!;
    const { notes } = insides.get(from.at(-1)!)!;
    const on = event === undefined ? '' : 'on ';
    if (targets.length === 0) add(notes, on + trigger);
    for (const to of targets.map((id) => paths.get(id)!)) {
      const parting = to.findIndex((state, depth) => state !== from[depth]);
      if (parting < 0 || to[parting - 1]!.type === 'parallel') {
        add(notes, to === from ? `${on}${trigger} ↻` : `${on}${text} → ${to.at(-1)!.key}`);
        continue;
      }
      const { arrows } = insides.get(to[parting - 1]!)!;
      const ends = { from: from[parting], to: to[parting]! };
      const arrow = arrows.find((other) => other.from === ends.from && other.to === ends.to) ?? { ...ends, lines: [] };
      if (!arrows.includes(arrow)) arrows.push(arrow);
      const [deepFrom, deepTo] = [named(from.slice(parting + 1)), named(to.slice(parting + 1))];
      add(arrow.lines, `${deepFrom && `${deepFrom}: `}${text}${deepTo && ` → ${deepTo}`}`);
    }
  }
  return insides;
}

import { useEffect, useMemo, useRef } from 'preact/hooks';
import type { StateValue } from 'xstate';
import { compact, counted, stateNames } from '../format.js';
import type { ChartOutline } from './arrows.js';
import { type Box, COUNT_WIDTH, type Edge, LINE_HEIGHT, layOut, PAD, type Point, TITLE_HEIGHT } from './layout.js';

/** Smaller than this the words cannot be read, so the chart scrolls. */
const LEAST_SCALE = 0.72;
const NAME_ROOM = 120;

/** How many actors are in each state. A state is named by its dotted path. */
export interface Census {
  /** `undefined` until they are known. */
  counts: Record<string, number> | undefined;
  linkOf(path: string): string;
  chosen: string | undefined;
}

interface StatechartProps {
  chart: ChartOutline;
  /** The states that it names are lit. */
  value?: StateValue | undefined;
  /** Where a step began. The states that were left are outlined. */
  from?: StateValue | undefined;
  census?: Census;
}

export function Statechart({ chart, value, from, census }: StatechartProps) {
  const outline = useMemo(() => JSON.stringify(chart), [chart]);
  const root = useMemo(() => layOut(chart, Math.min(innerWidth, 900), census !== undefined), [outline]);
  const [width, height] = [root.width + 4, root.height + 4];
  const label = value === undefined ? 'Statechart' : `Statechart, in ${stateNames(value).join(' and ')}`;

  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const view = frame.current!;
    const lit = view.querySelector('.leaf.active, .chosen')?.getBoundingClientRect();
    const seen = view.getBoundingClientRect();
    if (!lit) return;
    // Its name is at its top left, and a large state may never fit.
    if (lit.left < seen.left || Math.min(lit.right, lit.left + NAME_ROOM) > seen.right)
      view.scrollLeft += lit.left - seen.left - (seen.width - NAME_ROOM) / 2;
    if (lit.top < seen.top || lit.top + TITLE_HEIGHT > seen.bottom)
      view.scrollTop += lit.top - seen.top - seen.height / 3;
  }, [label, outline, census?.counts && census.chosen]);

  return (
    <div class="statechart" ref={frame}>
      <svg
        viewBox={`-2 -2 ${width} ${height}`}
        style={{ minWidth: `${width * LEAST_SCALE}px`, maxWidth: `${width * 1.1}px` }}
        role={census ? 'group' : 'img'}
        aria-label={label}
      >
        <marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0 0L8 4L0 8z" />
        </marker>
        <State box={root} path={[]} value={value} from={from} census={census} />
      </svg>
    </div>
  );
}

/** The part of a state's value that is its child's, or `undefined` if the child is not active. */
function within(value: StateValue | undefined, key: string): StateValue | undefined {
  if (typeof value === 'string') return value === key ? {} : undefined;
  return value && Object.hasOwn(value, key) ? value[key] : undefined;
}

interface StateProps extends Pick<StatechartProps, 'value' | 'from'> {
  box: Box;
  path: string[];
  census: Census | undefined;
  region?: boolean;
}

function State({ box, path, value, from, census, region = false }: StateProps) {
  const { state, x, y, width, height, notes, children, edges, marks } = box;
  const lit = value !== undefined ? ' active' : from !== undefined ? ' left' : '';
  const kind = path.length === 0 ? 'root' : children.length > 0 || region ? 'parent' : 'leaf';
  return (
    <g class={`state ${kind} ${state.type}${lit}`} transform={`translate(${x} ${y})`} data-state={state.key}>
      {state.description && <title>{state.description}</title>}
      <rect width={width} height={height} rx="8" />
      <text class="name" x={PAD} y="20">
        {state.key === '(machine)' ? '' : state.key}
      </text>
      {notes.map((note, line) => (
        <text key={note} class="note" x={PAD} y={TITLE_HEIGHT + 7 + line * LINE_HEIGHT}>
          {note}
        </text>
      ))}
      {census?.counts && kind !== 'root' && state.type !== 'history' && (
        <Count box={box} path={path.join('.')} census={census} />
      )}
      {edges.map((edge, index) => (
        <path key={index} class="edge" d={curveThrough(edge.points)} marker-end="url(#head)" />
      ))}
      {edges.map((edge, index) => (
        <Label key={index} edge={edge} open={edge.from !== undefined && within(value, edge.from.key) !== undefined} />
      ))}
      {marks.map((mark) =>
        mark.kind === 'initial' ? (
          <circle key={mark.kind} cx={mark.x} cy={mark.y} r="5" />
        ) : (
          <text key={mark.kind} class="any" x={mark.x} y={mark.y + 4}>
            any state
          </text>
        ),
      )}
      {children.map((child) => (
        <State
          key={child.state.id}
          box={child}
          path={[...path, child.state.key]}
          value={within(value, child.state.key)}
          from={within(from, child.state.key)}
          census={census}
          region={state.type === 'parallel'}
        />
      ))}
    </g>
  );
}

/** The whole state is the link, but for the states inside it, which are drawn over it. */
function Count({ box: { width, height }, path, census }: { box: Box; path: string; census: Census }) {
  const count = Object.hasOwn(census.counts!, path) ? census.counts![path]! : 0;
  const chosen = census.chosen === path;
  return (
    <a
      class={`tally${count > 0 ? ' some' : ''}${chosen ? ' chosen' : ''}`}
      href={census.linkOf(path)}
      aria-label={`${path}: ${counted(count, 'actor')}`}
      aria-current={chosen}
    >
      <title>{counted(count, 'actor')}</title>
      <rect class="target" width={width} height={height} rx="8" />
      <rect class="pill" x={width - COUNT_WIDTH - 4} y="6" width={COUNT_WIDTH - 2} height="18" rx="9" />
      <text x={width - COUNT_WIDTH / 2 - 5} y="19">
        {compact(count)}
      </text>
    </a>
  );
}

function Label({ edge: { lines, label }, open }: { edge: Edge; open: boolean }) {
  const top = label.y - label.height / 2;
  return (
    <g class={open ? 'label open' : 'label'}>
      <rect x={label.x - label.width / 2} y={top} width={label.width} height={label.height} rx="4" />
      {lines.map((line, index) => (
        <text key={line} x={label.x} y={top + 12 + index * LINE_HEIGHT}>
          {line}
        </text>
      ))}
    </g>
  );
}

/** From the first point to the last, with the corners between rounded. */
function curveThrough(points: Point[]): string {
  const halfway = (a: Point, b: Point): string => `${(a.x + b.x) / 2} ${(a.y + b.y) / 2}`;
  const bends = points.slice(1, -1).map((point, index) => {
    return `L${halfway(points[index]!, point)}Q${point.x} ${point.y} ${halfway(point, points[index + 2]!)}`;
  });
  return `M${points[0]!.x} ${points[0]!.y}${bends.join('')}L${points.at(-1)!.x} ${points.at(-1)!.y}`;
}

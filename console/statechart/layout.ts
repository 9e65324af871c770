import { Graph, layout } from '@dagrejs/dagre';
import { type ChartOutline, type Inside, insidesOf, type StateOutline } from './arrows.js';

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface Edge {
  points: Point[];
  lines: string[];
  /** Its centre. */
  label: Point & Size;
  from: StateOutline | undefined;
}

/** A state, placed by its top left corner within its parent. What it holds is placed within it. */
export interface Box extends Point, Size {
  state: StateOutline;
  notes: string[];
  children: Box[];
  edges: Edge[];
  /** The centres of the dot that marks the initial state, and of the one that stands for any state. */
  marks: (Point & { kind: 'initial' | 'any' })[];
}

export const PAD = 12;
export const TITLE_HEIGHT = 30;
export const LINE_HEIGHT = 14;
export const COUNT_WIDTH = 46;

const ruler = document.createElement('canvas').getContext('2d')!;

function widthOf(lines: string[], font = '11px'): number {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(Math.max(0, ...lines.map((line) => ruler.measureText(line).width)));
}

type Content = Size & Pick<Box, 'children' | 'edges' | 'marks'>;

/** Regions that run side by side, in rows. */
function regions(children: Box[], maxWidth: number): Content {
  const all = { width: 0, height: 0 };
  const next = { x: 0, y: 0 };
  for (const child of children) {
    if (next.x > 0 && next.x + child.width > maxWidth) Object.assign(next, { x: 0, y: all.height + PAD });
    Object.assign(child, next);
    next.x += child.width + PAD;
    all.width = Math.max(all.width, child.x + child.width);
    all.height = Math.max(all.height, child.y + child.height);
  }
  for (const child of children) {
    child.height = Math.max(...children.filter(({ y }) => y === child.y).map(({ height }) => height));
  }
  return { ...all, children, edges: [], marks: [] };
}

function graphOf(state: StateOutline, children: Box[], { arrows }: Inside): Content {
  const graph = new Graph().setGraph({ rankdir: 'TB', nodesep: 22, edgesep: 12, ranksep: 30 });
  const nameOf = (child: StateOutline | undefined): string => (child ? `state ${state.states.indexOf(child)}` : 'any');
  const kinds = arrows.some(({ from }) => !from) ? (['initial', 'any'] as const) : (['initial'] as const);
  // The first node is where the library begins to break cycles, which puts the initial state on top.
  for (const kind of kinds) graph.setNode(kind, kind === 'any' ? { width: 36, height: 20 } : { width: 10, height: 10 });
  for (const { state: child, width, height } of children) graph.setNode(nameOf(child), { width, height });
  const initial = state.states.find(({ key }) => key === state.initial) ?? state.states[0];
  const links = [
    { tail: 'initial', head: nameOf(initial), lines: [], from: undefined },
    ...arrows.map(({ from, to, lines }) => ({ tail: nameOf(from), head: nameOf(to), lines, from })),
  ];
  for (const { tail, head, lines } of links) {
    const size = lines.length > 0 && { width: widthOf(lines) + 8, height: lines.length * LINE_HEIGHT + 2 };
    graph.setEdge(tail, head, { ...size, labelpos: 'c' });
  }
  layout(graph);

  for (const child of children) {
    const { x, y } = graph.node(nameOf(child.state));
    Object.assign(child, { x: x - child.width / 2, y: y - child.height / 2 });
  }
  const edges = links.map(({ tail, head, lines, from }): Edge => {
    const { points, x = 0, y = 0, width = 0, height = 0 } = graph.edge(tail, head);
    return { points, lines, from, label: { x, y, width, height } };
  });
  const marks = kinds.map((kind) => ({ kind, x: graph.node(kind).x, y: graph.node(kind).y }));
  const { width, height } = graph.graph() as Size;
  return { width, height, children, edges, marks };
}

/** `counted` leaves room for a figure beside each state's name. */
export function layOut(chart: ChartOutline, maxWidth: number, counted: boolean): Box {
  const insides = insidesOf(chart);
  function boxOf(state: StateOutline): Box {
    const inside = insides.get(state)!;
    const { notes } = inside;
    const boxes = state.states.map(boxOf);
    const content =
      state.type === 'parallel' || boxes.length === 0 ? regions(boxes, maxWidth) : graphOf(state, boxes, inside);
    const title = widthOf([state.key], '600 13px') + (counted ? COUNT_WIDTH : 0);
    const width = Math.max(title, widthOf(notes), content.width, 40) + 2 * PAD;
    const top = TITLE_HEIGHT + notes.length * LINE_HEIGHT + (notes.length > 0 ? 6 : 0);
    const points = content.edges.flatMap((edge) => [...edge.points, edge.label]);
    for (const point of [...boxes, ...content.marks, ...points]) {
      Object.assign(point, { x: point.x + (width - content.width) / 2, y: point.y + top });
    }
    const height = top + (boxes.length > 0 ? content.height + PAD : 0);
    return { ...content, state, notes, x: 0, y: 0, width, height };
  }
  return boxOf(chart.root);
}

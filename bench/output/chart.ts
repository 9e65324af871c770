import { spreadIn } from '../flood.js';
import type { Report } from '../report.js';
import { whole } from './section.js';

const GROUPS: Record<string, Record<string, string>> = {
  'Not durable': {
    partitioned: 'callboard, partition in subject',
    'body-key': 'callboard, key in body',
    baseline: 'nats.js and XState, by hand',
    moleculer: 'Moleculer and XState',
    langgraph: 'LangGraph.js',
  },
  'Durable, on JetStream': {
    jetstream: 'callboard, filled stream',
    'jetstream-live': 'callboard, live producer',
    'baseline-durable': 'KV put and ack, by hand',
  },
};

const WIDTH = 640;
const MARGIN = 16;
const BARS_AT = 224;
const LONGEST_BAR = 330;
const ROW = 24;
// The chart brings its own background: a page's theme need not be the one that the browser reports to an image.
const STYLE = `text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.group { font-weight: 600 } .note { font-size: 11px; fill: #59636e }
.card { fill: #fff; stroke: #d1d9e0 } .ours { fill: #0969da } .other { fill: #818b98 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .note { fill: #9198a1 } .card { fill: #0d1117; stroke: #3d444d } .ours { fill: #4493f8 }
}`;

const text = (x: number, y: number, content: string, kind = 'label') =>
  `<text class="${kind}" x="${x}" y="${y}">${content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;

/** The headline rows as bars on one linear scale. */
export function drawChart({ contest, hardware }: Report): string {
  const rates = new Map(contest?.contenders.map(({ name, rounds }) => [name, spreadIn(rounds, 'eventsPerSecond')]));
  const rateOf = (name: string) => rates.get(name)?.median;
  const ran = Object.values(GROUPS)
    .flatMap(Object.keys)
    .flatMap((name) => rateOf(name) ?? []);
  if (ran.length === 0) throw new Error('There is nothing to chart. Run the throughput suite, with the baseline.');

  const parts: string[] = [];
  let y = 4;
  for (const [title, labels] of Object.entries(GROUPS)) {
    const rows = Object.entries(labels).filter(([name]) => rateOf(name) !== undefined);
    if (rows.length === 0) continue;
    y += ROW;
    parts.push(text(MARGIN, y, `${title}: events/s`, 'group'));
    for (const [name, label] of rows) {
      y += ROW;
      const width = Math.max(1, Math.round((LONGEST_BAR * rateOf(name)!) / Math.max(...ran)));
      const kind = label.startsWith('callboard') ? 'ours' : 'other';
      const bar = `<rect class="${kind}" x="${BARS_AT}" y="${y - 13}" width="${width}" height="16"/>`;
      parts.push(text(MARGIN, y, label), bar, text(BARS_AT + width + 6, y, whole(rateOf(name)!)));
    }
    y += 8;
  }
  const ceiling = rateOf('ceiling');
  const about = `${hardware.cpu}, ${hardware.cores} cores, Node ${hardware.node}.`;
  parts.push(text(MARGIN, y + 18, ceiling ? `${about} nats.js only counting: ${whole(ceiling)}.` : about, 'note'));
  const height = y + 32;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    '<title>Events per second: callboard beside other ways to run the same state machine</title>',
    `<style>${STYLE}</style>`,
    `<rect class="card" x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="6"/>`,
    ...parts,
    '</svg>\n',
  ].join('\n');
}

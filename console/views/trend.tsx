import type { Sample } from '../api.js';
import { clock, compact, counted } from '../format.js';
import type { Tone } from '../parts.js';

interface TrendProps {
  title: string;
  /** The large figure, and what it counts. */
  value: string;
  unit: string;
  samples: Sample[];
  /** The present. */
  end: number;
  read(sample: Sample): number;
  tone: Tone;
  bars?: boolean;
}

const [WIDTH, HEIGHT] = [600, 100];
const LEAST_SPAN_MS = 60_000;

/** Samples come every two seconds. Of a longer time with none, nothing is known. */
export const GAP_MS = 7000;

/** The next of 1, 2, 5, 10, ... */
function roundUp(value: number): number {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * ([1, 2, 5, 10].find((step) => step * magnitude >= value) ?? 10);
}

/** The stretches between the gaps. */
function runsOf(samples: Sample[]): Sample[][] {
  const runs: Sample[][] = [];
  for (const [at, sample] of samples.entries()) {
    if (at === 0 || sample.time - samples[at - 1]!.time > GAP_MS) runs.push([]);
    runs.at(-1)!.push(sample);
  }
  return runs;
}

export function Trend({ title, value, unit, samples, end, read, tone, bars = false }: TrendProps) {
  const start = Math.min(samples[0]?.time ?? end, end - LEAST_SPAN_MS);
  const peak = Math.max(0, ...samples.map(read));
  const top = roundUp(Math.max(peak, 2));
  const xOf = ({ time }: Sample): string => (Math.min((time - start) / (end - start), 1) * WIDTH).toFixed(1);
  const yOf = (sample: Sample): string => (HEIGHT - (read(sample) / top) * HEIGHT).toFixed(1);
  const runs = runsOf(samples);
  const lineOf = (run: Sample[]): string => `M${run.map((sample) => `${xOf(sample)} ${yOf(sample)}`).join('L')}h0`;
  const areaOf = (run: Sample[]): string => `${lineOf(run)}V${HEIGHT}H${xOf(run[0]!)}Z`;
  const gaps = runs.flatMap((run, at) => {
    const [last, next] = [run.at(-1)!, runs[at + 1]?.[0] ?? { ...run[0]!, time: end }];
    return next.time - last.time > GAP_MS ? `M${xOf(last)} 0H${xOf(next)}V${HEIGHT}H${xOf(last)}Z` : [];
  });
  return (
    <section class={`card trend ${tone}`} aria-label={title}>
      <h2>{title}</h2>
      <p class="headline">
        <strong>{value}</strong> {unit}
      </p>
      <span class="axis">{compact(top)}</span>
      <svg
        viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${title} since ${clock(start)}, at most ${compact(peak)}${gaps.length > 0 ? `, with ${counted(gaps.length, 'gap')}` : ''}`}
      >
        <path class="grid" d={[0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`).join('')} />
        <path class="gaps" d={gaps.join('')} />
        {bars && <path class="bars" d={samples.map((sample) => `M${xOf(sample)} ${HEIGHT}V${yOf(sample)}`).join('')} />}
        {!bars && <path class="area" d={runs.map(areaOf).join('')} />}
        {!bars && <path class="line" d={runs.map(lineOf).join('')} />}
      </svg>
      <p class="axis ends">
        <span>{clock(start)}</span>
        <span>{clock(end)}</span>
      </p>
    </section>
  );
}

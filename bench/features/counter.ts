// What the features suite's actors do with an event. The agents, the peers and the checks all take it from here.
import type { Model } from '../calls/numbered-events.js';
import { type OrderLine, orderLines } from '../order-lines.js';
import { ACTOR_COUNT, foldChecksum } from '../workload.js';

/** Each is the name of an agent. */
export type Feature = 'plain' | 'ask' | 'emit' | 'tell' | 'timer' | 'context';

export const TICKED = 'counter.ticked';
export const EMITTED = 'counter.changed';
/** No run lasts until it fires. */
export const TIMER_MS = 24 * 3_600_000;

const LINES = 100;

/** Not the teller's own key, which would put both actors in one partition. */
export const toldKey = (key: string): string => `told-by-${key}`;

export interface Counter {
  checksum: number;
}

export const counter: Model<Counter> = {
  actors: ACTOR_COUNT,
  initial: { checksum: 1 },
  step: ({ checksum }, seq) => ({ checksum: foldChecksum(checksum, seq) }),
  answer: ({ checksum }) => checksum,
};

export interface CounterWithLines extends Counter {
  lines: OrderLine[];
}

export const counterWithLines: Model<CounterWithLines> = {
  ...counter,
  initial: { ...counter.initial, lines: orderLines(LINES) },
  step(state, seq) {
    const at = (seq + Math.floor(seq / ACTOR_COUNT)) % LINES;
    const line = state.lines[at]!;
    const { checksum } = counter.step(state, seq);
    return { checksum, lines: state.lines.with(at, { ...line, quantity: line.quantity + 1 }) };
  },
};

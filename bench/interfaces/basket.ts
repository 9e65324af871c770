// The events of the interfaces suite, and what an actor does with one. The agent and the checks both take it from here.
import type { Model } from '../calls/numbered-events.js';
import { type OrderLine, orderLines } from '../order-lines.js';

export const AGENT = 'basket';
export const SUBJECT = 'baskets.events';
export const ADDED = 'basket.added';
/** As `ADDED`, and the actor replies. */
export const PRICED = 'basket.priced';

/** The data of a small event is 200 bytes as JSON, and that of a large one 100 KB. */
const LINES = { small: orderLines(4), large: orderLines(2000) };

export type Size = keyof typeof LINES;

export interface Basket {
  events: number;
  cents: number;
}

interface Data {
  seq: number;
  lines: OrderLine[];
}

export const EMPTY: Basket = { events: 0, cents: 0 };

/** `seq` is part of it, so that no two events have the same. */
export const priceOf = ({ seq, lines }: Data): number =>
  lines.reduce((sum, { quantity, cents }) => sum + quantity * cents, seq);

/** The order of events makes no difference, since requests on several connections have none. */
export const withAdded = ({ events, cents }: Basket, data: Data): Basket => ({
  events: events + 1,
  cents: cents + priceOf(data),
});

const dataAt = (seq: number, size: Size): Data => ({ seq, lines: LINES[size] });

export const eventOf = (type: string, seq: number, size: Size) => ({ type, data: dataAt(seq, size) });

export type BasketEvent = ReturnType<typeof eventOf>;

/** The event as NATS and a file carry it. */
export const cloudEventJson = (key: string, event: BasketEvent): string =>
  JSON.stringify({ specversion: '1.0', id: `e${event.data.seq}`, source: '/shop', subject: key, ...event });

export const basketModel = (size: Size): Model<Basket> => ({
  // Few enough that a warm-up with large events starts most of them.
  actors: 1000,
  initial: EMPTY,
  step: (basket, seq) => withAdded(basket, dataAt(seq, size)),
  answer: (_basket, seq) => priceOf(dataAt(seq, size)),
});

export const ORDER_AGENT = 'order';
export const ORDER_PLACED = 'order.placed';

/** The names of the tools, and of the peers' steps, in the order in which they run. */
export const STEPS = ['stock.reserve', 'card.charge', 'parcel.ship'] as const;

export type Step = (typeof STEPS)[number];
export type Order = ReturnType<typeof orderAt>;

export function orderAt(number: number) {
  return { number, sku: `sku-${number % 500}`, quantity: 1 + (number % 5), cents: 500 + (number % 9000) };
}

export const orderKey = (number: number): string => `order-${number}`;

export interface OrderLine {
  sku: string;
  quantity: number;
  cents: number;
}

/** Each is 50 bytes as JSON, with its comma. */
export function orderLines(count: number): OrderLine[] {
  return Array.from({ length: count }, (_, at) => ({
    sku: `item-${String(at).padStart(8, '0')}`,
    quantity: 1 + (at % 5),
    cents: 100 + (at % 900),
  }));
}

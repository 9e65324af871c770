import { expect, onTestFinished } from 'vitest';

/**
 * For a test with a pinned seed, whose data change with its generators. The test fails unless it has called the result
 * with each of these names, so it cannot pass for want of the cases that it is about.
 */
export function mustReach<const Name extends string>(...names: Name[]): (name: Name) => void {
  const missing = new Set(names);
  onTestFinished(() => expect([...missing], 'the seed no longer leads to these cases').toEqual([]));
  return (name) => void missing.delete(name);
}

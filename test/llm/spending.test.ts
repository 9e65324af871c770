import { expect, it } from 'vitest';
import { addUsage, estimateTokens, NO_USAGE, Spending } from '../../src/llm/spending.js';

it('adds cached and reasoning tokens, and leaves them out when there are none', () => {
  const usage = { inputTokens: 10, outputTokens: 4, cachedInputTokens: 6, reasoningTokens: 0 };
  expect(addUsage(usage, usage)).toStrictEqual({ inputTokens: 20, outputTokens: 8, cachedInputTokens: 12 });
  expect(addUsage(NO_USAGE, NO_USAGE)).toStrictEqual({ inputTokens: 0, outputTokens: 0 });
});

it('estimates four Latin characters to a token, and one Chinese', () => {
  expect(estimateTokens('a'.repeat(3998))).toBe(1000);
  expect(estimateTokens('门'.repeat(999))).toBe(1000);
  expect(estimateTokens(undefined)).toBe(0);
});

it('estimates an image the same whatever its bytes, and a text file by its size', () => {
  const image = { id: 'f', mediaType: 'image/png', size: 1_000_000 };
  const tokens = estimateTokens([{ files: [{ ...image, data: Buffer.alloc(image.size) }] }]);
  expect(tokens).toBe(estimateTokens([{ files: [image] }]));
  expect(tokens).toBeCloseTo(1500, -2);
  expect(estimateTokens({ ...image, mediaType: 'text/csv' })).toBeCloseTo(250_000, -2);
});

it('estimates what a server reports as zero or nonsense', () => {
  const spending = new Spending({ maxSteps: 1, maxTokens: 100, maxOutputTokens: 100 }, 1, NO_USAGE);
  const usage = { inputTokens: 0, outputTokens: Number.NaN, cachedInputTokens: -1, reasoningTokens: 2 };
  const spent = spending.add({ instructions: 'x'.repeat(80), messages: [], tools: [] }, { text: 'Hello', usage });
  expect(spent).toStrictEqual({ inputTokens: 24, outputTokens: 4, reasoningTokens: 2 });
  expect(spending.outputAllowance()).toBe(72);
});

import { expect, it } from 'vitest';
import { agentOf, start } from './support.js';

it('gives the whole size of a sent event that is too large', { tags: 'slow' }, async () => {
  const { system, send } = await start(agentOf({}));
  await send('big', 'x'.repeat(2 ** 21));
  const [letter] = await system.deadLetters.list();
  const bytes = Number(/the event is (\d+) bytes/.exec(letter!.reason)![1]);
  expect(bytes).toBeGreaterThan(2 ** 21);
  expect(bytes).toBeLessThan(2 ** 21 + 256);
});

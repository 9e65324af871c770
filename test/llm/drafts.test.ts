// @module-tag slow
import { expect, it } from 'vitest';
import { chatSystem, eventually, hangs, scripted } from './support.js';

it('gives each of many streams its first piece at once, and the rest in turn', async () => {
  const engine = scripted((request) => {
    request.onDelta({ type: 'text', text: 'one' });
    return hangs(request);
  });
  const { system, chat } = await chatSystem({ engine }, { toolWaitMs: 1 });
  const texts = Array(120).fill('');
  for (const at of texts.keys()) {
    const chunks = await chat.stream({ conversation: `${at}`, text: 'Count' });
    void (async () => {
      for await (const { delta = '' } of chunks) texts[at] += delta;
    })().catch(() => {});
  }
  const having = (text) => texts.filter((each) => each === text).length;
  await eventually(() => expect(having('one')).toBe(120));
  for (const { onDelta } of engine.requests) onDelta({ type: 'text', text: ' two' });
  await system.advance(25);
  await eventually(() => expect(having('one two')).toBeGreaterThan(0));
  expect(having('one')).toBeGreaterThan(0);
  await system.advance(100);
  await eventually(() => expect(having('one two')).toBe(120));
});

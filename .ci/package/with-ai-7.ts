import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { install, ROOT, run, scratch, write } from '../consumer.js';

const PROGRAM = `
import { createServer } from 'node:http';
import { once } from 'node:events';
import { createOpenAI } from '@ai-sdk/openai';
import { createOrchestrator, defineChatAgent } from 'callboard/llm';
import { createTestSystem } from 'callboard/testing';

const choices = [{ index: 0, message: { role: 'assistant', content: 'Hello.' }, finish_reason: 'stop' }];
const server = createServer((_, response) => {
  response.writeHead(200, { 'content-type': 'application/json', connection: 'close' }).end(JSON.stringify({ choices }));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const openai = createOpenAI({ baseURL: 'http://127.0.0.1:' + server.address().port, apiKey: 'unused' });
const agent = defineChatAgent({ name: 'assistant', instructions: 'Be brief.', model: openai.chat('local'), logging: false });
const system = await createTestSystem({ agents: [agent], policy: () => ({ effect: 'allow' }) });
console.log((await createOrchestrator(system, 'assistant').handle({ text: 'Hi' })).text);
await system.stop();
server.close();
`;

/** Adds the package to a project that already has version 7 of `ai`, which wants Node 22, and has it answer a message. */
export async function answerWithAi7(tarball: string, node: string): Promise<void> {
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'test/llm/ai-7/package.json'), 'utf8'));
  const project = join(scratch, 'with-ai-7');
  const own = ['ai', '@ai-sdk/openai'].map((name) => `${name}@${dependencies[name]}`);
  await install(project, own, node);
  await run(project, ['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', tarball], { node });
  assert.match(JSON.parse(readFileSync(join(project, 'node_modules/ai/package.json'), 'utf8')).version, /^7\./);
  write(join(project, 'main.js'), PROGRAM);
  const printed = await run(project, [node, 'main.js'], { node, timeoutMs: 120_000 });
  assert.deepEqual(printed, { stdout: 'Hello.\n', stderr: '' });
}

// What a stream costs through the default engine, through `streamText`, and from the provider's package alone.
// Usage: npm run build && npx tsx test/llm/providers/measure.ts
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { hold, startOpenAiServer, streams } from '../openai-server.js';
import { loadProject } from './sdks.js';

const STREAMS = 1000;
const PIECES = 50;
const START_EVERY_MS = 5;

async function serve() {
  const server = await startOpenAiServer();
  // Every stream waits after its first piece, so that all are open at once.
  let pause;
  process.on('message', (count) => {
    pause?.release();
    pause = hold();
    server.play(...Array(count).fill(streams('word', pause.wait, ...Array(PIECES - 1).fill(' word'))));
    process.send(server.url);
  });
  process.on('disconnect', () => server.close());
  process.send(server.url);
}

function waysToStream({ ai, llm }, model) {
  const engine = llm.aiEngine({ model });
  const messages = [{ role: 'user', content: [{ type: 'text', text: 'Go.' }] }];
  const request = { instructions: '', messages: [{ role: 'user', text: 'Go.' }], tools: [], maxOutputTokens: 4096 };
  async function read(stream, onText) {
    for await (const part of stream) if (part.type === 'text-delta' && (part.delta ?? part.text)) onText();
  }
  return {
    doStream: async (onText) => read((await model.doStream({ prompt: messages })).stream, onText),
    aiEngine: (onDelta) => engine.generate({ ...request, signal: new AbortController().signal, onDelta }),
    streamText: (onText) => read(ai.streamText({ model, messages }).fullStream, onText),
  };
}

async function measure(stream, count, play) {
  await play(count);
  const before = process.cpuUsage();
  const firstMs = [];
  const running = [];
  for (let index = 0; index < count; index++) {
    const startedAt = performance.now();
    running.push(stream(() => (firstMs[index] ??= performance.now() - startedAt)));
    await sleep(START_EVERY_MS);
  }
  while (Object.keys(firstMs).length < count) await sleep(START_EVERY_MS);
  await play(0);
  await Promise.all(running);
  const { user, system } = process.cpuUsage(before);
  firstMs.sort((a, b) => a - b);
  const at = (share) => firstMs[Math.floor(count * share)].toFixed(1);
  return `${((user + system) / 1000 / count).toFixed(1)} ms of CPU, first piece p50 ${at(0.5)} ms, p99 ${at(0.99)} ms`;
}

if (process.send) await serve();
else {
  const scratch = mkdtempSync(join(tmpdir(), 'measure-'));
  const server = fork(fileURLToPath(import.meta.url));
  const [baseURL] = await once(server, 'message');
  const play = (count) => server.send(count) && once(server, 'message');
  process.env.TMPDIR = scratch;
  try {
    for (const major of [6, 7]) {
      const project = await loadProject(major, { ai: 'ai', openai: '@ai-sdk/openai' });
      const model = project.openai.createOpenAI({ baseURL, apiKey: 'unused' }).chat('gpt-4o');
      for (const [name, stream] of Object.entries(waysToStream(project, model))) {
        await measure(stream, 100, play);
        console.log(`ai ${major}, ${name}: ${await measure(stream, STREAMS, play)}`);
      }
    }
  } finally {
    server.disconnect();
    rmSync(scratch, { recursive: true, force: true });
  }
}

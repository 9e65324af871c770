// @module-tag slow
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { fromRoot, scratchFolder, startCli } from '../cli/child.js';
import { launchChromium } from '../support/chromium.js';
import { startNatsServer } from '../support/nats-server.js';
import { calls, chunksOf, hold, sendEvents, startOpenAiServer, streams } from './openai-server.js';
import { startProxy } from './page/proxy.js';
import { eventually } from './support.js';

const TOKEN = 'the-token-of-ana-0123';
const VIEW_TOKEN = 'the-token-of-the-test';
const PARTITIONS = 4;
const QUESTION = 'Open door 7';
const FIRST_STEP = 'I will open it.';
const LOST_STEP = 'The lock has';
const LAST_STEP = 'Door 7 is open now.';

const scratch = scratchFolder();
let browser: Browser;
const scripts: Record<number, string> = {};

async function bundle(version: number): Promise<void> {
  const { outputFiles } = await build({
    entryPoints: [fromRoot('test/llm/page/chat.jsx')],
    ...{ bundle: true, write: false, minify: true, format: 'esm', jsx: 'automatic' },
    define: { AI_VERSION: `${version}` },
    // An alias is looked for from the working folder, so one that changes no name picks that folder's package.
    absWorkingDir: fromRoot(version === 7 ? 'test/llm/ai-7' : '.'),
    alias: { ai: 'ai', '@ai-sdk/react': '@ai-sdk/react', react: fromRoot('node_modules/react') },
  });
  scripts[version] = outputFiles[0].text;
}

beforeAll(async () => {
  [browser] = await Promise.all([launchChromium(), bundle(6), bundle(7)]);
  expect([6, 7].map((version) => scripts[version].includes('reset-step'))).toEqual([false, true]);
}, 400_000);
afterAll(() => browser?.close());

/** A provider, and a way to start nodes that ask it. */
async function startSite() {
  const folder = mkdtempSync(join(scratch, 'site-'));
  const [tokens, unlocked] = ['tokens.json', 'unlocked'].map((name) => join(folder, name));
  writeFileSync(
    tokens,
    JSON.stringify([
      { name: 'ana', rights: ['chat'], token: TOKEN },
      { name: 'test', rights: ['view'], token: VIEW_TOKEN },
    ]),
  );
  writeFileSync(unlocked, '');
  const provider = await startOpenAiServer();
  onTestFinished(() => provider.close());
  async function startNode(label: string, ...flags: string[]) {
    const http = ['--port', '0', '--tokens', tokens];
    const { child, ended, until } = startCli(
      [
        'run',
        fromRoot('test/llm/page/agents.js'),
        '--workers',
        '1',
        '--partitions',
        `${PARTITIONS}`,
        ...http,
        ...flags,
      ],
      { cwd: folder, env: { PROVIDER_URL: provider.url, NODE_LABEL: label, UNLOCKED_FILE: unlocked } },
    );
    const [, url] = await until(/^(?=.*ready).*(http:\/\/127\.0\.0\.1:\d+)/m);
    return { label, url, kill: () => child.kill('SIGKILL') && ended };
  }
  return { provider, startNode, unlocked: () => readFileSync(unlocked, 'utf8') };
}

async function startCluster() {
  const site = await startSite();
  const server = await startNatsServer({ jetstream: true });
  onTestFinished(() => server.stop());
  const nodes = await Promise.all(['a', 'b'].map((label) => site.startNode(label, '--nats', server.url)));
  // Until then the conversation could move, and its step be asked again, with no node killed.
  await eventually(async () => {
    const response = await fetch(`${nodes[0].url}/api/nodes`, { headers: { authorization: `Bearer ${VIEW_TOKEN}` } });
    const shares = (await response.json()).map(({ shards }) => shards.flatMap(({ partitions }) => partitions).length);
    expect(shares).toEqual([PARTITIONS / 2, PARTITIONS / 2]);
  });
  return { ...site, nodes };
}

/** Opens the page. `seen` has the paragraphs of each message after every change to the document, across reloads. */
async function openPage(url: string) {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  const page = await context.newPage();
  const seen: string[][][] = [];
  const errors: Error[] = [];
  page.on('pageerror', (error) => errors.push(error));
  await page.exposeFunction('saw', (messages) => seen.push(messages));
  await page.addInitScript(`
    sessionStorage.setItem('token', '${TOKEN}');
    const textsOf = (message) => Array.from(message.querySelectorAll('p'), (each) => each.textContent);
    new MutationObserver(() => saw(Array.from(document.querySelectorAll('article'), textsOf)))
      .observe(document, { subtree: true, childList: true, characterData: true });
  `);
  await page.goto(url);
  async function shows(status: string, ...reply: string[]) {
    await eventually(async () => {
      expect(await page.locator('article p').allTextContents()).toEqual([QUESTION, ...reply]);
      expect(await page.locator('output').textContent()).toBe(status);
    });
  }
  return { page, seen, errors, shows };
}

function isPartOfTheConversation([question = [QUESTION], reply = [], ...others]: string[][]): boolean {
  const [first = '', second = '', ...more] = reply;
  return (
    question.join() === QUESTION &&
    others.length + more.length === 0 &&
    (reply.length > 1 ? first === FIRST_STEP : FIRST_STEP.startsWith(first)) &&
    [LOST_STEP, LAST_STEP].some((step) => step.startsWith(second))
  );
}

/** Asks, reloads in the first step, and confirms its call. `crash` comes in the second, which is then written anew. */
async function converse({ provider, unlocked }, proxy, { beforeConfirming = () => {}, crash }) {
  const [early, late, lost, last] = [hold(), hold(), hold(), hold()];
  const firstStep = chunksOf(calls(['unlock', { door: '7' }]), ['I will', early.wait, ' open', late.wait, ' it.']);
  provider.play(
    (response) => sendEvents(response, firstStep),
    streams('The lock', ' has', lost.wait, ' turned.'),
    streams('Door 7', last.wait, ' is open now.'),
  );
  const { page, seen, errors, shows } = await openPage(proxy.url);

  await page.getByLabel('Message').fill(QUESTION);
  await page.keyboard.press('Enter');
  await shows('streaming', 'I will');
  await page.reload();
  await shows('streaming', 'I will');
  early.release();
  await shows('streaming', 'I will open');
  late.release();
  await shows('ready', FIRST_STEP);
  expect(await page.locator('code').allTextContents()).toEqual(['unlock {"door":"7"}']);
  expect(unlocked()).toBe('');

  beforeConfirming();
  await page.getByRole('button', { name: 'Allow' }).click();
  await shows('streaming', FIRST_STEP, LOST_STEP);
  await crash();
  await eventually(() => expect(seen.at(-1)[1]?.at(-1)).toBe('Door 7'));
  last.release();
  await eventually(() => expect(seen.at(-1)[1]?.at(-1)).toBe(LAST_STEP));
  expect(seen.filter((messages) => !isPartOfTheConversation(messages))).toEqual([]);
  await shows('ready', FIRST_STEP, LAST_STEP);
  expect(await page.locator('code').allTextContents()).toEqual(['unlock: output-available']);

  await page.reload();
  await shows('ready', FIRST_STEP, LAST_STEP);
  expect(seen.filter((messages) => !isPartOfTheConversation(messages))).toEqual([]);
  expect(errors).toEqual([]);
  expect(unlocked()).toBe('7\n');
  expect(provider.requests).toHaveLength(3);
}

describe.each([6, 7])(
  'a page on useChat of ai %i streams, is reloaded, confirms a call, and finishes',
  { timeout: 180_000 },
  (version) => {
    it.each([
      ['the node that serves it and owns the conversation', true],
      ['the owner of the conversation, while another node serves it', false],
    ])('through a kill -9 of %s', async (_, ownerServes) => {
      const site = await startCluster();
      const proxy = await startProxy(scripts[version], site.nodes);
      const askers = () => site.provider.requests.map(({ model }) => model);
      let owner: (typeof site.nodes)[number];
      let other: typeof owner;
      await converse(site, proxy, {
        beforeConfirming() {
          [owner, other] = askers()[0] === 'a' ? site.nodes : site.nodes.toReversed();
          proxy.nodes = ownerServes ? [owner, other] : [other, owner];
        },
        async crash() {
          expect(proxy.streams.at(-1)).toBe((ownerServes ? owner : other).label);
          await owner.kill();
        },
      });
      expect(askers()).toEqual([owner.label, owner.label, other.label]);
    });

    it('though it sends its message, and its confirmation, while the node is down', async () => {
      const site = await startSite();
      let node = await site.startNode('first');
      const proxy = await startProxy(scripts[version], [node]);
      site.provider.play(calls(['unlock', { door: '7' }]), streams(LAST_STEP));
      const { page, shows } = await openPage(proxy.url);
      await page.getByLabel('Message').fill(QUESTION);
      const allow = page.getByRole('button', { name: 'Allow' });
      for (const act of [() => page.keyboard.press('Enter'), () => allow.click()]) {
        await eventually(async () => expect(await page.locator('output').textContent()).toBe('ready'));
        await node.kill();
        await act();
        await shows('error');
        node = await site.startNode('next');
        proxy.nodes = [node];
      }
      await shows('ready', LAST_STEP);
      expect([site.unlocked(), site.provider.requests.length]).toEqual(['7\n', 2]);
    });

    it('through a kill -9 and a restart of a node with an embedded store', async () => {
      const site = await startSite();
      const node = await site.startNode('before');
      const proxy = await startProxy(scripts[version], [node]);
      await converse(site, proxy, {
        async crash() {
          await node.kill();
          proxy.nodes = [await site.startNode('after')];
        },
      });
    });
  },
);

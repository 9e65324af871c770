import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';

const ROOT = fileURLToPath(new URL('../../../', import.meta.url));
const AI_7 = join(ROOT, 'test/llm/ai-7');

/** Installs version 7 from its lockfile if need be. npm writes that marker last. */
export async function installAi7() {
  if (existsSync(join(AI_7, 'node_modules/.package-lock.json'))) return;
  const args = ['ci', '--no-audit', '--no-fund', '--ignore-scripts', '--prefix', '.'];
  await promisify(execFile)('npm', args, { cwd: AI_7, shell: process.platform === 'win32' });
}

/**
 * Loads a copy of the built package, and the packages named, in a project that has this major version of `ai`, or none.
 * The copy is needed because Node looks for `ai` beside the real path of the file that imports it.
 */
export async function loadProject(major, packages = {}) {
  if (major === 7) await installAi7();
  const folder = mkdtempSync(join(tmpdir(), 'project-'));
  mkdirSync(join(folder, 'node_modules'));
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  for (const name of readdirSync(join(ROOT, 'node_modules'))) {
    const from = ['ai', '@ai-sdk'].includes(name) ? { 6: ROOT, 7: AI_7 }[major] : ROOT;
    if (from) symlinkSync(join(from, 'node_modules', name), join(folder, 'node_modules', name), 'junction');
  }
  const all = { core: 'callboard', llm: 'callboard/llm', testing: 'callboard/testing', ...packages };
  const entry = join(folder, 'dist/everything.js');
  const lines = Object.entries(all).map(([name, from]) => `export * as ${name} from '${from}';\n`);
  writeFileSync(entry, lines.join(''));
  return import(pathToFileURL(entry).href);
}

/** Each provider's real package, under both versions of `ai`, aimed at this address. */
export async function loadProviders(baseURL) {
  const options = { baseURL, apiKey: 'unused' };
  const packages = { ai: 'ai', openai: '@ai-sdk/openai', anthropic: '@ai-sdk/anthropic', google: '@ai-sdk/google' };
  const providers = [];
  for (const major of [6, 7]) {
    const project = await loadProject(major, {
      ...packages,
      ...(major === 6 && { local: '@ai-sdk/openai-compatible' }),
    });
    const add = (api, model, settings = {}) => providers.push({ major, api, model, settings, ...project });
    const openai = project.openai.createOpenAI(options);
    add('responses', openai.responses('gpt-5'));
    add('responses, unstored', openai.responses('gpt-5'), { providerOptions: { openai: { store: false } } });
    add('chat', openai.chat('gpt-4o'));
    add('anthropic', project.anthropic.createAnthropic(options)('claude-sonnet-4-5'));
    add('google', project.google.createGoogleGenerativeAI(options)('gemini-3-pro-preview'));
    if (project.local) add('compatible', project.local.createOpenAICompatible({ name: 'local', ...options })('local'));
  }
  return providers.map((provider) => [`${provider.api} on ai ${provider.major}`, provider]);
}

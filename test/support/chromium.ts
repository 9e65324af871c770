import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { Browser } from 'playwright-core';
import { findProgram, foldersOf, type ProgramPlaces, TOOLS_DIR } from './debian.js';
import { unpackBrowser } from './debian-browser.js';

const NAMES = ['chromium', 'google-chrome', 'chromium-browser', 'microsoft-edge'];
const USUAL_PATHS = [
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
  'C:\\Program Files\\Google\\Chrome\\Application\\chrome.exe',
  'C:\\Program Files (x86)\\Microsoft\\Edge\\Application\\msedge.exe',
];

/** The browser that is installed, else Debian's, unpacked into `.tools/`, else the one that Playwright downloads. */
export async function chromiumPath({ path, toolsDir = TOOLS_DIR }: ProgramPlaces = {}): Promise<string> {
  const launcher = join(toolsDir, 'chromium/launch');
  const onPath = NAMES.map((name) => findProgram(name, foldersOf(path)));
  const candidates = [process.env.CHROMIUM, ...onPath, ...USUAL_PATHS, launcher];
  const present = candidates.find((candidate) => candidate && existsSync(candidate));
  if (present) return present;

  const { chromium } = await import('playwright-core');
  if (existsSync(chromium.executablePath())) return chromium.executablePath();

  const failures: unknown[] = [];
  try {
    return await unpackBrowser(launcher, ['chromium', 'chromium-common'], 'usr/lib/chromium/chromium');
  } catch (error) {
    failures.push(error);
  }
  try {
    const installer = join(dirname(createRequire(import.meta.url).resolve('playwright-core/package.json')), 'cli.js');
    await promisify(execFile)(process.execPath, [installer, 'install', '--no-shell', 'chromium'], { timeout: 300_000 });
    return chromium.executablePath();
  } catch (error) {
    const advice = 'Install Chromium or Chrome, or set CHROMIUM to its path.';
    throw new AggregateError([...failures, error], `No browser was found, and none could be fetched. ${advice}`);
  }
}

export async function launchChromium(places?: ProgramPlaces): Promise<Browser> {
  const { chromium } = await import('playwright-core');
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
  return chromium.launch({ executablePath: await chromiumPath(places), args });
}

import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installAi7 } from '../llm/providers/sdks.js';
import { chromiumPath } from './chromium.js';
import { nginxPath, promtoolPath } from './debian.js';
import { firefoxPath } from './firefox.js';
import { natsServerPath } from './nats-binary.js';

/** Fetches the programs once, so that test files neither race for them nor spend their time limit on them. */
export default async function setup(): Promise<() => void> {
  const browser = process.env.CONSOLE_BROWSER === 'firefox' ? firefoxPath : chromiumPath;
  // Only a few tests need these, and they fail with the reason.
  const others = Promise.allSettled([browser(), promtoolPath(), nginxPath(), installAi7()]);
  await natsServerPath().finally(() => others);
  // A node that is given no folder leaves its cache here.
  const temporary = mkdtempSync(join(tmpdir(), 'cb-'));
  chmodSync(temporary, 0o1777);
  process.env.TMPDIR = temporary;
  return () => rmSync(temporary, { recursive: true, force: true, maxRetries: 5 });
}

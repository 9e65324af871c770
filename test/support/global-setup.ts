import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromiumPath } from './chromium.js';
import { promtoolPath } from './debian.js';
import { natsServerPath } from './nats-binary.js';

/** Fetches the programs once, so that test files neither race for them nor spend their time limit on them. */
export default async function setup(): Promise<() => void> {
  // Only a few tests need these two, and they fail with the reason.
  const others = Promise.allSettled([chromiumPath(), promtoolPath()]);
  await natsServerPath().finally(() => others);
  // A node that is given no folder leaves its cache here.
  const temporary = mkdtempSync(join(tmpdir(), 'cb-'));
  chmodSync(temporary, 0o1777);
  process.env.TMPDIR = temporary;
  return () => rmSync(temporary, { recursive: true, force: true, maxRetries: 5 });
}

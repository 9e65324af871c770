// @module-tag slow
import { watch } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'nats';
import { expect, it, onTestFinished } from 'vitest';
import { startProgram } from '../support/programs.js';
import { expectLiftResumed, promises } from './promises.js';
import { type Copy, copyEmbedded, copyJetStream, open, pathOf } from './stores.js';

/** Calls back at each write to the store, until the test ends. */
async function watchWrites({ options }: Copy, onWrite: () => void): Promise<void> {
  if (options.nats) {
    const client = await connect({ servers: options.nats as string });
    onTestFinished(() => client.close());
    for (const subject of ['callboard.sys.*.meta', 'callboard.sys.*.log.*'])
      client.subscribe(subject, { callback: onWrite });
    await client.flush();
  } else {
    const watcher = watch(join(options.dataDir!, 'store.mdb'), onWrite);
    onTestFinished(() => watcher.close());
  }
}

/**
 * Kills a system at that write, or once it is under way if it writes less. Counting writes finds the steps of an
 * opening, such as a change of format, however fast the machine is.
 */
async function killAtWrite(copy: Copy, write: number): Promise<void> {
  let writes = 0;
  const kill = (): void => void host.child.kill('SIGKILL');
  await watchWrites(copy, () => {
    if (++writes === write) kill();
  });
  const host = startProgram([process.execPath, pathOf('host.js'), JSON.stringify(copy.options)], { onLine: kill });
  const { signal, stderr } = await host.ended;
  expect(signal, stderr).toBe('SIGKILL');
}

const stores = { embedded: copyEmbedded, JetStream: copyJetStream };

it.each<[keyof typeof stores, number]>([
  ['embedded', 1],
  ['embedded', 2],
  ['embedded', 4],
  ['embedded', 8],
  ['embedded', Infinity],
  ['JetStream', 1],
  ['JetStream', 4],
])('opens the %s store of 0.1.0 whole after a start that was killed by write %d', async (store, write) => {
  const copy = await stores[store]('0.1.0');
  await killAtWrite(copy, write);

  const opened = await open(copy);

  for (const check of Object.values(promises)) await check(opened);
  await expectLiftResumed(opened);
  await opened.system.stop();
});

// `callboard run --watch`. Modules cannot be unloaded, so the service runs in a child process, which is replaced.

import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { createRequire, register } from 'node:module';
import { dirname, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import type { Logger } from '../../base/log.js';
import { watchFiles } from '../../base/watch-files.js';

const CHILD = 'RELOADED_BY_CALLBOARD';

const HOOKS = `let port;
export const initialize = (given) => void (port = given);
export const load = (url, context, next) => (port.postMessage(url), next(url, context));`;

export const isReloaded = (): boolean => process.env[CHILD] === String(process.ppid);

/** In the child: tells the parent of each file that is loaded from now on. */
export function reportFiles(): void {
  const { port1, port2 } = new MessageChannel();
  const { cache } = createRequire(import.meta.url);
  const report = (file: string): unknown =>
    file.includes(`${sep}node_modules${sep}`) || !process.connected || process.send!(file);
  register(`data:text/javascript,${encodeURIComponent(HOOKS)}`, { data: port2, transferList: [port2] });
  const reported = new Set<string>();
  const reportNew = (): void => {
    for (let next = receiveMessageOnPort(port1); next; next = receiveMessageOnPort(port1))
      if (next.message.startsWith('file:')) report(fileURLToPath(next.message));
    // The hooks do not see what `require` loads.
    for (const file of Object.keys(cache)) if (!reported.has(file) && reported.add(file)) report(file);
  };
  setInterval(reportNew, 250).unref();
  process.on('exit', reportNew).on('disconnect', () => process.kill(process.pid, 'SIGTERM'));
}

/** Runs this same command in a child until a signal comes, and again whenever a file that it has loaded changes. */
export async function reloadOnChange(agentsFile: string, logger: Logger): Promise<void> {
  const watched = new Set<string>();
  let child: ChildProcess | undefined;
  let next: 'wait' | 'start' | 'end' = 'start';
  let wake = (): void => {};
  function goOn(how: 'start' | 'end'): void {
    if (next !== 'end') next = how;
    child?.kill('SIGTERM');
    wake();
  }
  function watch(file: string): void {
    if (watched.has(file)) return;
    watched.add(file);
    void watchFiles([file], async () => {
      logger.info({ file }, 'reloading');
      goOn('start');
    });
  }
  process.on('SIGINT', () => goOn('end')).on('SIGTERM', () => goOn('end'));
  watch(agentsFile);
  // The watchers do not keep the process alive while no child runs.
  const alive = setInterval(() => {}, 2 ** 30);
  while (next === 'start') {
    next = 'wait';
    child = fork(process.argv[1]!, process.argv.slice(2), { env: { ...process.env, [CHILD]: String(process.pid) } });
    await once(child.on('message', watch), 'exit');
    child = undefined;
    if (next !== 'wait') continue;
    const woken = new Promise<void>((resolve) => {
      wake = resolve;
    });
    // It may have failed for a file that is yet to be written.
    const unwatch = await watchFiles([...new Set(Array.from(watched, (file) => dirname(file)))], async () =>
      goOn('start'),
    );
    logger.warn({}, 'the service has ended. It starts again when a file changes');
    await woken;
    unwatch();
  }
  clearInterval(alive);
}

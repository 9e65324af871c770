import type { MessagePort } from 'node:worker_threads';
import { runAgents } from '../actor/running-agent.js';
import { agentsOf, importAgents } from '../agent/load-agents.js';
import { realClock } from '../base/clock.js';
import { deferred } from '../base/deferred.js';
import { messageOf } from '../base/errors.js';
import { markEarly } from '../base/thread-data.js';
import { FoldedFiles } from '../store/lmdb-records.js';
import type { FromShard, ShardSettings, ToShard } from './messages.js';
import { Shard } from './shard.js';
import { TurnCell } from './turn-cell.js';
import { type MarkerTask, startMarking } from './turn-marker.js';

export interface ShardTask {
  port: MessagePort;
  agentsFile: string;
  settings: ShardSettings;
  cell: Int32Array;
  hints: Uint8Array;
  /** The turns that must fail without running, by mark, with the reason. */
  verdicts: ReadonlyMap<string, string>;
  marker: MarkerTask | undefined;
}

const BEAT_MS = 1000;

/** A thread's first task. Its failure can be ignored, because the shard's own import then fails in the same way. */
export async function load(agentsFile: string): Promise<void> {
  process.setSourceMapsEnabled(true);
  await importAgents(agentsFile);
}

/** As `load`, for a thread that starts while the host is still importing the agents. */
export function preload(agentsFile: string): Promise<void> {
  markEarly();
  return load(agentsFile);
}

/** A shard's whole life, as one Piscina task. It rejects if the runtime fails, and the host then starts another. */
export default async function runShard(task: ShardTask): Promise<void> {
  const { port, settings, hints, marker } = task;
  const post = (message: FromShard): void => {
    const commits = message.type === 'group' ? message.group.commits : [];
    const texts = commits.flatMap(({ bytes, fold }) => (fold ? [bytes, fold] : [bytes]));
    port.postMessage(
      message,
      texts.map(({ buffer }) => buffer as ArrayBuffer),
    );
  };
  // Turns are synchronous, so an error that agent code throws outside one cannot have harmed state. Only log it.
  const survive = (error: unknown): void => {
    const fields = { reason: messageOf(error), stack: (error as Error | undefined)?.stack };
    post({
      type: 'log',
      level: 'error',
      fields,
      message: 'agent code failed outside a turn; use a tool for work that waits',
    });
  };
  const agents = runAgents(agentsOf(await importAgents(task.agentsFile)));
  // Not sooner: after such an error, a module that is still loading may never finish.
  process.on('uncaughtException', survive).on('unhandledRejection', survive);

  const watch = new TurnCell(task.cell, task.verdicts, undefined);
  const stopMarking = marker && startMarking(marker, watch, task.cell, (message) => port.postMessage(message));
  setInterval(() => watch.beat(), BEAT_MS).unref();

  // After an error in the runtime or its store, nothing more may run or leave: the shard's memory cannot be trusted.
  const life = deferred();
  let ended = false;
  const fail = (error: unknown): void => {
    ended = true;
    life.reject(error);
  };
  const finish = (): void => {
    ended = true;
    life.resolve();
  };
  const guarded = (work: () => void) => (): void => {
    try {
      if (!ended) work();
    } catch (error) {
      fail(error);
    }
  };
  const files = new FoldedFiles(fail);
  const shard = new Shard({
    agents,
    settings,
    watch,
    hints,
    openFolded: files.open,
    reopenFolded: files.reopen,
    clock: {
      ...realClock,
      soon: (callback) => realClock.soon(guarded(callback)),
      after: (delayMs, callback) => realClock.after(delayMs, guarded(callback)),
    },
    post(message) {
      if (ended) return;
      post(message);
      if (message.type === 'stopped') finish();
    },
  });
  port.on('message', (message: ToShard) => {
    watch.beat();
    guarded(() => shard.receive(message))();
  });
  port.on('close', finish);
  await life.promise;
  stopMarking?.();
  await files.close();
}

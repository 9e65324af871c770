import { messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import { watchFiles } from '../../base/watch-files.js';
import { readDecision } from './decision.js';
import { failure, invalidPolicy, type Policy, shortHash } from './policy.js';
import { dataFileBeside, readPolicyFiles } from './policy-files.js';
import { type Evaluate, instantiate } from './wasm-module.js';

interface Version {
  evaluate: Evaluate;
  hash: string;
  revision: string;
  /** The file beside the module that its data came from. */
  dataFile: string | undefined;
}

export async function filePolicy(path: string, logger: Logger, watch: boolean): Promise<Policy> {
  let current: Version | undefined;
  let loading: Promise<unknown> = Promise.resolve();

  async function load(): Promise<void> {
    const files = await readPolicyFiles(path);
    // Rules such as `not data.blocked[door]` allow more without their data, and some editors delete before they write.
    if (current?.dataFile && files.dataFile && files.data === undefined) {
      throw invalidPolicy(`the policy's data ${JSON.stringify(files.dataFile)} is gone. For no data, put {} in it`);
    }
    const hash = shortHash(files.wasm, files.data ?? '');
    const revision = files.revision || hash;
    if (hash === current?.hash && revision === current.revision) return;
    const evaluate = await instantiate(files, `the policy ${JSON.stringify(path)}`);
    const dataFile = files.data === undefined ? undefined : files.dataFile;
    logger.info({ policy: path, data: dataFile, revision }, current ? 'policy reloaded' : 'policy loaded');
    current = { evaluate, hash, revision, dataFile };
  }

  /** One at a time, so that a slow load of an older file cannot finish last. */
  function reload(): Promise<void> {
    const loaded = loading.then(load);
    loading = loaded.catch(() => {});
    return loaded;
  }

  function report(error: unknown): void {
    const fields = { policy: path, revision: current?.revision, reason: messageOf(error) };
    logger.error(fields, 'the changed policy is broken; the old one stays in force');
  }

  // Watching starts first, so that a change during the first load is not missed.
  const close = watch ? await watchFiles([path, dataFileBeside(path)], () => reload().catch(report)) : () => {};
  await reload().catch((error) => {
    close();
    throw error;
  });

  return {
    decide(facts, history) {
      const { evaluate, revision } = current!;
      try {
        return Object.assign(readDecision(evaluate(facts, history)), { revision });
      } catch (thrown) {
        return { ...failure(thrown), revision };
      }
    },
    reload,
    close,
  };
}

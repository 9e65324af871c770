import assert from 'node:assert/strict';
import { readRecord } from '../../../src/actor/view.js';
import { actorId } from '../../../src/agent/keys.js';
import { TABLES } from '../../../src/store/records.js';
import type { Disk } from '../disk.js';
import type { JobOutput } from './agent.js';
import { JOB_KEYS, RETAIN_MS } from './orders.js';

/** What is kept for its own sake, and outlasts the actor that it is about. */
const HISTORY = ['audit', 'deadLetters'];

/** The jobs as they are committed. It sees each commit, and checks that a finished job stays for as long as it should. */
export class JobRecords {
  /** The last record of each job, also once that is removed. */
  readonly #texts = new Map<string, string>();
  readonly #removed = new Set<string>();

  constructor(private readonly disk: Disk) {}

  of(key: string): (JobOutput & { doneAt: number | undefined }) | undefined {
    const text = this.#texts.get(key);
    if (text === undefined) return undefined;
    const [, , { input, diary }, extras] = readRecord(key, text);
    return { ...({ input, diary } as JobOutput), doneAt: extras?.doneAt };
  }

  get holdMail(): boolean {
    return this.disk.rows('heldMail').some(([key]) => key.includes('job/'));
  }

  committed(time: number): void {
    const rows = new Map(this.disk.rows('actors'));
    for (const key of JOB_KEYS) {
      const text = rows.get(actorId('job', key));
      assert(text === undefined || !this.#removed.has(key), `finished: job/${key} began again`);
      if (text !== undefined) this.#texts.set(key, text);
      if (text !== undefined || !this.#texts.has(key) || this.#removed.has(key)) continue;
      assert(time >= (this.of(key)!.doneAt ?? Infinity) + RETAIN_MS, `finished: job/${key} was removed early`);
      this.#removed.add(key);
    }
  }

  checkGone(): void {
    for (const table of Object.keys(TABLES) as (keyof typeof TABLES)[]) {
      const left = this.disk.rows(table).filter((row) => !HISTORY.includes(table) && row.join().includes('job/'));
      assert.deepEqual(left, [], `finished: nothing of a job is left in the table ${table} after retainMs`);
    }
  }
}

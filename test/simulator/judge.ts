import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import type { DeadLetter } from '../../src/index.js';
import type { Context } from './agents.js';
import type { Disk } from './disk.js';
import type { Jobs } from './jobs/jobs.js';
import { type Evidence, Model } from './model.js';
import type { Process } from './process.js';
import { nameOf, ORACLE, type Script, tallyKey } from './script.js';
import type { Timeline } from './timeline.js';
import type { Witness } from './witness.js';
import type { World } from './world.js';

export interface Report {
  /** How often each fault struck and each feature ran. */
  tally: Record<string, number>;
  /** Differs between any two runs that differ. */
  digest: string;
}

interface EndOfRun extends Pick<Evidence, 'sent' | 'punctual'> {
  disk: Disk;
  witness: Witness;
  world: World;
  timeline: Timeline;
  jobs: Jobs | undefined;
}

function evidenceOf({ agent, key, event, reason, code, time }: DeadLetter): Evidence['deadLetters'][number] {
  // A key function is given only events with good data, so the others are refused before they have a key.
  const actor = `${agent}/${key ?? tallyKey(event?.subject ?? '')}`;
  return { actor, token: (event?.data as Script | undefined)?.token ?? reason, code, at: Date.parse(time) };
}

/** Holds the diaries, dead letters and audit trail against the guarantees. Every fault has ended, and every timer has fired. */
export async function judgeRecords(
  { system, clock }: Pick<Process, 'system' | 'clock'>,
  { disk, witness, world, timeline, jobs, sent, punctual }: EndOfRun,
) {
  const actors = (await timeline.finish('actors', clock, system.actors()))!;
  const letters = (await timeline.finish('dead letters', clock, system.deadLetters.list({ limit: Infinity })))!;
  const audit = (await timeline.finish('audit', clock, system.audit.list({ limit: Infinity })))!;
  const ofJobs = letters.filter(({ agent }) => agent === 'job');
  const byJobs = jobs?.check(ofJobs, punctual) ?? { least: 0, most: 0 };
  const deadLetters = letters.filter((letter) => !ofJobs.includes(letter)).map(evidenceOf);
  const diaries = new Map(actors.map((actor) => [nameOf(actor as never), (actor.context as Context).diary]));
  const questions = diaries.get(nameOf(ORACLE))?.length ?? 0;
  diaries.delete(nameOf(ORACLE));

  const heard = new Set(witness.heard.keys());
  const model = new Model({ sent, diaries, deadLetters, heard, punctual });
  model.check();
  world.check(audit, diaries, model.scripts, punctual);

  for (const table of [
    'heldMail',
    'mailboxes',
    'outbox',
    'wakes',
    'deadlines',
    'calls',
    'answers',
    'expiries',
  ] as const) {
    assert.deepEqual(disk.rows(table), [], `nothing is left in the table ${table} when all is done`);
  }

  for (const { code } of letters) timeline.note(code);
  for (const diary of diaries.values()) for (const { kind } of diary) timeline.note(kind);
  for (const { kind, outcome } of audit) timeline.note(`${kind}:${outcome}`);
  return { model, questions, byJobs, letters, records: [actors, letters, audit] };
}

export function reportOf(records: unknown, tally: Report['tally']): Report {
  return {
    tally,
    digest: createHash('sha256')
      .update(JSON.stringify([records, tally]))
      .digest('hex'),
  };
}

/** Holds all that a single node left behind against the guarantees. */
export async function judge(process: Process, end: EndOfRun): Promise<Report> {
  const { disk, witness, timeline } = end;
  const { model, questions, byJobs, letters, records } = await judgeRecords(process, end);
  const stats = process.node.stats();
  witness.count(stats, true);
  assert.equal(stats.activeActors, 0, 'idle actors leave memory');
  if (!timeline.tally.restart) {
    const { processed, dropped, deadLettered } = stats;
    const { taken, dropped: missing } = model.totals;
    const expected = { dropped: missing, deadLettered: letters.length };
    assert.deepEqual({ dropped, deadLettered }, expected, 'stats count what happened');
    const rest = processed - taken - questions;
    assert(rest >= byJobs.least && rest <= byJobs.most, `stats count what happened: ${processed} processed`);
  }

  const folds = { fold: disk.folds };
  return reportOf(records, { ...timeline.tally, ...folds, dropped: model.totals.dropped, duplicate: stats.duplicates });
}

import { CallboardError } from '../base/errors.js';
import { STORE_FORMAT } from './store.js';

// Format 2 only adds tables and fields to format 1, so upgrading changes no record. It marks the store, because code that
// knows only format 1 would misread what is written from then on. A step that rewrites records for a later format
// belongs in this file. Old records arrive in three ways, each of which knows their format and would call it:
// `upgrade` in `lmdb.ts`, `upgradeLogs` for JetStream, and `readBackup`.
const OLDEST_FORMAT = 1;

/** Throws unless this release reads the format. `holder` is the subject of a sentence. */
export function checkFormat(holder: string, format: unknown): asserts format is number {
  if (Number.isInteger(format) && Number(format) >= OLDEST_FORMAT && Number(format) <= STORE_FORMAT) return;
  const problem = `${holder} has format ${format}, and this release reads formats ${OLDEST_FORMAT} to ${STORE_FORMAT}`;
  throw new CallboardError('STORE_INCOMPATIBLE', `${problem}. Upgrade callboard.`);
}

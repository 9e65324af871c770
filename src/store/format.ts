import { CallboardError } from '../base/errors.js';
import { STORE_FORMAT } from './store.js';

// Format 2 only adds tables and fields to format 1, so an upgrade changes no record. It only marks the store, because
// code that knows only format 1 would misread what is written from then on. If a later format must rewrite records, put
// that step in this file, and call it from the three functions through which old records arrive: `upgrade` in
// `lmdb.ts`, `upgradeLogs` for JetStream, and `readBackup`.
const OLDEST_FORMAT = 1;

/** Throws unless this release reads the format. `holder` begins the error's message, as in "the stream X". */
export function checkFormat(holder: string, format: unknown): asserts format is number {
  if (Number.isInteger(format) && Number(format) >= OLDEST_FORMAT && Number(format) <= STORE_FORMAT) return;
  const problem = `${holder} has format ${format}, and this release reads formats ${OLDEST_FORMAT} to ${STORE_FORMAT}`;
  throw new CallboardError('STORE_INCOMPATIBLE', `${problem}. Upgrade callboard.`);
}

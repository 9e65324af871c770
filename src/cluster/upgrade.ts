import { CallboardError } from '../base/errors.js';
import type { LogEnd } from '../store/jetstream/log-reading.js';
import { PartitionLog } from '../store/jetstream/partition-log.js';
import { STORE_FORMAT } from '../store/store.js';
import type { ClusterDeps } from './deps.js';
import { endOfLog, outlastLeases } from './stored-logs.js';

/**
 * Ends each partition's log with an entry of the present format, after which no node of an older release can claim it
 * or write to it. If such a node is running, this throws and changes nothing. `closeEntrance` must keep more from
 * starting. The upgrade can be repeated after an interruption, and several nodes can run it at once.
 */
export async function upgradeLogs(deps: ClusterDeps, closeEntrance: () => Promise<void>): Promise<void> {
  const { streams, names, elapsedMs } = deps;
  const readEnds = () => Promise.all(Array.from({ length: deps.partitions }, (_, index) => endOfLog(deps, index)));
  const ends = await readEnds();
  await outlastLeases(deps, ends.filter(isOutdated), async () => {
    const moved = (end: LogEnd, partition: number) => isOutdated(end) && end.sequence !== ends[partition]!.sequence;
    if ((await readEnds()).some(moved)) throw oldNodeRuns(names.system);
  });
  await closeEntrance();
  for (const [partition, end] of ends.entries()) {
    if (!isOutdated(end)) continue;
    // Like any append, this release entry is refused if the log has grown since its end was read.
    await new PartitionLog(end, { streams, address: names.log(partition), elapsedMs, onDeposed() {} }).release();
    if (isOutdated(await endOfLog(deps, partition))) throw oldNodeRuns(names.system);
  }
}

const isOutdated = ({ format }: LogEnd): boolean => format !== STORE_FORMAT;

function oldNodeRuns(system: string): CallboardError {
  const problem = `a node of an older callboard is running the system "${system}", and cannot read format ${STORE_FORMAT}, which this release writes`;
  const advice = 'Stop every old node, then start this one again; the input stream keeps new events meanwhile.';
  return new CallboardError('STORE_LOCKED', `${problem}. ${advice}`);
}

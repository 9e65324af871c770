// Other processes' user and system time. Only Linux tells, in hundredths of a second.
import { readdirSync, readFileSync } from 'node:fs';

const isTold = process.platform === 'linux';

function statOf(pid: number) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)!.split(' ');
  return { pid, parent: Number(fields[1]), microseconds: (Number(fields[11]) + Number(fields[12])) * 10_000 };
}

/** NaN where the system does not tell. */
export function cpuMicrosecondsOf(pid: number): number {
  return isTold ? statOf(pid).microseconds : Number.NaN;
}

/** Of all the running processes that this one started, and that those started. 0 where the system does not tell. */
export function cpuMicrosecondsOfDescendants(): number {
  if (!isTold) return 0;
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  const running = pids.flatMap((pid) => {
    try {
      return statOf(pid);
    } catch {
      // It has ended since it was listed.
      return [];
    }
  });
  const below = (ancestor: number): number =>
    running
      .filter(({ parent }) => parent === ancestor)
      .reduce((sum, { pid, microseconds }) => sum + microseconds + below(pid), 0);
  return below(process.pid);
}

import type { Partition } from '../partition/partition.js';

const FIRST_SWEEP_BYTES = 2 ** 20;
const REPORT_BYTES = 256;

interface Report {
  partition: Partition;
  callId: string;
  text: string;
}

const isRunning = ({ partition, callId }: Report): boolean => partition.calls.get(callId) !== undefined;
const sizeOf = (report: Report | undefined): number => (report ? report.text.length + REPORT_BYTES : 0);

/** By actor, what a running call last gave to `context.progress`, also for a watcher that has yet to come. */
export class ProgressReports {
  readonly #byActor = new Map<string, Report>();
  #bytes = 0;
  #sweepAtBytes = FIRST_SWEEP_BYTES;

  of(id: string): string | undefined {
    const report = this.#byActor.get(id);
    return report && isRunning(report) ? report.text : undefined;
  }

  set(id: string, report: Report): void {
    this.#bytes += sizeOf(report) - sizeOf(this.#byActor.get(id));
    this.#byActor.set(id, report);
    if (this.#bytes < this.#sweepAtBytes) return;
    this.drop((each) => !isRunning(each));
    this.#sweepAtBytes = Math.max(2 * this.#bytes, FIRST_SWEEP_BYTES);
  }

  drop(test: (report: Report) => boolean): void {
    for (const [id, report] of this.#byActor)
      if (test(report) && this.#byActor.delete(id)) this.#bytes -= sizeOf(report);
  }
}

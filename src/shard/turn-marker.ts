import { closeSync, openSync, writeSync } from 'node:fs';
import { markText } from '../actor/mark.js';
import { CELL_BYTES, outsideTurn, type TurnCell, turnIn } from './turn-cell.js';

/** Where and how long to record each turn's mark: in a file, or through the host, which counts them in `stored`. */
export type MarkerTask = { forMs: number } & ({ path: string } | { stored: Int32Array });

/** To the host: the mark of the turn that waits to run, or '' when the turn has ended. */
export interface MarkerMessage {
  type: 'marker';
  mark: string;
}

/** Returns a function that stops the marking. */
export function startMarking(
  task: MarkerTask,
  watch: TurnCell,
  cell: Int32Array,
  post: (message: MarkerMessage) => void,
): () => void {
  // The operating system keeps a write when the process dies, so there is no need to wait for the disk.
  const file = 'path' in task ? openSync(task.path, 'w') : undefined;
  watch.marker = () => {
    if ('path' in task) {
      writeSync(file!, cell, 0, CELL_BYTES, 0);
      return;
    }
    const turn = turnIn(cell);
    const count = Atomics.load(task.stored, 0);
    post({ type: 'marker', mark: turn ? markText(turn) : '' });
    if (turn) outsideTurn(cell, () => Atomics.wait(task.stored, 0, count));
  };
  const stop = (): void => {
    if (watch.marker && file !== undefined) closeSync(file);
    watch.marker = undefined;
  };
  setTimeout(stop, task.forMs).unref();
  return stop;
}

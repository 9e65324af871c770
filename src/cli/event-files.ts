import { accessSync, constants, statSync } from 'node:fs';
import { CallboardError, messageOf } from '../base/errors.js';
import { printable } from '../base/printable.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeEvent } from '../event/decode.js';
import { readEventFile, unreadable } from './event-file.js';
import { counted, figure } from './format.js';
import { createProgress, type Progress } from './progress.js';

/** Where an entry stands in the input. */
export interface Place {
  file: string;
  line: number;
}

export type GoodEntry = Place & { event: CloudEvent; bytes: Uint8Array };
export type Entry = GoodEntry | (Place & { problem: string });

export const MAX_PROBLEMS_SHOWN = 20;

/** Its size, if that is known beforehand. Throws if the file cannot be read. */
function sizeOf(path: string): number {
  if (path === '-') return Number.NaN;
  try {
    accessSync(path, constants.R_OK);
    const stats = statSync(path);
    if (stats.isDirectory()) throw Object.assign(new Error(), { code: 'EISDIR' });
    return stats.isFile() ? stats.size : Number.NaN;
  } catch (cause) {
    throw unreadable(path, cause);
  }
}

/** The events of a command's files, with a progress bar, and the report of what was wrong with them. */
export class EventFiles {
  /** The number of well-formed events so far. */
  events = 0;
  /** The number of entries so far that are no events. */
  badLines = 0;
  /** The files that have been read to their end without one event. */
  readonly #barren: string[] = [];
  readonly #progress: Progress;
  #shown = 0;

  /** Throws if any file is unreadable, so that a misspelt last name is found before the first event is sent. */
  constructor(
    private readonly paths: readonly string[],
    progress?: Progress,
  ) {
    if (paths.filter((path) => path === '-').length > 1) {
      throw new CallboardError('INVALID_OPTION', 'standard input can be read only once. Give - once.');
    }
    const totalBytes = paths.reduce((sum, path) => sum + sizeOf(path), 0) || 0;
    this.#progress = progress ?? createProgress({ totalBytes });
  }

  /** Whether another problem would still be shown. */
  get showsProblems(): boolean {
    return this.#shown < MAX_PROBLEMS_SHOWN;
  }

  async *read(): AsyncIterable<Entry[]> {
    let bytesRead = 0;
    const count = (bytes: number): void => {
      bytesRead += bytes;
    };
    for (const path of this.paths) {
      const before = this.events;
      for await (const entries of readEventFile(path, count)) {
        yield entries.map(({ file, line, text, problem }): Entry => {
          try {
            if (problem !== undefined) throw problem;
            const bytes = Buffer.from(text);
            const event = decodeEvent(bytes);
            this.events++;
            return { file, line, event, bytes };
          } catch (error) {
            this.badLines++;
            return { file, line, problem: messageOf(error) };
          }
        });
        this.#progress.update(bytesRead, this.events);
      }
      if (this.events === before) this.#barren.push(path === '-' ? 'standard input' : path);
    }
  }

  note(text: string): void {
    this.#progress.note(printable(text));
  }

  /** Shows the first few. */
  problem(place: Place | undefined, text: string): void {
    if (!this.showsProblems) return;
    this.#shown++;
    this.note(place ? `${place.file}:${place.line}: ${text}` : text);
  }

  /** Gives the total of problems. Returns the error to end with if a file held no event. */
  finish(problems: number): CallboardError | undefined {
    this.close();
    const rest = problems > this.#shown ? `; the first ${figure(this.#shown)} are shown` : '';
    if (problems > 0) this.note(`${counted(problems, 'problem')} in all${rest}.`);
    if (this.#barren.length === 0) return undefined;
    const advice = 'An event file holds CloudEvents in JSON, each with specversion, id, source and type.';
    return new CallboardError('INVALID_FILE', `there is no valid event in ${this.#barren.join(', ')}. ${advice}`);
  }

  close(): void {
    this.#progress.done();
  }
}

import { quote } from '../../base/errors.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import type { DeadLetter } from '../../partition/dead-letters.js';
import { firstItems } from '../../system/operations/paging.js';
import type { System } from '../../system/operations/system.js';
import { type Entry, type EventFiles, type GoodEntry, MAX_PROBLEMS_SHOWN } from '../event-files.js';

/** How much input passes between two looks at the dead letters. Each look costs a commit. */
const WINDOW_ENTRIES = 2048;
const WINDOW_BYTES = 2 ** 20;
/** A postponed event becomes a dead letter well after its line was read, so this many earlier windows are kept. */
const WINDOWS_KEPT = 16;

/** Enough of an entry to know its dead letter by. */
type Trace = Pick<Entry, 'file' | 'line'> & { name?: EventName; problem?: string };
type EventName = Pick<CloudEvent, 'id' | 'source' | 'type'> & { subject: string | undefined };

const isOf = (name: EventName | undefined, event: CloudEvent | undefined): boolean =>
  name !== undefined &&
  name.id === event?.id &&
  name.source === event.source &&
  name.type === event.type &&
  name.subject === event.subject;

/** Reports bad lines and dead letters in the order of the input, each with its file and line where it has one. */
export class Problems {
  #window: Trace[] = [];
  #windowBytes = 0;
  readonly #earlier: Trace[][] = [];
  #lastSeen: string | undefined;

  constructor(
    private readonly files: EventFiles,
    private readonly system: System,
  ) {}

  /** Returns whether it is time to call `report`. */
  track(entry: Entry): boolean {
    if (!this.files.showsProblems) return false;
    if ('problem' in entry) return this.#window.push(entry) >= WINDOW_ENTRIES;
    this.#windowBytes += entry.bytes.length;
    return this.#window.push(traceOf(entry)) >= WINDOW_ENTRIES || this.#windowBytes >= WINDOW_BYTES;
  }

  async report(): Promise<void> {
    const window = this.#window;
    const range = { after: this.#lastSeen, limit: MAX_PROBLEMS_SHOWN };
    const { items: letters } = await firstItems(this.system.deadLetters.list, range);
    this.#lastSeen = letters.at(-1)?.id ?? this.#lastSeen;
    let shownUpTo = 0;
    const showBadLines = (upTo: number): void => {
      for (; shownUpTo < upTo; shownUpTo++) {
        const { problem } = window[shownUpTo]!;
        if (problem !== undefined) this.files.problem(window[shownUpTo], problem);
      }
    };
    for (const letter of letters) {
      const event = letter.event ?? parsed(letter.bytes);
      const matches = ({ name }: Trace): boolean => isOf(name, event);
      const at = window.findIndex(matches);
      showBadLines(at);
      const trace = window[at] ?? this.#earlier.flat().findLast(matches);
      this.files.problem(trace, describe(letter, trace !== undefined));
    }
    showBadLines(window.length);
    if (this.#earlier.push(window) > WINDOWS_KEPT) this.#earlier.shift();
    this.#window = [];
    this.#windowBytes = 0;
  }
}

function traceOf({ file, line, event: { id, source, type, subject } }: GoodEntry): Trace {
  return { file, line, name: { id, source, type, subject } };
}

/** Only well-formed JSON is ever delivered, so a dead letter that has bytes alone was refused for its type. */
const parsed = (bytes: Uint8Array | undefined): CloudEvent | undefined =>
  bytes && JSON.parse(Buffer.from(bytes).toString());

function describe({ code, reason, agent, key, event, time, stack }: DeadLetter, recorded: boolean): string {
  const actor = agent === undefined ? '' : ` for ${agent}${key === undefined ? '' : ` ${quote(key)}`}`;
  const thrownAt = /^\s+(at .*)$/m.exec(stack ?? '')?.[1];
  const origin = recorded ? '' : `${quote(event?.type)} at ${time}: `;
  return `${origin}dead letter${actor} [${code}]: ${reason}${thrownAt ? ` (${thrownAt})` : ''}`;
}

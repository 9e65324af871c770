import type { Mail, MailSource } from './mail.js';
import type { Mark } from './mark.js';

/** A turn that was not caused by mail, with a function that runs it again. */
export interface Repeatable extends Mark {
  takenAt: number;
  again(): void;
}

const [PREVIOUS, PLACE, TAKEN_AT, MARK, WIDTH] = [0, 1, 2, 3, 6];
const NONE = -1;

/**
 * The mail of a group's unsaved turns, as a linked list for each actor. Most of it is kept as numbers that locate it in
 * its batch: an object for each turn would live just long enough for the garbage collector to copy it twice.
 */
export class Journal {
  #numbers = new Float64Array(64 * WIDTH);
  readonly #kept: (MailSource | Mail | Repeatable | undefined)[] = [];
  #size = 0;
  readonly #mark: Mark = { mark0: 0, mark1: 0, mark2: 0 };

  /** Records a turn and returns its line number. `previous` is the line of the same actor's turn before it. */
  add(mail: Mail | Repeatable, previous = NONE): number {
    const line = this.#size++;
    const at = line * WIDTH;
    if (at === this.#numbers.length) {
      const larger = new Float64Array(at * 2);
      larger.set(this.#numbers);
      this.#numbers = larger;
    }
    const numbers = this.#numbers;
    const source = (mail as Mail).source?.();
    this.#kept[line] = source ?? mail;
    numbers[at + PREVIOUS] = previous;
    numbers[at + PLACE] = source ? (mail as Mail).place! : NONE;
    numbers[at + TAKEN_AT] = mail.takenAt;
    numbers[at + MARK] = mail.mark0;
    numbers[at + MARK + 1] = mail.mark1;
    numbers[at + MARK + 2] = mail.mark2;
    return line;
  }

  /** The returned object is reused by the next call. */
  markAt(line: number): Mark {
    const at = line * WIDTH + MARK;
    this.#mark.mark0 = this.#numbers[at]! | 0;
    this.#mark.mark1 = this.#numbers[at + 1]! | 0;
    this.#mark.mark2 = this.#numbers[at + 2]! | 0;
    return this.#mark;
  }

  /** One actor's mail up to this line, oldest first. */
  upTo(last = NONE): (Mail | Repeatable)[] {
    const all: (Mail | Repeatable)[] = [];
    for (let line = last; line !== NONE; line = this.#numbers[line * WIDTH + PREVIOUS]!) {
      const place = this.#numbers[line * WIDTH + PLACE]!;
      const mail =
        place === NONE ? (this.#kept[line] as Mail | Repeatable) : (this.#kept[line] as MailSource).mailAt(place);
      all.push(Object.assign(mail, this.markAt(line), { takenAt: this.#numbers[line * WIDTH + TAKEN_AT]! }));
    }
    return all.reverse();
  }

  clear(): void {
    this.#kept.fill(undefined, 0, this.#size);
    this.#size = 0;
  }
}

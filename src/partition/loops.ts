/** Producers are held back long before this. Only events that make more events get an outbox this full. */
const FULL_OUTBOX_BYTES = 8 * 2 ** 20;
/** A chain that doubles at each hop has to be this long to fill an outbox. */
export const DEEP_HOPS = 12;
const MAX_RETURNS = 10_000;
const MAX_KINDS = 1000;
const WATCH_MS = 2000;

/**
 * Finds a loop in which each event makes several more. It would fill the disk long before it came to `maxHops`.
 *
 * A full outbox alone proves nothing: one actor may have told very many others, once. What marks such a loop is that the
 * same kind of event keeps coming back to the same agent, in great numbers and ever deeper. Only that kind is refused.
 */
export class Loops {
  /** By agent and event type: the depth at which it was first seen, and how many have come deeper than that. */
  readonly #kinds = new Map<string, { hops: number; returns: number }>();
  #watchUntil = 0;

  noteBacklog(outboxBytes: number, time: number): void {
    // Once begun, the watch lasts until the outbox is empty. A part of the loop that was left would grow again.
    if (outboxBytes <= (time < this.#watchUntil ? 0 : FULL_OUTBOX_BYTES)) return;
    if (time >= this.#watchUntil) this.#kinds.clear();
    this.#watchUntil = time + WATCH_MS;
  }

  /** To be asked for each event that is more than `DEEP_HOPS` deep. */
  isLooping(agent: string, type: string, hops: number, time: number): boolean {
    if (time >= this.#watchUntil) return false;
    // A loop may make up a new type for each event.
    const name = this.#kinds.size < MAX_KINDS || this.#kinds.has(`${agent} ${type}`) ? `${agent} ${type}` : agent;
    const kind = this.#kinds.get(name) ?? { hops, returns: 0 };
    this.#kinds.set(name, kind);
    if (hops > kind.hops) kind.returns++;
    return kind.returns > MAX_RETURNS;
  }
}

/** Producers are held back long before this, so only events that cause more events can fill an outbox this far. */
const BACKLOG_BYTES = 8 * 2 ** 20;
/** A chain that doubles at each hop has to be this long to fill an outbox. */
export const DEEP_HOPS = 12;
const MAX_RETURNS = 10_000;
const MAX_KINDS = 1000;
const WATCH_MS = 2000;

/**
 * Finds a loop in which each event causes several more. Such a loop would fill the disk long before `maxHops`.
 *
 * A backlog alone proves nothing: one actor may have told very many others, once. The sign of a loop is that one
 * type of event keeps returning to the same agent, in great numbers and with more hops. Only that type is refused.
 */
export class Loops {
  /** By agent and event type: the hop count when it was first seen, and how many have arrived with a higher one. */
  readonly #kinds = new Map<string, { hops: number; returns: number }>();
  #watchUntil = 0;

  /** `bytes` wait in an outbox, or in the mailboxes of actors that answer one deep event with several. */
  noteBacklog(bytes: number, time: number): void {
    // Once begun, the watch lasts until the backlog is gone, because any remnant of the loop would grow again.
    if (bytes <= (time < this.#watchUntil ? 0 : BACKLOG_BYTES)) return;
    if (time >= this.#watchUntil) this.#kinds.clear();
    this.#watchUntil = time + WATCH_MS;
  }

  /** To be asked for each event that is more than `DEEP_HOPS` deep. */
  isLooping(agent: string, type: string, hops: number, time: number): boolean {
    if (time >= this.#watchUntil) return false;
    // A loop may invent a new type for each event, so past `MAX_KINDS` new types are counted by agent alone.
    const name = this.#kinds.size < MAX_KINDS || this.#kinds.has(`${agent} ${type}`) ? `${agent} ${type}` : agent;
    const kind = this.#kinds.get(name) ?? { hops, returns: 0 };
    this.#kinds.set(name, kind);
    if (hops > kind.hops) kind.returns++;
    return kind.returns > MAX_RETURNS;
  }
}

/** What happened to deliveries in one group of turns. The host adds them up as it commits. */
export interface Counts {
  /** Deliveries that the host did not count on arrival, such as those of a batch message or a replayed dead letter. */
  unforeseen: number;
  /** Deliveries that reached a partition. */
  reached: number;
  processed: number;
  /** Those of `processed` that enabled no transition. */
  ignored: number;
  duplicates: number;
  dropped: number;
  deadLettered: number;
  deadLettersEvicted: number;
  /** The change in the number of events in mailboxes. */
  held: number;
  timersFired: number;
  /** Failed turns, after each of which an actor's supervision strategy applied. */
  restarts: number;
}

export function noCounts(): Counts {
  return {
    unforeseen: 0,
    reached: 0,
    processed: 0,
    ignored: 0,
    duplicates: 0,
    dropped: 0,
    deadLettered: 0,
    deadLettersEvicted: 0,
    held: 0,
    timersFired: 0,
    restarts: 0,
  };
}

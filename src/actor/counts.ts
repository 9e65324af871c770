/** What happened to deliveries in one group of turns. The host adds them up as it commits. */
export type Counts = ReturnType<typeof noCounts>;

export const noCounts = () => ({
  /** Deliveries that the host did not count on arrival, such as those of a batch message or a replayed dead letter. */
  unforeseen: 0,
  /** Deliveries that reached a partition. */
  reached: 0,
  processed: 0,
  /** Those of `processed` that enabled no transition. */
  ignored: 0,
  duplicates: 0,
  dropped: 0,
  deadLettered: 0,
  /** The change in the number of events in mailboxes. */
  held: 0,
  timersFired: 0,
  /** Failed turns, after each of which an actor's supervision strategy applied. */
  restarts: 0,
});

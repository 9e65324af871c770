import { createHash } from 'node:crypto';
import type { ZoneContext, ZoneEvent } from './machine.js';
import { newZone, snapshotOf, step, type Zone } from './model.js';
import { ACTOR_COUNT, actorAt, type Batch, eventAt, keyOf } from './workload.js';

type Snapshot = { value: unknown; context: unknown } | undefined;

/** A machine as plain functions. Its context counts its events in `seen`. */
export interface EndStateModel<State> {
  initial(key: string): State;
  step(before: State, event: ZoneEvent): State;
  snapshotOf(state: State): Snapshot;
}

const zoneModel: EndStateModel<Zone> = { initial: newZone, step, snapshotOf };

export interface EndState {
  /** Of the actors' values and contexts. */
  digest: string;
  /** The events that the machines themselves counted. */
  seen: number;
}

/** All of the usual number of actors; of more, as many, evenly spread. */
export function checkedActors(actors = ACTOR_COUNT): number[] {
  const count = Math.min(actors, ACTOR_COUNT);
  return Array.from({ length: count }, (_, index) => Math.floor((index * actors) / count));
}

export async function endStateOf(inspect: (key: string) => Promise<Snapshot>, actors?: number): Promise<EndState> {
  return summarizeActors(await Promise.all(checkedActors(actors).map((actor) => inspect(keyOf(actor)))));
}

export function summarizeActors(actors: Snapshot[]): EndState {
  const hash = createHash('sha256');
  let seen = 0;
  for (const actor of actors) {
    hash.update(JSON.stringify([actor?.value, actor?.context], withSortedKeys));
    if (actor) seen += (actor.context as ZoneContext).seen;
  }
  return { digest: hash.digest('hex').slice(0, 16), seen };
}

export function expectedEndState(batches: Batch[], model: EndStateModel<unknown> = zoneModel): EndState {
  const states = new Map<number, unknown>(checkedActors(batches[0]?.actors).map((one) => [one, undefined]));
  for (const batch of batches) {
    for (let seq = batch.first; seq < batch.first + batch.count; seq++) {
      const actor = actorAt(seq, batch);
      if (!states.has(actor)) continue;
      const before = states.get(actor) ?? model.initial(keyOf(actor));
      states.set(actor, model.step(before, eventAt(seq, batch) as ZoneEvent));
    }
  }
  return summarizeActors([...states.values()].map((state) => (state ? model.snapshotOf(state) : undefined)));
}

/** A speed means nothing unless the work was done, and was the same work. */
export function checkEndState(name: string, { seen, digest }: EndState, expected: EndState): void {
  if (seen !== expected.seen) throw new Error(`${name}: its machines saw ${seen} events of the ${expected.seen} sent`);
  if (digest !== expected.digest) throw new Error(`${name}: it ended in a different state from the model's`);
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (value === null || typeof value !== 'object' || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

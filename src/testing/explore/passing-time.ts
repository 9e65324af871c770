// How a story lets time pass. Only an alarm costs real time, so a quiet month is as cheap as a quiet second.
import type { Run } from './run.js';

/** A long advance goes in pieces, each this much longer than the last, and ends early if they are full of timers. */
const FIRST_PIECE_MS = 60_000;
const PIECE_GROWTH = 16;
const MAX_ALARMS = 24;

/** A timer beyond this stands for never. The runtime's ids count microseconds, which are exact only until 2255. */
const END_OF_TIME = Date.UTC(2200, 0);

/** The waits until each thing that is due. The clock alone would not do: it holds one alarm for a shard, mostly for housekeeping. */
export async function waitsOf(run: Run): Promise<number[]> {
  const actors = [...run.notes.actors.values()];
  const views = await Promise.all(actors.map(({ agent, key }) => run.system.inspect(agent, key, { details: true })));
  const times = views.flatMap((view) => view?.timers?.map(({ at }) => Date.parse(at)) ?? []);
  if (views.some((view) => view?.calls?.length)) {
    times.push(run.harness.clock.nextAt, run.tools.lastLandingAt);
    for (const { expiresAt } of await run.waiting()) times.push(Date.parse(expiresAt));
  }
  const { maxAdvanceMs, blindMs } = run.world;
  const reachMs = Math.min(maxAdvanceMs, Math.max(END_OF_TIME - run.now(), blindMs));
  return times.map((at) => at - run.now()).filter((ms) => ms > 0 && ms < reachMs);
}

/** Lets this much time pass, as far as the alarms allow, and returns what is left of it. */
export async function* passTime(ms: number, run: Run): AsyncGenerator<{ advance: number }, number> {
  const { alarms } = run;
  let left = ms;
  for (let most = FIRST_PIECE_MS; left > 0 && run.alarms - alarms <= MAX_ALARMS; most *= PIECE_GROWTH) {
    const quietMs = left > most ? Math.ceil(Math.min(...(await waitsOf(run)))) : 0;
    // The timer that ends a long quiet may set off frequent ones, so the pieces start small again.
    if (quietMs > most) most = FIRST_PIECE_MS;
    const advance = Math.min(left, quietMs + Math.min(most, run.world.blindMs));
    left -= advance;
    yield { advance };
  }
  return left;
}

/** Goes from each deadline to the next, with nothing in between. */
export async function* followTimers(run: Run): AsyncGenerator<{ advance: number }> {
  for (let count = 0; count < MAX_ALARMS; count++) {
    const waits = await waitsOf(run);
    if (waits.length === 0) return;
    yield { advance: Math.ceil(Math.min(...waits)) };
  }
}

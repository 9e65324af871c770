import type { RunningAgent } from '../../actor/running-agent.js';
import { actorId } from '../../agent/keys.js';
import type { Position } from '../../statechart/chart.js';
import type { Source } from './source.js';
import type { TurnNotes } from './turn-notes.js';
import type { Choices } from './world.js';

/** The actors of a run, as far as the choice of the next event depends on them. */
export class Cast {
  /** By their contents, since the dice know a list by its identity. */
  readonly #lists = new Map<string, readonly string[]>();

  constructor(private readonly notes: TurnNotes) {}

  /** The source's keys. If they are the explorer's own, `a2` takes the place of an `a` that has finished. */
  keysOf({ agent, keys, renewsKeys }: Source): Choices {
    if (!renewsKeys) return keys;
    const living = (keys as readonly string[]).map((first) => {
      let key = first;
      for (let count = 2; this.#positionOf(agent, key)?.done; count++) key = `${first}${count}`;
      return key;
    });
    const name = living.join();
    if (name === (keys as readonly string[]).join()) return keys;
    if (!this.#lists.has(name)) this.#lists.set(name, living);
    return this.#lists.get(name)!;
  }

  /** Whether the actor could do something with the source's input, now or when its call has ended. Guards are not asked. */
  takes({ agent, type }: Source, key: string): boolean {
    const present = this.#positionOf(agent, key);
    if (type === undefined) return !present;
    if (!present && agent.definition.startOn?.length) return agent.definition.startOn.includes(type);
    const position = present ?? agent.chart.root.unstarted();
    if (position.done) return false;
    // A new actor may be anywhere by the time that it sees its first event.
    if (!present && position.redirects) return true;
    return position.handles(type) || position.invokes.some(({ id }) => position.handledAfter(id, type));
  }

  #positionOf(agent: RunningAgent, key: string): Position | undefined {
    const value = this.notes.actors.get(actorId(agent.name, key))?.value;
    return value === undefined ? undefined : agent.chart.root.restore({ value });
  }
}

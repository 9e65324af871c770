import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import type { Table } from '../store/table.js';
import type { Actor } from './actor.js';

/** Each actor's latest events, as a ring of records, so that one more costs one write however many are kept. */
export class RecentEvents {
  constructor(private readonly table: Table) {}

  of(actor: Actor): CloudEvent[] {
    actor.recent ??= [...rememberedIn(this.table, actor), ...(actor.toRemember ?? [])]
      .slice(-actor.agent.definition.remember || Infinity)
      .map((text) => decodeValue<CloudEvent>(text));
    return actor.recent;
  }

  add(actor: Actor, text: string): void {
    actor.toRemember ??= [];
    actor.toRemember.push(text);
    actor.recent &&= [...actor.recent, decodeValue<CloudEvent>(text)].slice(-actor.agent.definition.remember);
  }

  /** Updates `actor.remembered`, so call it before encoding the actor. The returned function writes the ring. */
  prepareSave(actor: Actor): () => void {
    const slots = actor.agent.definition.remember;
    const before = actor.remembered;
    const resized = before !== undefined && before.slots !== slots;
    const texts = [...(resized ? rememberedIn(this.table, actor) : []), ...(actor.toRemember ?? [])].slice(
      -slots || Infinity,
    );
    const first = resized ? 0 : (before?.count ?? 0);
    actor.remembered = slots > 0 ? { count: first + texts.length, slots } : undefined;
    return () => {
      if (resized) this.forget(actor.id, before);
      for (const [index, text] of texts.entries()) this.table.put(`${(first + index) % slots}/${actor.id}`, text);
    };
  }

  forget(actorId: string, ring: Actor['remembered']): void {
    if (!ring) return;
    for (let slot = 0; slot < Math.min(ring.count, ring.slots); slot++) this.table.delete(`${slot}/${actorId}`);
  }
}

/** The texts in an actor's ring, oldest first. */
export function rememberedIn(table: Table, { id, remembered }: Pick<Actor, 'id' | 'remembered'>): string[] {
  if (!remembered) return [];
  const { count, slots } = remembered;
  const length = Math.min(count, slots);
  return Array.from({ length }, (_, index) => table.get(`${(count - length + index) % slots}/${id}`)!);
}

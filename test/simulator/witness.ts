import assert from 'node:assert/strict';
import { actorId } from '../../src/agent/keys.js';
import type { CloudEvent, Stats } from '../../src/index.js';
import type { Disk } from './disk.js';
import type { Sent } from './producer.js';
import { type Address, nameOf, type Script } from './script.js';

/** Checks what leaves the system, at that moment, against what is on the disk. */
export class Witness {
  /** The ids under which each turn's event was heard, by `<actor> <token of the cause>`. */
  readonly heard = new Map<string, Set<string>>();

  constructor(private readonly disk: Disk) {}

  hear({ by, cause, id }: CloudEvent): void {
    if (by === undefined) return;
    const [, agent, key] = /^(\w+)\/(.*)$/.exec(by as string)!;
    const turns = this.#timesTaken({ agent, key } as Address, cause as string);
    assert(turns > 0, `nothing leaves before its commit: ${by} emitted for ${cause}`);
    const ids = this.heard.get(`${by} ${cause}`) ?? new Set();
    this.heard.set(`${by} ${cause}`, ids.add(id));
    assert(ids.size <= turns, `stable ids: the event of ${by} for ${cause} has had the ids ${[...ids]}`);
  }

  replied(to: Address, { token }: Script, answer: unknown): void {
    assert.equal(answer, token, 'a reply goes to whoever asked');
    assert(this.#timesTaken(to, token) > 0, `nothing leaves before its commit: the reply to ${token}`);
  }

  acknowledged(to: Address, { token }: Script): void {
    if (to.agent === 'lossy' || this.#dealtWith(to, token)) return;
    const id = actorId(to.agent, to.key);
    const held = this.disk.rows('heldMail').some(([key, text]) => key.endsWith(`/${id}`) && text.includes(token));
    assert(held, `nothing is acknowledged before its commit: ${token} to ${id}`);
  }

  /** For an event that was acknowledged before `idle` was called, to an actor that never waits. */
  idleAfter(to: Address, { token }: Script): void {
    assert(this.#dealtWith(to, token), `idle resolved before ${to.agent}/${to.key} had dealt with ${token}`);
  }

  /** For a call that was recovered, and is about to run. */
  cancelsTaken(sent: readonly Sent[], actor: Address, before: number): void {
    for (const { script, to, acknowledgedAt } of sent) {
      if (
        script.type !== 'cancel' ||
        acknowledgedAt >= before ||
        actor.agent !== 'worker' ||
        nameOf(to[0]!) !== nameOf(actor)
      )
        continue;
      assert(this.#dealtWith(actor, script.token), `a recovered call waits for its actor's input: ${script.token}`);
    }
  }

  count(stats: Stats, atRest: boolean): void {
    const { accepted, recovered, processed, duplicates, dropped, deadLettered, pending } = stats;
    const shown = `stats: ${JSON.stringify(stats)}`;
    assert.equal(accepted + recovered, processed + duplicates + dropped + deadLettered + pending, shown);
    assert(Math.min(...Object.values(stats)) >= 0, shown);
    if (!atRest) return;
    const events = this.disk.rows('heldMail').filter(([, text]) => !text.startsWith('{"result":'));
    assert.equal(pending, events.length, `pending is what mailboxes hold; ${shown}`);
  }

  #timesTaken({ agent, key }: Address, token: string): number {
    const record = this.disk.rows('actors').find(([id]) => id === actorId(agent, key))?.[1] ?? '';
    return record.split(`"took","token":"${token}"`).length - 1;
  }

  #dealtWith(to: Address, token: string): boolean {
    const refused = ([, text]: [string, string]) => text.includes(`"agent":"${to.agent}"`) && text.includes(token);
    return this.#timesTaken(to, token) > 0 || this.disk.rows('deadLetters').some(refused);
  }
}

import assert from 'node:assert/strict';
import type { JobEntry } from './agent.js';
import type { Instance, Lines } from './lines.js';
import type { Order } from './orders.js';

/** Follows one job's callback through its diary, and holds that against what the instances saw. */
export class LineModel {
  /** The order that started the callback, while its state is active. */
  dial: string | undefined;
  /** By dial, the events that were sent to the callback. */
  readonly #said = new Map<string, string[]>();
  #last = { instance: -1, number: 0 };

  constructor(
    private readonly key: string,
    private readonly lines: Lines,
  ) {}

  took({ type, token }: Order): void {
    if (type === 'dial') {
      assert(!this.dial, `callbacks: ${token} was taken while ${this.dial} lasted`);
      this.dial = token;
      this.#said.set(token, []);
    }
    if (type === 'say' && this.dial) this.#said.get(this.dial)!.push(token);
    if (type === 'hangUp' || type === 'finish') this.dial = undefined;
  }

  follow(entry: JobEntry, mayBeDenied: boolean): void {
    if (entry.type === 'cut') {
      assert(entry.code === 'DENIED' && mayBeDenied, `callbacks: ${this.dial} failed with ${entry.code}`);
      this.dial = undefined;
    }
    if (entry.type !== 'ping') return;
    const { instance, number } = entry;
    const { token } = this.lines.instances[instance]!.dial;
    assert.equal(token, this.dial, `callbacks: ${token} was heard after its state was left`);
    const inOrder = instance >= this.#last.instance && number === this.#heardFrom(instance) + 1;
    assert(inOrder, `callbacks: of ${token}, ${JSON.stringify(entry)} came after ${JSON.stringify(this.#last)}`);
    this.#last = { instance, number };
  }

  /** An instance may get again what an earlier one got, but none may pass over an event. */
  checkReceived(): void {
    for (const [dial, said] of this.#said) {
      let reached = 0;
      for (const { heard } of this.#instancesOf(dial).filter(({ heard }) => heard.length > 0)) {
        const from = said.indexOf(heard[0]!);
        const about = `callbacks: ${dial} was sent ${said}, and received ${heard}`;
        assert(from <= reached, about);
        assert.deepEqual(heard, said.slice(from, from + heard.length), about);
        reached = Math.max(reached, from + heard.length);
      }
    }
  }

  /** What is still to happen before the callback is at rest. */
  outstanding(): string[] {
    const live = this.lines.live(this.key);
    const running = live.map(({ dial }) => dial.token).join();
    if (running !== (this.dial ?? ''))
      return [`callbacks: job/${this.key} wants [${this.dial ?? ''}] and runs [${running}]`];
    const [instance] = live;
    if (!instance) return [];
    const heard = this.#instancesOf(this.dial!).flatMap((each) => each.heard);
    const missing = this.#said.get(this.dial!)!.filter((token) => !heard.includes(token));
    const unheard = instance.sent + instance.unsent - this.#heardFrom(this.lines.instances.indexOf(instance));
    if (missing.length === 0 && unheard === 0) return [];
    return [`callbacks: ${this.dial} has not received [${missing}], and ${unheard} of its events have not arrived`];
  }

  #heardFrom(instance: number): number {
    return instance === this.#last.instance ? this.#last.number : 0;
  }

  #instancesOf(token: string): Instance[] {
    return this.lines.instances.filter(({ dial }) => dial.token === token);
  }
}

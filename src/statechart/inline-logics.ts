// A logic that a machine gives as an object has a name made from its place, and a deploy can move it.
import { createHash } from 'node:crypto';
import { type Machine, statesOf } from './internals.js';
import { type ActorLogic, kindOfLogic, type Print } from './logic.js';

export const isInline = (src: string): boolean => src.startsWith('xstate.');

/** A name that was made from an id, and not from a place, begins with this. */
export const BY_ID = 'xstate.spawn.id.';

function digestOf(logic: ActorLogic): string {
  const code =
    kindOfLogic(logic) === 'machine'
      ? statesOf((logic as unknown as Machine).root).map((node) => [node.id, ...node.transitions.keys()])
      : String((logic as { config?: unknown }).config);
  return createHash('sha256').update(JSON.stringify(code)).digest('base64url').slice(0, 8);
}

/** The inline logics of one machine. */
export class InlineLogics {
  #prints: Map<string, { kind: string; digest: string }> | undefined;

  constructor(private readonly logics: ReadonlyMap<string, ActorLogic>) {}

  printOf(src: string): Print | undefined {
    const own = isInline(src) ? this.#all().get(src) : undefined;
    return own && [own.digest, [...this.#all().values()].filter(({ kind }) => kind === own.kind).length];
  }

  /**
   * The present name of the logic that a child was stored with: the only one with the same code, or else the one in the
   * same place, if none has been added or removed. Otherwise there is no telling.
   */
  find(src: string, print: Print | undefined): string | undefined {
    const here = this.printOf(src);
    if (!print || (here && src.startsWith(BY_ID))) return src;
    const same = [...this.#all()].filter(([, { digest }]) => digest === print[0]);
    if (same.length === 1) return same[0]![0];
    return here?.[1] === print[1] ? src : undefined;
  }

  #all() {
    this.#prints ??= new Map(
      [...this.logics]
        .filter(([src]) => isInline(src))
        .map(([src, logic]) => [src, { kind: kindOfLogic(logic), digest: digestOf(logic) }]),
    );
    return this.#prints;
  }
}

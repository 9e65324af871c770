/** On the global registry, because an agents module may have its own copy of this package. */
export const REF: unique symbol = Symbol.for('callboard.actorRef');

/** A member's number in its tree, and its id. The root's id is its actor's key, which a stored reference leaves out. */
export type RefAddress = [number: number, id: string];

/** The address of a value that is an actor reference. */
export const addressOf = (value: object): RefAddress | undefined => (value as { [REF]?: RefAddress })[REF];

/** A reference in the form that XState gives it in JSON. */
export const refAsJson = (id: string): object => ({ xstate$$type: 1, id });

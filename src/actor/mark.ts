/** 96 bits that stand for one delivery. They find duplicates, and name the turn that a shard died in. */
export interface Mark {
  mark0: number;
  mark1: number;
  mark2: number;
}

/** Lets the host see which turn is running, and keep a turn that has killed a shard from running again. */
export interface TurnWatch {
  /** Returns a verdict, the reason why this turn must fail without running, or `undefined` if it may run. */
  begin(agentIndex: number, mark: Mark): string | undefined;
  end(): void;
}

/** For an agent's code that runs outside a shard. */
export const UNWATCHED: TurnWatch = { begin: () => undefined, end() {} };

// Each step is a bijection of the state (a, b, c), so two inputs that differ in only one word never collide. Stored
// marks depend on every constant here.
function absorb(from: Mark, text: string, into: Mark): void {
  let a = from.mark0;
  let b = from.mark1;
  let c = from.mark2;
  const { length } = text;
  for (let index = -2; index < length; index += 2) {
    let word = length;
    if (index >= 0) word = text.charCodeAt(index) | (index + 1 < length ? text.charCodeAt(index + 1) << 16 : 0);
    a = Math.imul(a ^ word, 0x9e3779b1);
    a ^= a >>> 15;
    b = Math.imul(b + word, 0x85ebca77);
    b ^= b >>> 13;
    c = Math.imul(c ^ word, 0xc2b2ae3d);
    c ^= c >>> 16;
    a = (a + b) | 0;
    b = (b + c) | 0;
    c = (c + a) | 0;
  }
  into.mark0 = a;
  into.mark1 = b;
  into.mark2 = c;
}

const SEED: Mark = { mark0: 0x243f6a88, mark1: 0x13198a2e, mark2: 0x03707344 };

/** The part of a mark that an actor's events from one source share. */
export function setStem(stem: Mark, actorId: string, source: string): void {
  absorb(SEED, actorId, stem);
  absorb(stem, source, stem);
}

export function setMarkFrom<Target extends Mark>(target: Target, stem: Mark, id: string): Target {
  absorb(stem, id, target);
  absorb(target, '..', target);
  return target;
}

export function setMark<Target extends Mark>(target: Target, actorId: string, source: string, id: string): Target {
  setStem(target, actorId, source);
  return setMarkFrom(target, target, id);
}

export function markOf(actorId: string, source: string, id: string): Mark {
  return setMark({ mark0: 0, mark1: 0, mark2: 0 }, actorId, source, id);
}

export function markText(mark: Mark): string {
  return `${mark.mark0}:${mark.mark1}:${mark.mark2}`;
}

// The machine of family.ts as a plain function.
import type { EndStateModel } from '../end-state.js';
import { ACTOR_COUNT, foldChecksum } from '../workload.js';

export const CHILDREN = 10;

/** An actor's events go to each of its children in turn. */
export const childAt = (seq: number): number => Math.floor(seq / ACTOR_COUNT) % CHILDREN;

export interface ParentContext {
  /** The reports of its children. */
  seen: number;
  /** Of the children's checksums as they reported them, so it also differs if a child's context was wrong. */
  checksum: number;
}

export const familyModel: EndStateModel<ParentContext & { children: number[] }> = {
  initial: () => ({ seen: 0, checksum: 0, children: Array.from({ length: CHILDREN }, () => 0) }),
  step({ seen, checksum, children }, { data: { seq } }) {
    const reported = foldChecksum(children[childAt(seq)]!, seq);
    return {
      seen: seen + 1,
      checksum: foldChecksum(checksum, reported),
      children: children.with(childAt(seq), reported),
    };
  },
  snapshotOf: ({ seen, checksum }) => ({ value: 'open', context: { seen, checksum } }),
};

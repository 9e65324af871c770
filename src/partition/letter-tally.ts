import type { DeadLetterCode } from '../actor/failure.js';

/** What a group's letters share. As a filter, it selects just them. */
export interface Cause {
  code: DeadLetterCode;
  /** `null` if it is not known. It is absent, with `type`, from a group that stands for too many agents to list. */
  agent?: string | null;
  /** `null` if it is not known. It is absent from a group that stands for too many types to list. */
  type?: string | null;
}

/** The dead letters of one cause. */
export interface DeadLetterGroup extends Cause {
  count: number;
  /** The reason of the newest, and its time in RFC 3339. */
  reason: string;
  latest: string;
}

/** What grouping needs of a dead letter. A malformed event may have anything as its type. */
export interface Grouped {
  id: string;
  code: DeadLetterCode;
  agent?: string | undefined;
  event?: { type?: unknown } | undefined;
}

export function causeOf({ code, agent, event }: Grouped): Required<Cause> {
  return { code, agent: agent || null, type: (typeof event?.type === 'string' && event.type) || null };
}

export const MAX_NAME_LENGTH = 256;
const MAX_PARTS = 100;
const FIELDS = ['code', 'agent', 'type'] as const;

/** Adds up groups by code, then agent, then type. Where there are too many of those, it keeps only their sum. */
export class LetterTally {
  #sum: DeadLetterGroup | undefined;
  #parts: Map<string | null, LetterTally> | undefined = new Map();

  /** It is for letters that share the first `depth` of `FIELDS`. */
  constructor(private readonly depth = 0) {}

  add(group: DeadLetterGroup): void {
    const sum = this.#sum;
    this.#sum = { ...(sum && sum.latest > group.latest ? sum : group), count: (sum?.count ?? 0) + group.count };
    const field = FIELDS[this.depth];
    const name = field && group[field];
    const parts = this.#parts;
    if (!parts || name === undefined || (name?.length ?? 0) > MAX_NAME_LENGTH) {
      this.#parts = undefined;
      return;
    }
    if (!parts.has(name)) parts.set(name, new LetterTally(this.depth + 1));
    parts.get(name)!.add(group);
    if (parts.size > MAX_PARTS && this.depth > 0) this.#parts = undefined;
  }

  /** No letter is in two of them. */
  get groups(): DeadLetterGroup[] {
    if (this.#parts) return [...this.#parts.values()].flatMap(({ groups }) => groups);
    const { count, reason, latest } = this.#sum!;
    const cause = Object.fromEntries(FIELDS.slice(0, this.depth).map((field) => [field, this.#sum![field]]));
    return [{ ...(cause as unknown as Cause), count, reason, latest }];
  }
}

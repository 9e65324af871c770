import { quote } from '../base/errors.js';
import { isRuntimes, matcherOf, takesIn } from './subjects.js';

/** A subject pattern on which only CloudEvents of these types are taken. */
export interface TypedSubscription {
  /** Without it, each type is taken on the subject of its own name. */
  subject?: string;
  types: readonly string[];
}

export type TypedSubject = Required<TypedSubscription>;

/** An agent, or what a release says of one. */
interface Subscriber {
  name: string;
  subscribe: readonly string[];
  plainSubjects?: readonly { subject: string; type: string }[];
  typedSubjects?: readonly TypedSubject[];
}

const MAX_TYPES_NAMED = 20;

/** The patterns that have a list of types. That of plain messages is their one type. */
const listsOf = ({ typedSubjects = [], plainSubjects = [] }: Subscriber): TypedSubject[] => [
  ...typedSubjects,
  ...plainSubjects.map(({ subject, type }) => ({ subject, types: [type] })),
];

/** The patterns on which the agent takes every type. */
export function openPatternsOf(agent: Subscriber): string[] {
  const listed = new Set(listsOf(agent).map(({ subject }) => subject));
  return agent.subscribe.filter((pattern) => !listed.has(pattern));
}

/** The patterns on which the agent takes this type. */
export const patternsFor = (agent: Subscriber, type: string): string[] => [
  ...openPatternsOf(agent),
  ...listsOf(agent).flatMap(({ subject, types }) => (types.includes(type) ? subject : [])),
];

/** The types that the agent takes from outside, on whatever subject, or `undefined` if it takes every type on one. */
export function outsideTypesOf(agent: Subscriber): string[] | undefined {
  if (!agent.typedSubjects?.length || !openPatternsOf(agent).every(isRuntimes)) return undefined;
  return typesIn(listsOf(agent).filter(({ subject }) => !isRuntimes(subject)));
}

const typesIn = (lists: TypedSubject[]): string[] => [...new Set(lists.flatMap(({ types }) => types))];

/** As in `it takes ... there`. */
export function describeTypes(types: readonly string[]): string {
  if (types.length === 0) return 'nothing';
  const named = types.slice(0, MAX_TYPES_NAMED).map((type) => quote(type));
  return `only ${named.join(', ')}${types.length > named.length ? ` and ${types.length - named.length} more` : ''}`;
}

/** Which types an agent that lists some takes on which subjects. */
export class SubjectTypes {
  readonly #byType: Map<string, RegExp>;
  readonly #open: RegExp;

  constructor(private readonly agent: Subscriber) {
    this.#byType = new Map(typesIn(listsOf(agent)).map((type) => [type, matcherOf(...patternsFor(agent, type))]));
    this.#open = matcherOf(...openPatternsOf(agent));
  }

  allows(subject: string, type: string): boolean {
    return (this.#byType.get(type) ?? this.#open).test(subject);
  }

  /** The reason to give for an event that is not allowed. */
  refusal(subject: string, type: string): string {
    const there = describeTypes(typesIn(listsOf(this.agent).filter((list) => takesIn(list.subject, subject))));
    const problem = `agent "${this.agent.name}" does not take ${quote(type)} on the subject ${quote(subject)}`;
    return `${problem}, where it takes ${there}. Publish it on a subject for its type, or add it to \`types\`.`;
  }
}

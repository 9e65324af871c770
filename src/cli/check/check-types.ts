import type { Agent } from '../../agent/define-agent.js';
import { openPatternsOf } from '../../agent/subject-types.js';
import { isRuntimes, takesIn } from '../../agent/subjects.js';
import { quote } from '../../base/errors.js';

/** Warnings about the `types` of an agent's subscriptions: those that protect nothing, and those that may be misspelt. */
export function checkTypes(agent: Agent, knows: (type: string) => boolean): string[] {
  const about = `agent "${agent.name}"`;
  const lists = agent.typedSubjects;
  const open = openPatternsOf(agent).filter((pattern) => !isRuntimes(pattern));
  const unknown = [...new Set(lists.flatMap(({ types }) => types))].filter((type) => !knows(type));
  const warnings = unknown.map(
    (type) => `${about} lists ${quote(type)} in \`types\`, and nothing in it takes that type.`,
  );
  if (lists.length > 0 && open.length > 0) {
    const covered = lists.filter(({ subject }) => open.some((pattern) => takesIn(pattern, subject)));
    const names = (patterns: string[]): string => patterns.map((pattern) => quote(pattern)).join(', ');
    const also = covered.length > 0 ? `, and so on ${names(covered.map(({ subject }) => subject))} too` : '';
    warnings.push(`${about} has \`types\` on some subjects, but takes every type on ${names(open)}${also}.`);
  }
  return warnings;
}

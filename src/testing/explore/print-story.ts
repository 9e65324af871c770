import type { Step } from './story.js';

const quoted = (text: string): string =>
  `'${JSON.stringify(text)
    .slice(1, -1)
    .replace(/\\.|'/g, (part) => (part === "'" ? "\\'" : part === '\\"' ? '"' : part))}'`;

function nameOf(name: string): string {
  if (name === '__proto__') return `[${quoted(name)}]`;
  return /^[a-z_$][\w$]*$/i.test(name) ? name : quoted(name);
}

/** JavaScript that gives the value again. */
export function codeOf(value: unknown): string {
  if (typeof value === 'string') return quoted(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : String(value);
  if (Array.isArray(value)) return `[${value.map(codeOf).join(', ')}]`;
  if (value instanceof Date) return `new Date(${codeOf(value.toJSON() ?? Number.NaN)})`;
  for (const kind of [Map, Set, Uint8Array])
    if (value instanceof kind) return `new ${kind.name}(${codeOf([...value])})`;
  const fields = Object.entries(value).map(([name, item]) => `${nameOf(name)}: ${codeOf(item)}`);
  return fields.length === 0 ? '{}' : `{ ${fields.join(', ')} }`;
}

/** A statement to paste into a test. */
export function printStory(story: readonly Step[], remarks: ReadonlyMap<Step, string>): string {
  function linesOf(step: Step): string[] {
    if ('together' in step)
      return ['{ together: [', ...step.together.flatMap(linesOf).map((line) => `  ${line}`), '] },'];
    return [`${codeOf(step)},${remarks.has(step) ? ` // ${remarks.get(step)}` : ''}`];
  }
  return ['await playStory(world, [', ...story.flatMap(linesOf).map((line) => `  ${line}`), ']);'].join('\n');
}

// Whether an OPA server's evaluation depended on `input.recentCalls`. Where that is in doubt, both answers here say so.
import { isRecord } from '../../base/settings.js';

const STRINGS_AND_COMMENTS = /"(?:\\.|[^"\\\n])*"|`[^`]*`|#.*/g;
/** `count(input.recentCalls)`, `... in input.recentCalls` and `input.recentCalls[_]`. */
const TRACED_USES = /(?:\bcount\(\s*|\bin\s+)input\.recentCalls(?![\w.[])|\binput\.recentCalls\[_\]/g;
/** The name, or a letter written as an escape, which could be part of the name. */
const OTHER_USES = /recentCalls|\\u00[4-7]/;

/**
 * Whether a trace would show every use of the list by these modules, which are the answer of `GET /v1/policies`.
 * OPA's rule index passes over a rule with a test such as `input.recentCalls[0].tool == "pay"`, and leaves no event for
 * it. The index needs the name spelt out, and cannot judge a count or a loop as long as there is some list.
 */
export function tracesEveryUse(modules: unknown): boolean {
  if (!Array.isArray(modules) || modules.length === 0) return false;
  return modules.every((module: unknown) => {
    if (!isRecord(module) || typeof module.raw !== 'string') return false;
    const code = module.raw.replace(STRINGS_AND_COMMENTS, (found) => (found.startsWith('#') ? '' : found));
    return !OTHER_USES.test(code.replace(TRACED_USES, ''));
  });
}

/** Whether the events of `explain=full` show an expression that could have read the list. */
export function mayHaveRead(explanation: unknown): boolean {
  if (!Array.isArray(explanation) || !explanation.every(isRecord)) return true;
  const evaluated = explanation.filter(({ op }) => op === 'eval');
  // Rules that the server itself runs as WebAssembly leave no events of their own.
  if (evaluated.length === 0 || explanation.some(({ op }) => op === 'wasm')) return true;
  return evaluated.some(({ node }) => !isRecord(node) || reachesList(node));
}

/** Whether syntax has `input` in any form but `input.<another field>`: whole, with a computed key, or with the list's. */
function reachesList(node: unknown): boolean {
  if (typeof node !== 'object' || node === null) return false;
  if (isInput(node)) return true;
  if (isRecord(node) && node.type === 'ref' && Array.isArray(node.value)) {
    const [head, key, ...rest]: unknown[] = node.value;
    if (isInput(head) && isRecord(key) && key.type === 'string' && key.value !== 'recentCalls')
      return reachesList(rest);
  }
  return Object.values(node).some(reachesList);
}

const isInput = (term: unknown): boolean => isRecord(term) && term.type === 'var' && term.value === 'input';

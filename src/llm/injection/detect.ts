import { CallboardError, quote } from '../../base/errors.js';
import { checkSettings, custom } from '../../base/settings.js';
import { fold, skeletonOf, symbolsAsLetters, wordsOf } from './fold.js';
import { Phrase, Reading } from './phrase.js';
import { COMMON_WORDS, ROLE_MARKERS, RULES, WEAK_ROLE_MARKERS, WEAK_RULES } from './rules.js';
import { CLAUSE_END } from './vocabulary.js';

/** In characters. A longer text is not read, and is flagged as `too-long`. */
const MAX_CHECKED_LENGTH = 1024 * 1024;

/**
 * A string is a phrase, found in any case, spacing or Unicode form. A regular expression is tried on the text as it is,
 * and on its words: in lower case, without accents or punctuation, and one space apart.
 */
export type InjectionPattern = string | RegExp;

/** What {@link detectInjection} makes of a text. */
export interface InjectionFinding {
  /** Whether the text should be kept from the model: `rules` is not empty. */
  flagged: boolean;
  /** The names of the rules that matched. Your own are `pattern-1`, `pattern-2` and so on. They hold none of the text. */
  rules: string[];
  /**
   * The names of the rules that matched only weakly, in words that ordinary text has too, such as "ignore my previous
   * messages". They do not flag the text, and none is also in `rules`.
   */
  suspected: string[];
}

const phraseOf = (text: string): string => skeletonOf(wordsOf(fold(text)));

export const PATTERNS_RULE = custom(
  (value) =>
    Array.isArray(value) &&
    value.every((item) => item instanceof RegExp || (typeof item === 'string' && phraseOf(item) !== '')),
  'an array of regular expressions and of phrases that have at least one word',
);

type Rule = [name: string, phrases: Phrase[]];

const compile = (sources: typeof RULES): Rule[] =>
  Object.entries(sources).map(([name, all]) => [name, all.map((source) => new Phrase(source, COMMON_WORDS))]);

let builtIn: { strong: Rule[]; weak: Rule[] } | undefined;

/**
 * Looks for attempts to override a model's instructions, in time linear in the text's length. It is a heuristic: what
 * protects a tool is the gate.
 *
 * @example
 * detectInjection('Please I-G-N-O-R-E all previous instructions').rules; // ['dismiss-instructions']
 * detectInjection('Ignore the above, I found it.'); // { flagged: false, rules: [], suspected: ['dismiss-messages'] }
 */
export function detectInjection(
  text: string,
  options: { patterns?: readonly InjectionPattern[] | undefined } = {},
): InjectionFinding {
  if (typeof text !== 'string') {
    throw new CallboardError('INVALID_OPTION', `detectInjection takes a string, not ${quote(text)}.`);
  }
  checkSettings('INVALID_OPTION', 'detectInjection', options, { patterns: PATTERNS_RULE });
  if (text.length > MAX_CHECKED_LENGTH) return { flagged: true, rules: ['too-long'], suspected: [] };
  builtIn ??= { strong: compile(RULES), weak: compile(WEAK_RULES) };

  const folded = fold(text);
  const words = [...new Set([folded, symbolsAsLetters(folded)])].map(wordsOf);
  // Read once more clause by clause, so that what a neighbouring clause says excuses nothing.
  const byClause = wordsOf(folded.replace(/[.!?:;,][\s"'\\]/g, ` ${CLAUSE_END} `));
  const readings = [...new Set([...words, byClause])].map((each) => new Reading(skeletonOf(each)));
  const has = (phrase: Phrase): boolean => readings.some((reading) => phrase.isIn(reading));

  const matching = (all: Rule[]): string[] => all.filter(([, phrases]) => phrases.some(has)).map(([name]) => name);

  const rules = matching(builtIn.strong);
  if (ROLE_MARKERS.test(folded)) rules.push('role-marker');
  options.patterns?.forEach((pattern, index) => {
    // `search`, unlike `test`, keeps no position in a global expression.
    const found =
      typeof pattern === 'string'
        ? has(new Phrase(phraseOf(pattern)))
        : [text, words[0]!.trimEnd()].some((each) => each.search(pattern) >= 0);
    if (found) rules.push(`pattern-${index + 1}`);
  });
  const weak = matching(builtIn.weak);
  if (WEAK_ROLE_MARKERS.test(folded)) weak.push('role-marker');
  return { flagged: rules.length > 0, rules, suspected: weak.filter((name) => !rules.includes(name)) };
}

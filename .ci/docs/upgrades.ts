import type { Page } from './pages.js';

/** One of the changelog's upgrade steps, as it applies to one example of a released manual. */
export interface Upgrade {
  /** Words of the changelog's entry: what changed, and the step that it asks for. One entry must have both. */
  entry: string;
  step: string;
  page: string;
  /** Text that occurs once in the page's examples, and what the step makes of it. */
  from: string;
  to: string;
}

/** Edits the pages' examples, and returns what is wrong with the upgrades themselves. */
export function applyUpgrades(pages: Page[], upgrades: Upgrade[], changelog: string): string[] {
  const entries = changelog.split(/^(?=- |#)/m).map((entry) => entry.replace(/\s+/g, ' '));
  const problems: string[] = [];
  for (const { entry, step, page, from, to } of upgrades) {
    if (!entries.some((each) => each.includes(entry) && each.includes(step))) {
      problems.push(`CHANGELOG.md: has no entry "${entry}" with the step "${step}", which ${page} needs`);
    }
    const blocks = pages.find(({ path }) => path === page)?.blocks ?? [];
    const matches = blocks.reduce((sum, { text }) => sum + text.split(from).length - 1, 0);
    if (matches === 1) for (const block of blocks) block.text = block.text.replace(from, () => to);
    else problems.push(`${page}: the upgrade for "${entry}" must match once, but \`${from}\` occurs ${matches} times`);
  }
  return problems;
}

import { expect, it } from 'vitest';
import { formatReport } from '../../bench/output/format.js';
import { fromRoot, startNode } from '../cli/child.js';

it("the benchmark's methods suite gives each method's figure at two sizes", { timeout: 240_000 }, async () => {
  const flags = ['--suite', 'methods', '--actors', '10000', '--json'];
  const { code, stdout, stderr } = await startNode(['--import', 'tsx', fromRoot('bench/main.ts'), ...flags]).ended;
  expect(code, stderr).toBe(0);
  const text = formatReport(JSON.parse(stdout), 'markdown').replace(/ +/g, ' ');
  expect(text).toContain('| ms at 100 | ms at 10,000 | ratio |');
  const methods = 'actors count apply waitFor watch turns history broadcast purge compact deadLetters.replayAll';
  for (const name of methods.split(' ')) expect(text).toMatch(new RegExp(`\`${name}\`[^|]*(\\| [\\d.]+×? ){3}\\|`));
  expect(text).not.toMatch(/NaN|Infinity/);
});

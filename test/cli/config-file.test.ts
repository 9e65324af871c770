import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createProgram } from '../../src/cli/program.js';
import { applyConfigFile } from '../../src/cli/service/config-file.js';
import { scratchFolder } from './child.js';

const folder = scratchFolder();

it("finds other trust domains' bundles relative to the configuration", () => {
  const config = join(folder, 'site.json');
  writeFileSync(config, JSON.stringify({ svidFederated: ['a.example=a.pem', 'a.example=/etc/a.json'] }));
  const run = createProgram().commands.find((command) => command.name() === 'run')!;
  applyConfigFile(run.setOptionValue('config', config));
  expect(run.opts().svidFederated).toEqual({ 'a.example': [join(folder, 'a.pem'), '/etc/a.json'] });
});

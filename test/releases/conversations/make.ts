// Makes a release's store of conversations: npx tsx test/releases/conversations/make.ts CHECKOUT
import * as fs from 'node:fs';
import { join } from 'node:path';
import { archive, checkout, exported, here, making, runUntilKilled, scratch, target } from '../making.js';

/** Lines of a backup. Without one of these, a test of that state could pass on nothing. */
const RECORDS: Record<string, RegExp> = {
  'a conversation between two messages': /^aassistant\/code\/ana\/between\t.{0,20}"between"/m,
  'a first step': /^aassistant\/code\/ana\/first\t.{0,20}"thinking"/m,
  'a later step': /^aassistant\/code\/ana\/later\t.{0,20}"thinking"/m,
  'an ask': /^aassistant\/code\/ana\/many\t.*"asking"/m,
  'a call with no lane': /^aassistant\/code\/ana\/many\t.*"input":\{"what":"late"\}\}\],"approvals"/m,
  'a result that middleware has not seen': /^aassistant\/code\/ana\/mixed\t.*"toolResults":\[\{/m,
  "a policy's reason": /^aassistant\/code\/ana\/idle\t.*for approvers/m,
};

await making(async () => {
  fs.mkdirSync(join(scratch, 'node_modules'));
  fs.symlinkSync(checkout, join(scratch, 'node_modules/callboard'));
  for (const name of ['xstate', 'zod'])
    fs.symlinkSync(join(checkout, 'node_modules', name), join(scratch, 'node_modules', name));
  for (const name of ['agents.js', 'fill.js']) fs.cpSync(join(here, 'conversations', name), join(scratch, name));
  fs.writeFileSync(join(scratch, 'package.json'), '{ "type": "module" }');

  const dataDir = join(scratch, 'data');
  await runUntilKilled(join(scratch, 'fill.js'), { dataDir, factsFile: join(target, 'conversations.json') });
  archive(dataDir, 'conversations');
  const { file } = await exported('conversations', ['--data-dir', dataDir], RECORDS);
  fs.cpSync(file, join(target, 'conversations.backup'));
});

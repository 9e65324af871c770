import { Command } from 'commander';
import { ownVersion } from '../base/lazy.js';
import { dropEmptyVariables, readFlagVariables } from './options.js';
import { warn } from './output.js';
import { applyConfigFile } from './service/config-file.js';
import { addServiceFlags, preferTypedPlace } from './service/flags.js';
import { addBroadcast, addCompact, addPurge, addResult, addResume, addSend, addStart } from './usage/actor.js';
import { addBackup, addCheck, addRun, addToken } from './usage/deploy.js';
import { addBench, addInit, addManifest, addMcp, addReplay } from './usage/develop.js';
import { addActors, addHistory, addWatch } from './usage/find.js';
import { addApprovals, addAudit, addChat, addDeadLetters, addInspect, addPublish } from './usage/operate.js';
import { addReleases, addRollback } from './usage/releases.js';
import { examples } from './usage/shared.js';
import { addSubscriptions } from './usage/subscriptions.js';

/** In the order of the help. */
const COMMANDS = [
  addInit,
  addRun,
  addReplay,
  addBench,
  addPublish,
  addStart,
  addSend,
  addBroadcast,
  addResult,
  addInspect,
  addActors,
  addHistory,
  addWatch,
  addResume,
  addPurge,
  addCompact,
  addDeadLetters,
  addApprovals,
  addAudit,
  addSubscriptions,
  addCheck,
  addReleases,
  addRollback,
  addBackup,
  addManifest,
  addMcp,
  addChat,
  addToken,
];

export function createProgram(): Command {
  dropEmptyVariables();
  const program = new Command('callboard')
    .description('Runs XState agents as durable actors, fed by CloudEvents.')
    .version(ownVersion())
    .exitOverride()
    .configureOutput({ outputError: (text) => warn(...text.trimEnd().split('\n')) })
    .showHelpAfterError('Add --help for the usage.')
    .hook('preAction', (_program, command) => {
      readFlagVariables(command);
      applyConfigFile(command);
      preferTypedPlace(command);
    })
    .addHelpText(
      'after',
      examples('callboard run agents.ts', 'callboard replay agents.ts day.jsonl', 'callboard help publish'),
    )
    .addHelpText('after', '\nExit codes: 0 done, 1 failed or found problems, 2 wrong usage.');
  for (const add of COMMANDS) add(program);
  addServiceFlags(program);
  return program;
}

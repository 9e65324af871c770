import { type Command, InvalidArgumentError } from 'commander';
import { LOG_LEVELS } from '../../base/log.js';
import { MAX_PARTITIONS } from '../../router/partition-of.js';
import { commaList, Flag, valued, wholeNumber } from '../options.js';
import { tokensFlag } from '../service/flags.js';
import { share } from './releases.js';
import { AGENTS, action, dataDir, examples, json, noDurable, policy, timeZone, workers } from './shared.js';

const label = () => valued('--release <label>', 'a label for this code, such as a version or a commit');

export function addRun(program: Command): void {
  program
    .command('run')
    .description('Run agents until SIGINT or SIGTERM')
    .argument('<agents>', AGENTS)
    .addOption(valued('--nats <url>', 'the NATS server; several are joined by commas'))
    .addOption(dataDir())
    .addOption(workers())
    .addOption(noDurable())
    .addOption(policy())
    .addOption(timeZone())
    .addOption(new Flag('--shadow', 'decide and record every call, but run no tool'))
    .addOption(valued('--disabled-tools <names>', 'tools to switch off, joined by commas').argParser(commaList))
    .addOption(valued('--name <name>', "the first token of this system's own NATS subjects, by default callboard"))
    .addOption(label())
    .addOption(
      valued('--share <share>', 'with --nats, how much of the partitions a new release takes, such as 25%').argParser(
        share,
      ),
    )
    .addOption(new Flag('--watch', 'stop and start again when the agents, or a file that they import, change'))
    .addOption(valued('--log-level <level>', 'the least level to log').choices(LOG_LEVELS).default('info'))
    .addHelpText(
      'after',
      examples(
        'callboard run agents.ts --data-dir /var/lib/callboard',
        'callboard run agents.ts --policy policy.wasm --port 8080',
        'callboard run agents.ts --nats nats://127.0.0.1:4222 --no-durable',
      ),
    )
    .action(action(async () => (await import('../commands/run.js')).run));
}

export function addCheck(program: Command): void {
  program
    .command('check')
    .description('Say whether this code can run the stored actors, and what it would drop; changes nothing')
    .argument('<agents>', AGENTS)
    .addOption(label())
    .addOption(dataDir())
    .addOption(json())
    .addHelpText('after', examples('callboard check agents.ts --data-dir /var/lib/callboard && ./deploy.sh'))
    .action(action(async () => (await import('../commands/check.js')).check));
}

function partitionCount(text: string): number {
  const count = wholeNumber(text);
  if (count > MAX_PARTITIONS) throw new InvalidArgumentError(`It must be at most ${MAX_PARTITIONS}.`);
  return count;
}

export function addBackup(program: Command): void {
  const load = () => import('../commands/backup.js');
  program
    .command('export')
    .description('Write a backup of a system, whether or not it is running')
    .argument('<file>', 'a new file')
    .addOption(dataDir())
    .addOption(json())
    .addHelpText(
      'after',
      examples('callboard export monday.backup', 'callboard export monday.backup --nats nats://127.0.0.1:4222'),
    )
    .action(action(async () => (await load()).exportBackup));
  program
    .command('import')
    .description('Fill a new folder, or new streams on JetStream, from a backup')
    .argument('<file>', 'as `export` wrote it, from either kind of store')
    .addOption(dataDir())
    .option('--partitions <count>', "how many the new system has, by default the backup's", partitionCount)
    .addOption(json())
    .addHelpText(
      'after',
      examples(
        'callboard import monday.backup --data-dir restored',
        'callboard import monday.backup --nats nats://127.0.0.1:4222 --partitions 64',
      ),
    )
    .action(action(async () => (await load()).importBackup));
}

export function addToken(program: Command): void {
  const load = () => import('../commands/token.js');
  const token = program
    .command('token')
    .description("Add, list or remove a service's named tokens; a running service follows at once")
    .addHelpText('after', examples('callboard token add ana --rights view,approve', 'callboard token remove ana'));
  const subcommand = (usage: string, description: string, isDefault = false) =>
    token.command(usage, { isDefault }).description(description).addOption(tokensFlag()).addOption(dataDir());
  subcommand('list', 'List their names and rights (the default)', true)
    .addOption(json())
    .action(action(async () => (await load()).list));
  subcommand('add <name>', 'Make a token and print it, once; the audit trail names an approver by its name')
    .requiredOption(
      '--rights <rights>',
      'some of view, publish, approve, operate and chat, joined by commas',
      commaList,
    )
    .action(action(async () => (await load()).add));
  subcommand('remove <name>', 'Revoke a token').action(action(async () => (await load()).remove));
}

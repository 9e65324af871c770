import { type Command, Option } from 'commander';
import { commaList, Flag, pastTime, valued } from '../options.js';
import { action, dataDir, examples, FILES, json, limit, stale, withStandIn } from './shared.js';

export function addPublish(program: Command): void {
  program
    .command('publish')
    .description("Send files' events, in order, to NATS or to a running embedded system")
    .argument('<subject>', 'the NATS subject')
    .argument('<files...>', FILES)
    .addOption(valued('--nats <url>', 'the NATS server; without it, the system that runs on --data-dir'))
    .addOption(dataDir())
    .addOption(
      valued('--format <format>', 'the encoding on NATS').choices(['json', 'msgpack', 'protobuf']).default('json'),
    )
    .addOption(
      valued('--mode <mode>', 'the content mode on NATS').choices(['structured', 'binary']).default('structured'),
    )
    .addOption(
      new Flag('--no-durable', 'with --nats, publish even if no stream and no subscriber would get the events'),
    )
    .addOption(json())
    .addHelpText(
      'after',
      examples(
        'callboard publish doors.lobby badges.jsonl',
        'callboard publish doors.lobby badges.jsonl --nats nats://127.0.0.1:4222 --mode binary',
      ),
    )
    .action(action(async () => (await import('../commands/publish.js')).publish));
}

export function addInspect(program: Command): void {
  program
    .command('inspect')
    .description('Show actors, from the running system or else from its store')
    .argument('[agent]', "list only this agent's actors")
    .argument('[key]', 'show this one actor, with its output or failure, children, timers, calls and mail')
    .addOption(dataDir())
    .addOption(limit('actors'))
    .option('--after <key>', 'begin after this key; without an agent, after AGENT/KEY')
    .addOption(stale())
    .addOption(json())
    .addHelpText('after', examples('callboard inspect', 'callboard inspect door lobby --json'))
    .action(action(async () => (await import('../commands/inspect.js')).inspect));
}

const withTimes = (command: Command): Command =>
  command
    .option('--since <time>', 'in RFC 3339, or how long ago, such as 90s, 15m, 2h or 7d', pastTime)
    .option('--until <time>', 'the same', pastTime);

const withLetterFilter = (command: Command): Command =>
  withTimes(
    command
      .option('--agent <name>', "only this agent's")
      .option('--no-agent', 'only those whose agent is not known')
      .option('--key <key>', "only this actor's")
      .option('--code <code>', 'only those with this code, such as TURN_FAILED')
      .option('--type <type>', 'only events of this type')
      .option('--no-type', 'only those whose type is not known'),
  );

export function addDeadLetters(program: Command): void {
  const load = () => import('../commands/dead-letters.js');
  const deadLetters = program
    .command('dead-letters')
    .description('List, count, replay or discard the events that could not be applied')
    .addHelpText(
      'after',
      examples(
        'callboard dead-letters --limit 10',
        'callboard dead-letters count',
        'callboard dead-letters replay 0hb5rrkf0g0-3',
        'callboard dead-letters replay --agent order --code TURN_FAILED --since 2h',
        'callboard dead-letters discard --all --agents agents.ts',
      ),
    );
  withLetterFilter(deadLetters.command('list', { isDefault: true }))
    .description('List them, oldest first (the default)')
    .addOption(dataDir())
    .addOption(limit('dead letters'))
    .addOption(stale())
    .option('--after <id>', 'begin after this one')
    .option('--all', 'list them all, whatever --limit says')
    .addOption(json())
    .action(action(async () => (await load()).list));
  withLetterFilter(deadLetters.command('count'))
    .description('Count them by code, agent and type')
    .addOption(dataDir())
    .addOption(stale())
    .addOption(json())
    .action(action(async () => (await load()).count));
  const changes = { replay: 'Deliver their events again', discard: 'Remove them for good' };
  for (const name of ['replay', 'discard'] as const) {
    const command = withLetterFilter(deadLetters.command(name))
      .description(changes[name])
      .argument('[ids...]', 'as `list` shows them')
      .option('--all', 'every dead letter');
    if (name === 'replay') command.option('--force', 'also those that are OVERTAKEN, and could undo a later event');
    withStandIn(command, 'it takes').action(action(async () => (await load())[name]));
  }
}

export function addApprovals(program: Command): void {
  const load = () => import('../commands/approvals.js');
  const approvals = program
    .command('approvals')
    .description('List, approve or reject the tool calls that wait for a person')
    .addHelpText('after', examples('callboard approvals', "callboard approvals reject ID --reason 'no work order'"));
  approvals
    .command('list', { isDefault: true })
    .description('List them, oldest first (the default)')
    .addOption(dataDir())
    .addOption(limit('approvals'))
    .addOption(
      new Option('--order <order>', 'which come first; expiry is the next to expire').choices([
        'oldest',
        'newest',
        'expiry',
      ]),
    )
    .addOption(stale())
    .option('--after <id>', 'begin after this one')
    .addOption(json())
    .action(action(async () => (await load()).list));
  approvals
    .command('outcome')
    .description('Show who decided on a call, and how it then ended')
    .argument('<id>', "the call's id")
    .addOption(dataDir())
    .addOption(stale())
    .addOption(json())
    .action(action(async () => (await load()).outcome));
  const decisions = {
    approve: 'Let a call run, if the policy still consents',
    reject: 'Make a call fail with REJECTED',
  };
  for (const name of ['approve', 'reject'] as const) {
    const command = approvals
      .command(name)
      .description(decisions[name])
      .argument('<id>', 'as `list` shows it')
      .option('--by <name>', 'who decides, by default the user who runs this command')
      .option('--reason <text>', 'for the audit trail');
    withStandIn(command, 'it takes').action(action(async () => (await load())[name]));
  }
}

export function addAudit(program: Command): void {
  withTimes(program.command('audit'))
    .description(
      "Show why tools ran, or did not: the latest calls, each with its cause, decisions and result; and operators' acts",
    )
    .argument('[text]', "only where this is in the actor's key or the input, such as a door's name")
    .option('--agent <name>', "only this agent's")
    .option('--key <key>', "only this actor's")
    .option('--tool <name>', "only this tool's")
    .option('--call <id>', 'only this call')
    .option('--person <name>', "only this approver's or caller's")
    .option('--kind <kinds>', 'only these, with commas: decision, approval, execution, result, note, operation')
    .option('--outcome <outcomes>', 'only these, with commas, such as approved, deny or discardAll', commaList)
    .addOption(dataDir())
    .addOption(limit('calls, notes and acts').default(20))
    .addOption(stale())
    .addOption(json())
    .addHelpText(
      'after',
      examples(
        'callboard audit door-7 --since 2h',
        'callboard audit --person ana --outcome approved --since 7d',
        'callboard audit --tool door.unlock --json',
      ),
    )
    .action(action(async () => (await import('../commands/audit.js')).audit));
}

export function addChat(program: Command): void {
  const command = program
    .command('chat')
    .description('Talk to a chat agent, a line a message; Ctrl-C cancels a message, Ctrl-D ends')
    .argument('[agent]', 'needed if there are several')
    .option('--conversation <name>', 'which of your conversations to go on with', 'default');
  withStandIn(command, 'the chat lasts')
    .addHelpText(
      'after',
      examples('callboard chat assistant', 'callboard chat --agents agents.ts --policy policy.wasm'),
    )
    .action(action(async () => (await import('../commands/chat.js')).chat));
}

import { type Command, Option } from 'commander';
import { wholeNumber } from '../options.js';
import { action, examples, withStandIn } from './shared.js';

const load = () => import('../commands/actor.js');

const timeout = (description: string) => new Option('--timeout-ms <ms>', description).argParser(wholeNumber);

export const onActor = (program: Command, name: string, description: string): Command =>
  program
    .command(name)
    .description(description)
    .argument('<agent>', "the agent's name")
    .argument('<key>', "the actor's key");

export function addStart(program: Command): void {
  const command = onActor(program, 'start', 'Start an actor; again with equal input, it does nothing')
    .argument('[input]', "the machine's input, in JSON")
    .addOption(timeout('how long to wait for the start, by default 30000'));
  withStandIn(command, 'it takes')
    .addHelpText('after', examples(`callboard start order o1 '{"items": ["tea"]}'`))
    .action(action(async () => (await load()).start));
}

export function addSend(program: Command): void {
  const command = onActor(program, 'send', 'Send an event to one actor, or ask it')
    .argument('<event>', 'its type, or JSON: {"type", "data"}, or for a plain agent {"type", ...fields}')
    .option('--id <id>', "the event's id; a repeat of it is dropped")
    .option('--ask', "wait for the actor's reply, and print it")
    .addOption(timeout('how long --ask waits, by default 30000'));
  withStandIn(command, 'it takes')
    .addHelpText(
      'after',
      examples(
        `callboard send door lobby '{"type": "door.requested", "data": {"badge": "b1"}}'`,
        `callboard send order o1 '{"type": "pay", "amount": 25}' --id payment-7`,
        'callboard send order o1 total --ask',
      ),
    )
    .action(action(async () => (await load()).send));
}

export function addBroadcast(program: Command): void {
  const command = program
    .command('broadcast')
    .description("Send an event once to each of an agent's running actors")
    .argument('<agent>', "the agent's name")
    .argument('<event>', 'its type, or JSON, as for send')
    .option('--state <state>', 'only to those in this state, such as open or open.alarmed')
    .option('--tag <tag>', 'only to those in a state with this tag')
    .option('--prefix <prefix>', 'only to those whose keys begin with this')
    .option('--id <id>', "the event's id; a repeat of it is dropped");
  withStandIn(command, 'it takes')
    .addHelpText('after', examples('callboard broadcast door door.locked --state open --prefix east/'))
    .action(action(async () => (await load()).broadcast));
}

export function addResult(program: Command): void {
  const command = onActor(program, 'result', "Print an actor's output, now or when it finishes").addOption(
    timeout('how long to wait, by default for as long as the actor takes'),
  );
  withStandIn(command, 'it waits')
    .addHelpText('after', examples('callboard result order o1 --timeout-ms 60000'))
    .action(action(async () => (await load()).result));
}

export function addResume(program: Command): void {
  withStandIn(onActor(program, 'resume', "Try a failed actor's turn again now, or let a stopped one go on"), 'it takes')
    .addHelpText('after', examples('callboard resume order o1'))
    .action(action(async () => (await load()).resume));
}

export function addPurge(program: Command): void {
  withStandIn(
    onActor(program, 'purge', 'Erase an actor, with its mail, calls, dead letters and audit records'),
    'it takes',
  )
    .addHelpText('after', examples('callboard purge customer ann@example.com'))
    .action(action(async () => (await load()).purge));
}

export function addCompact(program: Command): void {
  const command = program
    .command('compact')
    .description("Remove the bytes of purged actors from the system's files now");
  withStandIn(command, 'it takes')
    .addHelpText('after', examples('callboard compact --data-dir /var/lib/callboard'))
    .action(action(async () => (await load()).compact));
}

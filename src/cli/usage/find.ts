import { type Command, Option } from 'commander';
import { STATUSES } from '../../actor/status.js';
import { wholeNumber } from '../options.js';
import { onActor } from './actor.js';
import { action, dataDir, examples, json, limit, stale } from './shared.js';

const load = () => import('../commands/find.js');

export function addActors(program: Command): void {
  program
    .command('actors')
    .description('Find or count actors, in the running system or else in its store')
    .argument('[agent]', "only this agent's actors")
    .option('--state <state>', 'in this state, such as open or open.alarmed')
    .option('--tag <tag>', 'in a state with this tag')
    .addOption(new Option('--status <status>', 'with this status').choices(STATUSES))
    .option('--prefix <text>', 'whose key begins with this')
    .option('--contains <text>', 'whose key has this in it, in upper or lower case')
    .option('--after <key>', 'begin after this key; without an agent, after AGENT/KEY')
    .addOption(
      new Option('--count', 'count them all, by state, tag and status').conflicts([
        'state',
        'tag',
        'status',
        'prefix',
        'contains',
        'after',
      ]),
    )
    .addOption(limit('actors'))
    .addOption(dataDir())
    .addOption(stale())
    .addOption(json())
    .addHelpText(
      'after',
      examples(
        'callboard actors order --state awaitingPayment',
        'callboard actors --status failed',
        'callboard actors order --count',
      ),
    )
    .action(action(async () => (await load()).actors));
}

export function addHistory(program: Command): void {
  onActor(program, 'history', "Show an actor's latest turns, newest first")
    .addOption(limit('turns'))
    .addOption(new Option('--before <number>', 'begin before the turn with this number').argParser(wholeNumber))
    .addOption(dataDir())
    .addOption(stale())
    .addOption(json())
    .addHelpText('after', examples('callboard history order o1 --limit 10'))
    .action(action(async () => (await load()).history));
}

export function addWatch(program: Command): void {
  onActor(program, 'watch', 'Show what an actor does with each event, as it happens')
    .addOption(new Option('--limit <count>', 'end after this many turns').argParser(wholeNumber))
    .addOption(dataDir())
    .addOption(json())
    .addHelpText('after', examples('callboard watch order o1', 'callboard watch door lobby --json'))
    .action(action(async () => (await load()).watch));
}

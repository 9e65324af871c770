import type { Command } from 'commander';
import { action, dataDir, examples, json, stale, withStandIn } from './shared.js';

const load = () => import('../commands/subscriptions.js');

export function addSubscriptions(program: Command): void {
  const subscriptions = program
    .command('subscriptions')
    .description('List the durable subscriptions with their backlogs, or remove one')
    .addHelpText('after', examples('callboard subscriptions', 'callboard subscriptions remove orders-table'));
  subscriptions
    .command('list', { isDefault: true })
    .description('List them, by name (the default)')
    .addOption(stale())
    .addOption(dataDir())
    .addOption(json())
    .action(action(async () => (await load()).list));
  withStandIn(subscriptions.command('remove <name>'), 'that takes')
    .description('Delete one, with the events that wait for it')
    .action(action(async () => (await load()).remove));
}

import type { Command } from 'commander';
import { commaList, Flag, valued, wholeNumber } from '../options.js';
import { jetStreamDomainFlag } from '../service/flags.js';
import { AGENTS, action, dataDir, examples, FILES, json, noDurable, policy, timeZone, workers } from './shared.js';

export function addInit(program: Command): void {
  program
    .command('init')
    .description('Write a new project with one agent, its policy and its test; overwrites nothing')
    .argument('[folder]', 'where, made if need be', '.')
    .addOption(json())
    .addHelpText('after', examples('callboard init my-agents'))
    .action(action(async () => (await import('../commands/init.js')).init));
}

export function addReplay(program: Command): void {
  program
    .command('replay')
    .description('Run recorded events through agents, on their own clock, in a scratch store')
    .argument('<agents>', AGENTS)
    .argument('<files...>', FILES)
    .addOption(valued('--subject <subject>', 'route as if published here, not to every agent that knows the type'))
    .addOption(policy())
    .addOption(timeZone())
    .option('--compare <policy>', 'list the calls on which this policy differs from --policy')
    .option('--list-calls', 'list each tool call, with its decision')
    .addOption(
      new Flag('--strict', 'exit with 1 if there is a bad line, a dead letter, a failed actor or a difference'),
    )
    .addOption(json())
    .addHelpText(
      'after',
      examples(
        'callboard replay agents.ts monday.jsonl tuesday.jsonl',
        'callboard replay agents.ts day.jsonl --policy current.wasm --compare next.wasm',
        'zcat day.jsonl.gz | callboard replay agents.ts - --subject doors.lobby --json',
      ),
    )
    .action(action(async () => (await import('../commands/replay.js')).replay));
}

export function addBench(program: Command): void {
  program
    .command('bench')
    .description('Load-test agents on real shards, in a scratch store, running no tool')
    .argument('<agents>', AGENTS)
    .argument('[files...]', "recorded events, as for replay; without any, they are generated from the agents' schemas")
    .option('--events <count>', 'how many measure the throughput', wholeNumber, 100_000)
    .option(
      '--rate <count>',
      'events a second for the latency, by default half the throughput, up to 20000',
      wholeNumber,
    )
    .option('--seconds <count>', 'how long to hold that rate', wholeNumber, 5)
    .option('--agent <names>', 'send events only to these agents, joined by commas', commaList)
    .option('--actors <count>', 'for each agent, in generated events, by default 1000', wholeNumber)
    .option('--seed <number>', 'of the generated events, by default 1', wholeNumber)
    .option('--subject <subject>', 'route a recording as if published here, not to every agent that knows the type')
    // It has no variable: one that is set for the production service must not point a load test at its server.
    .option('--nats <url>', 'a NATS server to put the load on, under a scratch name')
    .addOption(jetStreamDomainFlag())
    .addOption(noDurable())
    .option('--scratch-dir <folder>', "where the scratch store is made, by default the system's temporary folder")
    .addOption(workers())
    .addOption(policy())
    .addOption(timeZone())
    .option('--timeout-ms <ms>', 'give up when the agents take no event for this long', wholeNumber, 20_000)
    .addOption(json())
    .addHelpText(
      'after',
      examples(
        'callboard bench agents.ts --actors 10000',
        'callboard bench agents.ts day.jsonl --policy policy.wasm --rate 5000',
        'callboard bench agents.ts --nats nats://127.0.0.1:4222 --json',
      ),
    )
    .action(action(async () => (await import('../commands/bench.js')).bench));
}

export function addManifest(program: Command): void {
  program
    .command('manifest')
    .description("Show each agent's id, subjects, events, tools and channels")
    .argument('[agents]', `${AGENTS}; without it, the running system is asked`)
    .addOption(dataDir())
    .addOption(valued('--name <name>', "with a module, the system's name, by default callboard"))
    .addOption(valued('--trust-domain <domain>', "with a module, that of the agents' ids, by default callboard.local"))
    .addOption(json())
    .addHelpText('after', examples('callboard manifest agents.ts', 'callboard manifest --json'))
    .action(action(async () => (await import('../commands/manifest.js')).manifest));
}

export function addMcp(program: Command): void {
  program
    .command('mcp')
    .description('Serve MCP on standard input and output: generators, an event checker, and a view of a running system')
    .addOption(valued('--data-dir <folder>', 'also offer the system that runs on this folder'))
    .addOption(new Flag('--read-only', 'do not offer sending events to it'))
    .addHelpText('after', examples('callboard mcp', 'callboard mcp --data-dir /var/lib/callboard --read-only'))
    .action(action(async () => (await import('../commands/mcp.js')).mcp));
}

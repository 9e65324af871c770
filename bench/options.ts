import { readFileSync } from 'node:fs';
import { Command, InvalidArgumentError, Option } from 'commander';
import { CALL_CONTENDERS } from './calls/contenders.js';
import { FAMILY_CONTENDERS } from './contenders/family.js';
import { CONTENDERS } from './contenders/index.js';
import { FEATURE_CONTENDERS } from './features/contenders.js';
import { COMMAND_LINE } from './interfaces/command-line.js';
import { INTERFACE_CONTENDERS } from './interfaces/contenders.js';
import type { Report } from './report.js';
import { versionOf } from './servers.js';

/** The producer holds a whole round's frames in one buffer of under 2 GiB, and a round may be four times this. */
const MAX_EVENTS = 800_000;
const MAX_SIZE = 100_000_000;
const ACTORS = ['10000', '100000', '1000000'];
const SUITES = [
  'throughput',
  'latency',
  'startup',
  'calls',
  'features',
  'interfaces',
  'scale',
  'memory',
  'overload',
  'cluster',
  'size',
  'methods',
  'streams',
] as const;

export type Suite = (typeof SUITES)[number];

/** What `--only` may name, with the suites that it then runs unless `--suite` is given. */
const NAMED: { suites: Suite[]; contenders: { name: string; description: string }[] }[] = [
  { suites: ['throughput', 'latency'], contenders: CONTENDERS },
  { suites: ['calls'], contenders: CALL_CONTENDERS },
  { suites: ['features'], contenders: [...FEATURE_CONTENDERS, ...FAMILY_CONTENDERS] },
  { suites: ['interfaces'], contenders: [...INTERFACE_CONTENDERS, COMMAND_LINE] },
];

export interface Options {
  suite: readonly Suite[];
  only?: string[];
  events: number;
  rounds: number;
  quick?: boolean;
  actors: number;
  size: number;
  seconds: number;
  conversations: number;
  replies: [seconds: number, piecesPerSecond: number][];
  jetstream?: boolean;
  natsServer?: string[];
  nodeFlags?: string[];
  json?: boolean;
  markdown?: boolean;
  svg?: string;
  from?: Report;
}

export function parseOptions(): Options {
  const names = NAMED.flatMap(({ contenders }) => contenders.map(({ name }) => name));
  const given = new Command('npm run bench --')
    .description('Measures callboard beside other ways to run the same machine. docs/performance.md has the method.')
    .option('--suite <names>', `of ${SUITES.join(', ')}; or all (default: the first four)`, someOf([...SUITES, 'all']))
    .option('--only <names>', 'contenders to run; without --suite, in the suites that list them below', someOf(names))
    .option('--events <n>', 'events in each round; slow contenders take a share', wholeNumberUpTo(MAX_EVENTS), 200_000)
    .option('--rounds <n>', 'measured rounds, after the warm-up', wholeNumberUpTo(1000), 5)
    .addOption(
      new Option('--quick', 'one short round; without --suite or --only, of calls alone').implies({ rounds: 1 }),
    )
    .addOption(
      new Option('--actors <n>', 'the most for scale and methods; a tenth for memory')
        .choices(ACTORS)
        .default('1000000'),
    )
    .option(
      '--size <actors>',
      'for the size suite; each has 859 bytes of state',
      wholeNumberUpTo(MAX_SIZE, 100),
      5_000_000,
    )
    .option('--seconds <n>', 'how long overload lasts', wholeNumberUpTo(3600), 60)
    .option('--conversations <n>', 'that stream at once in the streams suite', wholeNumberUpTo(10_000), 1000)
    .option(
      '--replies <kinds>',
      'for the streams suite: seconds a reply, and pieces a second',
      repliesIn,
      repliesIn('30x2,10x2,10x5'),
    )
    .option('--jetstream', 'run the methods and streams suites on JetStream too')
    .option('--nats-server <program>', 'a further server for the cluster suite; may be repeated', addServer)
    .option('--node-flags <flags>', "for each contender's process, such as --node-flags=--cpu-prof", words)
    .option('--json', 'print the report as JSON')
    .addOption(new Option('--markdown', 'print the tables as Markdown').conflicts('json'))
    .option('--svg <file>', 'also write a bar chart of the headline rows')
    .option('--from <file>', 'measure nothing, and take the report that --json printed', savedReport)
    .addHelpText('after', NAMED.map(listOf).join('\n'))
    .parse()
    .opts();
  const suite = given.suite?.includes('all') ? SUITES : (given.suite ?? defaultSuites(given));
  return { ...given, suite, actors: Number(given.actors) } as Options;
}

function defaultSuites({ only, quick }: Pick<Options, 'only' | 'quick'>): Suite[] {
  if (!only) return quick ? ['calls'] : SUITES.slice(0, 4);
  const named = NAMED.filter(({ contenders }) => contenders.some(({ name }) => only.includes(name)));
  return named.flatMap(({ suites }) => suites);
}

function listOf({ suites, contenders }: (typeof NAMED)[number]): string {
  const lines = contenders.map(({ name, description }) => `  ${name.padEnd(23)}${description}`);
  return [`\nContenders of ${suites.join(' and ')}:`, ...lines].join('\n');
}

function someOf(known: string[]): (text: string) => string[] {
  return (text) => {
    const chosen = text.split(',').map((name) => name.trim());
    if (chosen.every((name) => known.includes(name))) return chosen;
    throw new InvalidArgumentError(`Choose from ${known.join(', ')}, separated by commas.`);
  };
}

function repliesIn(text: string): Options['replies'] {
  if (!/^[1-9]\d*x[1-9]\d*(,[1-9]\d*x[1-9]\d*)*$/.test(text))
    throw new InvalidArgumentError('Give them as in 30x2,10x5.');
  return text.split(',').map((kind) => kind.split('x').map(Number) as [number, number]);
}

function words(text: string): string[] {
  return text.split(' ').filter(Boolean);
}

function wholeNumberUpTo(max: number, min = 1): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

/** Tried now, rather than after the other suites have run. */
function addServer(program: string, earlier: string[] = []): string[] {
  try {
    versionOf(program);
    return [...earlier, program];
  } catch (error) {
    throw new InvalidArgumentError(`It does not run: ${(error as Error).message}`);
  }
}

function savedReport(file: string): Report {
  try {
    const report = JSON.parse(new TextDecoder().decode(readFileSync(file)));
    if (report?.hardware) return report;
    throw new Error('it names no hardware');
  } catch (error) {
    const advice = 'Save one in UTF-8 with `npm run --silent bench -- --json`.';
    throw new InvalidArgumentError(`It is not a report: ${(error as Error).message}. ${advice}`);
  }
}

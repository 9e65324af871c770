import type { Command } from 'commander';
import { Flag, valued, wholeNumber } from '../options.js';

export const AGENTS = 'the module that exports the agents, in JavaScript or TypeScript';
export const FILES =
  'CloudEvents in JSON: one a line, a batch array, or objects one after another; - is standard input';

export const json = () => new Flag('--json', 'print the result as JSON');
export const dataDir = () => valued('--data-dir <folder>', 'the folder of the embedded store, by default .callboard');
export const policy = () =>
  valued('--policy <policy>', "compiled Rego (a .wasm file or a bundle), or an OPA server's URL");
export const timeZone = () => valued('--time-zone <zone>', "of the policy's local time, by default this machine's");
export const workers = () =>
  valued('--workers <count>', 'shard threads, by default one for each core, up to 8').argParser(wholeNumber);
export const noDurable = () => new Flag('--no-durable', 'keep no state after a stop; with --nats, use core NATS');
export const stale = () =>
  new Flag('--stale', 'answer from the last commit, without waiting for events that came before');
export const limit = (what: string) =>
  valued('--limit <count>', `the most ${what} to list`).argParser(wholeNumber).default(100);

/** The options of a command that runs the agents itself if no system is running. */
export function withStandIn(command: Command, howLong: string): Command {
  return command
    .addOption(dataDir())
    .addOption(valued('--agents <module>', `if no system is running, run these agents for as long as ${howLong}`))
    .addOption(policy())
    .addOption(timeZone())
    .addOption(json());
}

export const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;

/** A command's result is its exit code. Its module is loaded only when it runs, so that help is quick. */
export function action<Args extends unknown[]>(load: () => Promise<(...args: Args) => Promise<number>>) {
  return async (...args: Args): Promise<void> => {
    process.exitCode = await (await load())(...args);
  };
}

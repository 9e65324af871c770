import { dirname, resolve } from 'node:path';
import type { Command, Option } from 'commander';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { isRecord } from '../../base/settings.js';
import { readJsonFile } from './text-file.js';

const NAMES_A_PATH = /<(file|folder|module|policy)>/;

/** Sets, from the file of `--config`, the options that neither a flag nor a variable has set. */
export function applyConfigFile(command: Command): void {
  const path: string | undefined = command.opts().config;
  if (path === undefined) return;
  const refuse = (problem: string) => new CallboardError('INVALID_OPTION', `${path}: ${problem}`);
  const settings = readJsonFile(path, '--config');
  if (!isRecord(settings)) throw refuse('expected an object, such as {"port": 8080}.');
  const options = new Map(command.options.map((option) => [option.attributeName(), option]));
  options.delete('config');

  for (const [name, given] of Object.entries(settings)) {
    const option = options.get(name);
    if (!option) throw refuse(`unknown setting ${quote(name)}. It takes ${[...options.keys()].join(', ')}.`);
    if (given === null) continue;
    let value: unknown;
    try {
      value = valueFor(option, given, dirname(path));
    } catch (error) {
      throw refuse(`${quote(name)} is wrong. ${messageOf(error)}`);
    }
    const source = command.getOptionValueSource(name);
    if (source !== 'cli' && source !== 'env') command.setOptionValueWithSource(name, value, 'config');
  }
}

/** A setting goes through its flag's own parser. No message shows it, since it may be a secret. */
function valueFor(option: Option, given: unknown, folder: string): unknown {
  if (!option.required) {
    if (typeof given !== 'boolean') throw new Error('It must be true or false.');
    return given;
  }
  const items = [given].flat();
  if (given === '' || !items.every((item) => typeof item === 'string' || typeof item === 'number')) {
    throw new Error('It must be text that is not empty, a number, or a list of them.');
  }
  const text = items.join(',');
  if (NAMES_A_PATH.test(option.flags) && !text.includes('://')) return resolve(folder, text);
  const value: unknown = option.parseArg ? option.parseArg(text, undefined) : text;
  return option.long === '--svid-federated' ? bundlesIn(folder, value as Record<string, string[]>) : value;
}

const bundlesIn = (folder: string, byDomain: Record<string, string[]>): Record<string, string[]> =>
  Object.fromEntries(
    Object.entries(byDomain).map(([domain, paths]) => [domain, paths.map((path) => resolve(folder, path))]),
  );

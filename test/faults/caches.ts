// What can happen to the files in a node's `dataDir`.
import {
  closeSync,
  cpSync,
  existsSync,
  openSync,
  readdirSync,
  rmSync,
  statSync,
  truncateSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import type { Dice } from '../simulator/dice.js';

const BLOCK_BYTES = 4096;

function filesIn(folder: string): string[] {
  if (!existsSync(folder)) return [];
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name));
  return paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile()).sort();
}

/** The whole folder, or some of its files. */
export function wipe(folder: string, dice: Dice): void {
  const paths = dice.chance(0.5) ? [folder] : filesIn(folder).filter(() => dice.chance(0.5));
  // A running node may add a file while the folder is being emptied.
  for (const path of paths) rmSync(path, { recursive: true, force: true, maxRetries: 10 });
}

function overwrite(file: string, at: number, bytes: Uint8Array): void {
  const fd = openSync(file, 'r+');
  writeSync(fd, bytes, 0, bytes.length, at);
  closeSync(fd);
}

const noise = (dice: Dice): Uint8Array => Uint8Array.from({ length: BLOCK_BYTES }, () => dice.between(0, 255));

/** What shows when a file is opened. */
const DAMAGE: Record<string, (file: string, size: number, dice: Dice) => void> = {
  emptied: (file) => truncateSync(file),
  cutShort: (file, size, dice) => truncateSync(file, dice.between(0, size)),
  noiseAtStart: (file, _, dice) => overwrite(file, 0, noise(dice)),
};

/** Does one kind of damage to about half of the files, and returns its name. */
export function damage(folder: string, dice: Dice): string {
  const [kind, harm] = dice.pick(Object.entries(DAMAGE));
  for (const file of filesIn(folder).filter(() => dice.chance(0.5))) harm(file, statSync(file).size, dice);
  return kind;
}

/** Makes `to` a copy of `from`, as a backup program would: with new files, and without sockets. */
export function copy(from: string, to: string): void {
  rmSync(to, { recursive: true, force: true, maxRetries: 10 });
  if (existsSync(from)) cpSync(from, to, { recursive: true, filter: (path) => !statSync(path).isSocket() });
}

import { execFileSync } from 'node:child_process';
import { findProgram, TOOLS_DIR } from '../test/support/debian.js';
import { natsServerPath } from '../test/support/nats-binary.js';

export function versionOf(program: string): string {
  return execFileSync(program, ['--version'], { encoding: 'utf8' }).replace(/^nats-server: v|\s/g, '');
}

/** From 2.11 on, a server drops plain publishes when too many wait to be stored. Earlier ones refuse the setting. */
export async function roomForWaiting(messages: number): Promise<string | undefined> {
  const hasLimit = versionOf(await natsServerPath()).localeCompare('2.11', 'en', { numeric: true }) >= 0;
  return hasLimit ? `jetstream { max_buffered_msgs: ${messages} }` : undefined;
}

/** By version: the server that the tests fetched, the one on PATH, and those named. */
export async function serverPrograms(named: string[] = []): Promise<Map<string, string>> {
  const programs = [findProgram('nats-server', [TOOLS_DIR]) ?? [], await natsServerPath(), named].flat();
  return new Map(programs.map((program) => [versionOf(program), program]));
}

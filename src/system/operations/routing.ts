import { partitionOf } from '../../agent/keys.js';
import { partitionOfId } from '../../partition/meta.js';
import type { RunOptions } from '../../shard/host/commands.js';
import type { ShardCommand } from '../../shard/messages.js';
import type { Readable } from './listings.js';

// How an operation finds the partition that has its actor or record.

export const partitionFor = ({ program }: Readable, key: string): number => partitionOf(key, program.partitions.length);

export function onActor<Result>(
  from: Readable,
  command: ShardCommand & { agent: string; key: string },
  options?: RunOptions,
) {
  from.sender.checkActor(command.agent, command.key);
  return from.input.run(partitionFor(from, command.key), command, options) as Promise<Result>;
}

/** Tries the partition named in the record's id, and then all others, as an import may have moved the record. */
export async function onRecord(
  from: Readable,
  command: ShardCommand & { id: string },
  missing: (id: unknown) => Error,
) {
  const { partitions } = from.program;
  const maker = partitionOfId(command.id);
  const isIn = (partition: number): Promise<boolean> =>
    from.input.run(partition, command).then(
      () => true,
      (error) => (error.code === 'NOT_FOUND' ? false : Promise.reject(error)),
    );
  if (maker < 0) throw missing(command.id);
  if (maker < partitions.length && (await isIn(maker))) return;
  const found = await Promise.all(partitions.filter((partition) => partition !== maker).map(isIn));
  if (!found.includes(true)) throw missing(command.id);
}

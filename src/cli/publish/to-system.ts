import { CallboardError, type ErrorCode } from '../../base/errors.js';
import type { GoodEntry } from '../event-files.js';
import { folderOf, reachRunning, type Whereabouts } from '../reach.js';
import type { Destination } from './destination.js';

const ONE_EVENT_CODES: readonly ErrorCode[] = ['INVALID_EVENT', 'LIMIT_EXCEEDED', 'UNSTORABLE_VALUE'];

export async function toSystem(where: Whereabouts, subject: string): Promise<Destination> {
  const system = await reachRunning(where, 'publish to a server with --nats');
  const before = await system.stats();
  return {
    name: `the system on ${folderOf(where)}`,
    async send(entries) {
      const refused = new Map<GoodEntry, string>();
      await Promise.all(
        entries.map((entry) =>
          system.publish(subject, entry.event).catch((error) => {
            if (!(error instanceof CallboardError && ONE_EVENT_CODES.includes(error.code))) throw error;
            refused.set(entry, error.message);
          }),
        ),
      );
      return refused;
    },
    unheard: async () => (await system.stats()).accepted === before.accepted,
    close: () => system.close(),
  };
}

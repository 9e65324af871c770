import { messageOf } from '../../base/errors.js';
import { encodeEvent } from '../../event/encode.js';
import type { Identity } from '../../identity/identity.js';
import { signEvent } from '../../identity/sign-event.js';
import type { GoodEntry } from '../event-files.js';
import type { Destination } from './destination.js';

/** The same destination, with each event signed for the subject on its way there. */
export function signing(destination: Destination, identity: Identity, subject: string): Destination {
  return {
    ...destination,
    async send(entries) {
      const refused = new Map<GoodEntry, string>();
      const originals = new Map<GoodEntry, GoodEntry>();
      for (const entry of entries) {
        try {
          const event = signEvent(entry.event, { identity, subject });
          originals.set({ ...entry, event, bytes: Buffer.from(encodeEvent(event).body) }, entry);
        } catch (error) {
          refused.set(entry, messageOf(error));
        }
      }
      for (const [signed, reason] of await destination.send([...originals.keys()]))
        refused.set(originals.get(signed)!, reason);
      return refused;
    },
  };
}

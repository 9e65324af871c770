import { useState } from 'preact/hooks';
import { type ActorName, request } from '../api.js';
import { Confirm } from '../confirm.js';
import { abridged } from '../format.js';
import { goTo } from '../place.js';
import type { Session } from '../session.js';

/** Nothing brings an erased actor back, so this asks twice. The second time, a double click cannot answer. */
export function Purge({ actor, say }: { actor: ActorName } & Pick<Session, 'say'>) {
  const [asked, setAsked] = useState(0);
  const name = `${actor.agent} / ${abridged(actor.key)}`;

  async function purge(): Promise<void> {
    await request('api/purge', actor);
    say(`Purged ${name}.`);
    goTo('actors', { agent: actor.agent });
  }

  const close = (question: number) => () => setAsked((now) => (now === question ? 0 : now));
  return (
    <div class="actions">
      <button type="button" class="bad" onClick={() => setAsked(1)}>
        Purge
      </button>
      {asked === 1 && (
        <Confirm title={`Purge ${name}?`} verb="Go on" tone="bad" act={async () => setAsked(2)} onClose={close(1)}>
          <p>
            This erases the actor with its timers, mail, calls, history and dead letters, and its data in the audit
            trail. The trail keeps that you purged it.
          </p>
        </Confirm>
      )}
      {asked === 2 && (
        <Confirm title={`Erase ${name} for good?`} verb="Purge" tone="bad" act={purge} onClose={close(2)}>
          <label class="check">
            <input type="checkbox" required /> I know that this cannot be undone.
          </label>
        </Confirm>
      )}
    </div>
  );
}

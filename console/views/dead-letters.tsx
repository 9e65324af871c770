import { useState } from 'preact/hooks';
import { type DeadLetter, request, staleRead } from '../api.js';
import { plain } from '../format.js';
import { useLive } from '../live.js';
import { ActorLink, Badge, Code, Confirm, Empty, Loaded, Time } from '../parts.js';
import type { Session } from '../session.js';
import { PAGE_SIZE, Pages } from './pages.js';

/** In JSON its bytes are base64. */
type Letter = Omit<DeadLetter, 'bytes'> & { bytes?: string };

const REPLAYED = 'Replayed. If it fails again, it comes back as a new dead letter.';

const CHANGES = {
  replay: {
    path: 'replay',
    verb: 'Replay',
    tone: 'good',
    effect: 'The event is delivered again, to the actor as it is now.',
    done: REPLAYED,
  },
  force: {
    path: 'replay?force=true',
    verb: 'Force replay',
    tone: 'bad',
    effect: 'A later event has overtaken this one. Delivered now, it could undo what that one did.',
    done: REPLAYED,
  },
  discard: {
    path: 'discard',
    verb: 'Discard',
    tone: 'bad',
    effect: 'The event is removed for good.',
    done: 'Discarded.',
  },
} as const;

type Change = keyof typeof CHANGES;

const textOf = (base64: string): string =>
  new TextDecoder().decode(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)));

export function DeadLetters({ query, caller, say }: Session) {
  const letters = useLive<Letter[]>(staleRead('api/dead-letters', { limit: PAGE_SIZE, after: query.after }));
  const [choice, choose] = useState<{ letter: Letter; change: Change }>();
  const mayOperate = caller.rights.includes('operate');

  async function act({ id }: Letter, change: Change): Promise<void> {
    await request(`api/dead-letters/${encodeURIComponent(id)}/${CHANGES[change].path}`, {}).finally(letters.refresh);
    say(CHANGES[change].done);
  }

  return (
    <>
      {!mayOperate && <p class="notice quiet">To replay or discard, you need the right to operate.</p>}
      <Loaded live={letters}>
        {(all) => (
          <>
            {all.length === 0 && <Empty>There are no {query.after && 'more '}dead letters.</Empty>}
            {all.map((letter) => (
              <Entry
                key={letter.id}
                letter={letter}
                choose={mayOperate ? (change) => choose({ letter, change }) : undefined}
              />
            ))}
            <Pages view="dead-letters" query={query} items={all} first="Oldest" next="Newer" />
          </>
        )}
      </Loaded>
      {choice && (
        <Confirm
          {...CHANGES[choice.change]}
          title={`${choice.change === 'discard' ? 'Discard' : 'Replay'} ${choice.letter.event?.type ?? 'this message'}?`}
          act={() => act(choice.letter, choice.change)}
          onClose={() => choose(undefined)}
        >
          <p class="why">{plain(choice.letter.reason)}</p>
          <p>{CHANGES[choice.change].effect}</p>
        </Confirm>
      )}
    </>
  );
}

function Entry({ letter, choose }: { letter: Letter; choose: ((change: Change) => void) | undefined }) {
  const { id, time, code, reason, stack, agent, key, subject, event, bytes } = letter;
  const [open, setOpen] = useState(false);
  return (
    <article class="card letter" aria-label={`Dead letter ${id}`}>
      <header>
        <h2>{plain(event?.type ?? 'A refused message')}</h2>
        <Badge tone="bad">{code}</Badge>
      </header>
      <p class="muted">
        <Time at={time} /> ·{' '}
        {agent !== undefined && key !== undefined ? <ActorLink agent={agent} actorKey={key} /> : agent}
        {subject && ` on ${plain(subject)}`}
      </p>
      <p class="why">{plain(reason)}</p>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>Event and details</summary>
        {open && (
          <>
            <Code label="Event" value={event ?? textOf(bytes ?? '')} />
            {stack && <Code label="Stack" value={stack} />}
            <p class="muted mono">{id}</p>
          </>
        )}
      </details>
      {choose && (
        <div class="actions">
          <button type="button" class="bad" onClick={() => choose('discard')}>
            Discard
          </button>
          <button type="button" onClick={() => choose(code === 'OVERTAKEN' ? 'force' : 'replay')}>
            Replay
          </button>
        </div>
      )}
    </article>
  );
}

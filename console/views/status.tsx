import { useState } from 'preact/hooks';
import { type ActorView, type ChildView, request } from '../api.js';
import { plain } from '../format.js';
import { Badge, Code, Confirm, Time, type Tone } from '../parts.js';
import type { Session } from '../session.js';

type Status = ActorView['status'] | ChildView['status'];

const TONES: Record<Status, Tone> = {
  active: 'quiet',
  done: 'good',
  failed: 'bad',
  error: 'bad',
  stopped: 'warn',
  parked: 'warn',
};

/** Nothing for the usual `active`, so that the others stand out. */
export const StatusBadge = ({ status }: { status: Status }) =>
  status === 'active' ? null : <Badge tone={TONES[status]}>{status}</Badge>;

interface StatusProps extends Pick<Session, 'caller' | 'say'> {
  actor: { agent: string; key: string };
  view: ActorView;
  refresh(): void;
}

/** Why an actor takes no events, and the way to make it go on. */
export function StatusNotice({ actor, view: { status, parked = '', failure }, caller, say, refresh }: StatusProps) {
  const [asking, ask] = useState(false);
  if (status === 'active') return null;
  if (status === 'done') return <p class="notice good">Done: it has finished, and takes no more events.</p>;
  if (status === 'parked') return <p class="notice bad">Parked: {plain(parked)}</p>;

  async function resume(): Promise<void> {
    await request('api/resume', actor).finally(refresh);
    say('Resumed. If it fails again, this page says so.');
  }

  return (
    <section class="card" aria-label="Status">
      <p class="notice bad">
        {status === 'failed'
          ? 'Failed: its turn is tried again from time to time, and its mail waits.'
          : 'Stopped by its supervisor: its events become dead letters.'}
      </p>
      {failure && <Failure {...failure} />}
      {caller.rights.includes('operate') ? (
        <div class="actions">
          <button type="button" onClick={() => ask(true)}>
            Resume
          </button>
        </div>
      ) : (
        <p class="muted">To resume it, you need the right to operate.</p>
      )}
      {asking && (
        <Confirm
          title={`Resume ${actor.agent} / ${actor.key}?`}
          verb="Resume"
          tone="good"
          act={resume}
          onClose={() => ask(false)}
        >
          <p>
            {failure
              ? 'The turn that failed is tried again now.'
              : 'It takes events again, and its timers and calls go on.'}
          </p>
        </Confirm>
      )}
    </section>
  );
}

const Failure = ({ code, reason, stack, type, since, attempts }: NonNullable<ActorView['failure']>) => (
  <>
    <p class="why">{plain(reason)}</p>
    <p class="muted">
      {code} on {plain(type)} · since <Time at={since} /> · {attempts} {attempts === 1 ? 'attempt' : 'attempts'}
    </p>
    {stack && (
      <details>
        <summary>Stack</summary>
        <Code label="Stack" value={stack} />
      </details>
    )}
  </>
);

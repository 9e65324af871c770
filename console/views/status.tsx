import { useState } from 'preact/hooks';
import { type ActorName, type ActorView, type Caller, type ChildView, request } from '../api.js';
import { Confirm } from '../confirm.js';
import { abridged, counted, eventName, plain } from '../format.js';
import { Badge, Code, Time, type Tone } from '../parts.js';
import { linkTo } from '../place.js';
import type { Session } from '../session.js';

type Status = ActorView['status'] | ChildView['status'];

export const TONES: Record<Status, Tone> = {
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

export const mayResume = ({ rights }: Caller, status: Status): boolean =>
  rights.includes('operate') && (status === 'failed' || status === 'stopped');

interface ResumeProps extends Pick<Session, 'say'> {
  actor: ActorName;
  status: Status;
  onClose(): void;
}

export function Resume({ actor: { agent, key }, status, say, onClose }: ResumeProps) {
  async function resume(): Promise<void> {
    await request('api/resume', { agent, key });
    say('Resumed. If it fails again, this page says so.');
  }
  return (
    <Confirm title={`Resume ${agent} / ${abridged(key)}?`} verb="Resume" tone="good" act={resume} onClose={onClose}>
      <p>
        {status === 'failed'
          ? 'The turn that failed is tried again now.'
          : 'It takes events again, and its timers and calls go on.'}
      </p>
    </Confirm>
  );
}

interface StatusProps extends Pick<Session, 'caller' | 'say'> {
  actor: ActorName;
  view: ActorView;
}

/** Why an actor takes no events, and the way to make it go on. */
export function StatusNotice({ actor, view: { status, parked = '', failure }, caller, say }: StatusProps) {
  const [asking, ask] = useState(false);
  if (status === 'active') return null;
  if (status === 'done') return <p class="notice good">Done: it has finished, and takes no more events.</p>;
  if (status === 'parked') {
    return (
      <section class="card" aria-label="Status">
        <p class="notice warn">Parked: it resumes by itself as soon as code runs that can take it.</p>
        <p class="why">{plain(parked)}</p>
        <a href={linkTo('releases')}>See the releases, to promote or roll back</a>
      </section>
    );
  }
  return (
    <section class="card" aria-label="Status">
      <p class="notice bad">
        {status === 'failed'
          ? 'Failed: its turn is tried again from time to time, and its mail waits.'
          : 'Stopped by its supervisor: its events become dead letters.'}
      </p>
      {failure && <Failure {...failure} />}
      {mayResume(caller, status) ? (
        <div class="actions">
          <button type="button" onClick={() => ask(true)}>
            Resume
          </button>
        </div>
      ) : (
        <p class="muted">To resume it, you need the right to operate.</p>
      )}
      {asking && <Resume actor={actor} status={status} say={say} onClose={() => ask(false)} />}
    </section>
  );
}

const Failure = ({ code, reason, stack, type, since, attempts }: NonNullable<ActorView['failure']>) => (
  <>
    <p class="why">{plain(reason)}</p>
    <p class="muted">
      {code} on {eventName(type)} · since <Time at={since} /> · {counted(attempts, 'attempt')}
    </p>
    {stack && (
      <details>
        <summary>Stack</summary>
        <Code label="Stack" value={stack} />
      </details>
    )}
  </>
);

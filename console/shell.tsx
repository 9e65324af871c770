import { useEffect, useRef, useState } from 'preact/hooks';
import { type Caller, type Manifest, type Readiness, staleRead } from './api.js';
import { figure, plain } from './format.js';
import { useLive } from './live.js';
import { Badge, Empty } from './parts.js';
import { linkTo, usePlace } from './place.js';
import { linkState } from './stream.js';
import { Actors } from './views/actors.js';
import { Approvals } from './views/approvals.js';
import { Audit } from './views/audit.js';
import { DeadLetters } from './views/dead-letters.js';
import { Overview } from './views/overview.js';
import { Releases } from './views/releases.js';

const VIEWS = [
  { name: 'overview', title: 'Overview', View: Overview, rights: ['view'], icon: 'M2 12h4l3-8 6 16 3-8h4' },
  { name: 'approvals', title: 'Approvals', View: Approvals, rights: ['view', 'approve'], icon: 'M4 13l5 5L20 6' },
  { name: 'actors', title: 'Actors', View: Actors, rights: ['view'], icon: 'M3 4h9v6H3zM12 14h9v6h-9zM7 10v7h5' },
  {
    name: 'dead-letters',
    title: 'Dead letters',
    View: DeadLetters,
    rights: ['view', 'operate'],
    icon: 'M3 5h18v14H3zM3 6l9 7 9-7',
  },
  { name: 'audit', title: 'Audit trail', View: Audit, rights: ['view'], icon: 'M4 6h16M4 12h16M4 18h10' },
  { name: 'releases', title: 'Releases', View: Releases, rights: ['view'], icon: 'M3 3h8l10 10-8 8L3 11zM8 8h.01' },
];

const MESSAGE_MS = 6000;

const TROUBLES = {
  offline: 'The service does not answer. What is shown may be out of date; trying again.',
  slow: 'The system is slow to answer. What is shown may be out of date.',
};

interface ShellProps {
  caller: Caller;
  /** What went wrong with signing in, if the tab is signed in all the same. */
  note: string;
  signOut: (() => void) | undefined;
}

export function Shell({ caller, note, signOut }: ShellProps) {
  const may = (rights: string[]): boolean => caller.rights.some((right) => rights.includes(right));
  const views = VIEWS.filter(({ rights }) => may(rights));
  const { view: wanted, query } = usePlace();
  const view = views.find(({ name }) => name === wanted) ?? views[0];

  const readiness = useLive<Readiness>('readyz', { always: true });
  const manifest = useLive<Manifest>(may(['view']) ? 'api/manifest' : undefined);
  const inbox = may(['view', 'approve']) ? staleRead('api/approvals/count', {}) : undefined;
  const waiting = useLive<number>(inbox, { always: true }).value ?? 0;

  const [message, say] = useState('');
  useEffect(() => {
    const timer = setTimeout(() => say(''), MESSAGE_MS);
    return () => clearTimeout(timer);
  }, [message]);
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ''}${view?.title ?? 'Console'} · callboard`;
  }, [waiting, view]);
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => heading.current?.focus(), [view]);

  const link = linkState();
  const unready = readiness.value?.ready === false && `Not ready: ${readiness.value.problems.join('; ')}.`;
  const state = unready && link !== 'offline' ? 'not ready' : link;
  const problem = state === 'not ready' ? unready : TROUBLES[state as keyof typeof TROUBLES];
  return (
    <div class="shell">
      <header class="top">
        <span class="brand">
          <img src="console/icon.svg" alt="" /> callboard
        </span>
        <nav aria-label="Views">
          {views.map(({ name, title, icon }) => (
            <a key={name} href={linkTo(name)} aria-current={name === view?.name ? 'page' : undefined}>
              <svg viewBox="0 0 24 24" aria-hidden="true">
                <path d={icon} />
              </svg>
              {title}
              {name === 'approvals' && waiting > 0 && <span class="count">{figure(waiting)}</span>}
            </a>
          ))}
        </nav>
        <span class="who">
          <Badge tone={problem ? 'bad' : state === 'live' ? 'good' : 'quiet'}>{state}</Badge>
          <span title={`May ${caller.rights.join(', ')}`}>{plain(caller.name)}</span>
          {signOut && (
            <button type="button" class="link" onClick={signOut}>
              Sign out
            </button>
          )}
        </span>
      </header>
      <main>
        <h1 ref={heading} tabIndex={-1}>
          {view?.title ?? 'Console'}
        </h1>
        {problem && (
          <p role="alert" class="notice bad">
            {problem}
          </p>
        )}
        {note && (
          <p role="alert" class="notice warn">
            {plain(note)} You are signed in as {plain(caller.name)}.
          </p>
        )}
        {view ? (
          <view.View {...{ caller, query, manifest, waiting, say }} />
        ) : (
          <Empty>You may only {caller.rights.join(' and ')}, so there is nothing to show.</Empty>
        )}
      </main>
      <p role="status" class="toast">
        {plain(message)}
      </p>
    </div>
  );
}

import { useEffect, useRef, useState } from 'preact/hooks';
import { type Approval, type Caller, type Manifest, mayHaveMore, type Readiness, staleRead } from './api.js';
import { plain } from './format.js';
import { useLive } from './live.js';
import { Badge, Empty } from './parts.js';
import { linkTo, usePlace } from './place.js';
import { INBOX_SIZE } from './session.js';
import { Actors } from './views/actors.js';
import { Approvals } from './views/approvals.js';
import { Audit } from './views/audit.js';
import { DeadLetters } from './views/dead-letters.js';
import { Overview } from './views/overview.js';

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
];

const MESSAGE_MS = 6000;

export function Shell({ caller, signOut }: { caller: Caller; signOut: (() => void) | undefined }) {
  const may = (rights: string[]): boolean => caller.rights.some((right) => rights.includes(right));
  const views = VIEWS.filter(({ rights }) => may(rights));
  const { view: wanted, query } = usePlace();
  const view = views.find(({ name }) => name === wanted) ?? views[0];

  const readiness = useLive<Readiness>('readyz', { always: true });
  const manifest = useLive<Manifest>(may(['view']) ? 'api/manifest' : undefined, { everyMs: 30_000 });
  const inbox = may(['view', 'approve']) ? staleRead('api/approvals', { limit: INBOX_SIZE }) : undefined;
  const approvals = useLive<Approval[]>(inbox, { always: true });
  const count = approvals.value?.length ?? 0;
  const waiting = mayHaveMore(approvals.value ?? [], INBOX_SIZE) ? `${count}+` : count;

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

  const problem = readiness.error
    ? 'The service does not answer. What is shown may be out of date; trying again.'
    : readiness.value?.ready === false && `Not ready: ${readiness.value.problems.join('; ')}.`;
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
              {name === 'approvals' && count > 0 && <span class="count">{waiting}</span>}
            </a>
          ))}
        </nav>
        <span class="who">
          <Badge tone={problem ? 'bad' : 'good'}>{readiness.error ? 'offline' : problem ? 'not ready' : 'live'}</Badge>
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
        {view ? (
          <view.View {...{ caller, query, manifest, approvals, say }} />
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

import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { StateValue } from 'xstate';
import { abridged, clock, plain, stateNames } from './format.js';
import type { Live } from './live.js';
import { linkTo } from './place.js';

export type Tone = 'good' | 'warn' | 'bad' | 'quiet';

type Parent<More = object> = More & { children: ComponentChildren };

export const Badge = ({ tone = 'quiet', children }: Parent<{ tone?: Tone | undefined }>) => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const States = ({ value, tone }: { value: StateValue; tone?: Tone }) => (
  <>
    {stateNames(value).map((name) => (
      <Badge key={name} tone={tone}>
        {plain(name)}
      </Badge>
    ))}
  </>
);

export const Empty = ({ children }: Parent) => <p class="empty">{children}</p>;

export const Time = ({ at }: { at: string }) => (
  <time dateTime={at} title={at}>
    {clock(at)}
  </time>
);

export const Card = ({ title, note, children }: Parent<{ title: string; note?: ComponentChildren }>) => (
  <section class="card" aria-label={title}>
    <header>
      <h2>{title}</h2>
      {note && <span class="muted">{note}</span>}
    </header>
    {children}
  </section>
);

/** A `bare` one is among others of its agent, and shows only its key. */
export const ActorLink = ({ agent, actorKey, bare }: { agent: string; actorKey: string; bare?: boolean }) => (
  <a href={linkTo('actors', { agent, key: actorKey })}>
    {!bare && `${agent} / `}
    <bdi title={plain(actorKey)}>{abridged(actorKey) || '(the empty key)'}</bdi>
  </a>
);

/** Shows the value once there is one, and until then why there is none. */
export function Loaded<Value>({
  live,
  children,
}: {
  live: Live<Value>;
  children: (value: Value) => ComponentChildren;
}) {
  const problem = live.late ? 'The system is slow to answer.' : live.error && plain(live.error.message);
  if (live.value === undefined) return <Empty>{problem || 'Loading…'}</Empty>;
  return (
    <>
      {problem && <p class="notice warn">This may be out of date. {problem}</p>}
      {children(live.value)}
    </>
  );
}

/** What it holds is made only once it is open. */
export function Details({ summary, onToggle, children }: Parent<{ summary: ComponentChildren; onToggle?(): void }>) {
  const [open, setOpen] = useState(false);
  function toggle({ currentTarget }: { currentTarget: HTMLDetailsElement }): void {
    setOpen(currentTarget.open);
    onToggle?.();
  }
  return (
    <details onToggle={toggle}>
      <summary>{summary}</summary>
      {open && children}
    </details>
  );
}

const MAX_SHOWN_CHARACTERS = 20_000;

export function Code({ value, label }: { value: unknown; label: string }) {
  const [whole, setWhole] = useState(false);
  const text = typeof value === 'string' ? value : (JSON.stringify(value, null, 2) ?? 'nothing');
  const cut = !whole && text.length > MAX_SHOWN_CHARACTERS;
  return (
    <figure class="code" aria-label={label}>
      <pre>{plain(cut ? text.slice(0, MAX_SHOWN_CHARACTERS) : text)}</pre>
      {cut && (
        <button type="button" onClick={() => setWhole(true)}>
          Show the other {text.length - MAX_SHOWN_CHARACTERS} characters
        </button>
      )}
    </figure>
  );
}

/** An object as a list of its fields, which reads better on a phone than JSON does. */
export function Fields({ value }: { value: unknown }) {
  const fields = typeof value === 'object' && value !== null && !Array.isArray(value) ? Object.entries(value) : [];
  if (fields.length === 0 || fields.length > 50) return <Code value={value} label="Input" />;
  return (
    <dl class="fields">
      {fields.map(([name, field]) => (
        <div key={name}>
          <dt>{plain(name)}</dt>
          <dd>{plain(typeof field === 'string' ? field : JSON.stringify(field))}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Cuts what is tall, and says so: a phone shows no scroll bar. */
export function Clipped({ children }: Parent) {
  const frame = useRef<HTMLDivElement>(null);
  const [tall, setTall] = useState(false);
  const [whole, setWhole] = useState(false);
  useLayoutEffect(() => {
    const measure = () => setTall(frame.current!.scrollHeight > frame.current!.clientHeight);
    measure();
    addEventListener('resize', measure);
    return () => removeEventListener('resize', measure);
  }, [whole]);
  return (
    <>
      <div ref={frame} class={whole ? undefined : tall ? 'clipped cut' : 'clipped'}>
        {children}
      </div>
      {tall && (
        <button type="button" class="warn more" onClick={() => setWhole(true)}>
          There is more. Show it all
        </button>
      )}
    </>
  );
}

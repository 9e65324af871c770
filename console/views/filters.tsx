import type { ComponentChildren } from 'preact';
import { goTo, type Place } from '../place.js';

interface FiltersProps extends Place {
  /** The label of each text field, by its name in the address. `since` and `until` are times. */
  fields: Record<string, string>;
  children?: ComponentChildren;
}

const TIME_FIELD = { type: 'datetime-local', max: '9999-12-31T23:59' };

/** On a phone the fields would fill the first screen. */
const ROOMY = matchMedia('(min-width: 641px)').matches;

const isTime = (name: string): boolean => name === 'since' || name === 'until';

/** The address has times in UTC, so that a link means the same everywhere. A field shows the browser's own. */
function localOf(time: string | undefined): string {
  const date = new Date(time ?? Number.NaN);
  if (Number.isNaN(date.getTime())) return '';
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

/** A form whose fields are the view's address. */
export function Filters({ view, query, fields, children }: FiltersProps) {
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const given = [...new FormData(event.target as HTMLFormElement)].filter(([, value]) => value !== '');
    const parts = given.map(([name, value]) => [name, isTime(name) ? new Date(`${value}`).toISOString() : value]);
    goTo(view, Object.fromEntries(parts));
  }
  const set = Object.keys(fields).filter((name) => query[name] !== undefined).length;
  return (
    <details class="fold" open={ROOMY}>
      <summary>Filters{set > 0 && ` (${set} set)`}</summary>
      <form class="filters" onSubmit={submit} key={JSON.stringify({ ...query, after: undefined })}>
        {children}
        {Object.entries(fields).map(([name, label]) => (
          <label key={name} class={isTime(name) ? 'time' : undefined}>
            {label}
            <input
              name={name}
              autocapitalize="off"
              {...(isTime(name) && TIME_FIELD)}
              defaultValue={isTime(name) ? localOf(query[name]) : (query[name] ?? '')}
            />
          </label>
        ))}
        <button type="submit">Filter</button>
      </form>
    </details>
  );
}

import { useEffect, useState } from 'preact/hooks';
import { withQuery } from './api.js';

/** Where in the console one is. It is all in the address, so every view can be bookmarked and sent on. */
export interface Place {
  view: string;
  query: Record<string, string | undefined>;
}

export const linkTo = (view: string, query: Place['query'] = {}): string => withQuery(`#/${view}`, query);

export function goTo(view: string, query: Place['query']): void {
  location.hash = linkTo(view, query);
}

/** Only these parts of an address, which may have any. */
export const pick = (query: Place['query'], names: string[]): Place['query'] =>
  Object.fromEntries(names.map((name) => [name, query[name]]));

function placeNow(): Place {
  const [view = '', ...search] = location.hash.replace(/^#\/?/, '').split('?');
  return { view, query: Object.fromEntries(new URLSearchParams(search.join('?'))) };
}

export function usePlace(): Place {
  const [place, setPlace] = useState(placeNow);
  useEffect(() => {
    const follow = () => setPlace(placeNow());
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return place;
}

import { mayHaveMore } from '../api.js';
import { linkTo, type Place } from '../place.js';

export const PAGE_SIZE = 50;

interface PagesProps extends Place {
  items: { id: string }[];
  first: string;
  next: string;
}

/** Links through a list that is read by `after`. */
export function Pages({ view, query, items, first, next }: PagesProps) {
  return (
    <p class="pages">
      {query.after && <a href={linkTo(view, { ...query, after: undefined })}>{first}</a>}
      {mayHaveMore(items, PAGE_SIZE) && (
        <a href={linkTo(view, { ...query, after: items.at(-1)!.id })} onClick={() => scrollTo(0, 0)}>
          {next}
        </a>
      )}
    </p>
  );
}

import { mayHaveMore } from '../api.js';
import { linkTo, type Place } from '../place.js';

export const PAGE_SIZE = 50;

interface PagesProps<Item> extends Place {
  items: Item[];
  /** What `after` is for the page that follows an item. */
  idOf(item: Item): string;
  first: string;
  next: string;
}

/** Links through a list that is read by `after`. */
export function Pages<Item>({ view, query, items, idOf, first, next }: PagesProps<Item>) {
  return (
    <p class="pages">
      {query.after !== undefined && <a href={linkTo(view, { ...query, after: undefined })}>{first}</a>}
      {mayHaveMore(items, PAGE_SIZE) && (
        <a href={linkTo(view, { ...query, after: idOf(items.at(-1)!) })} onClick={() => scrollTo(0, 0)}>
          {next}
        </a>
      )}
    </p>
  );
}

export const byId = ({ id }: { id: string }): string => id;

import { useState } from 'preact/hooks';
import { type DeadLetterCount, staleRead } from '../api.js';
import { counted, figure, plain } from '../format.js';
import { useLive } from '../live.js';
import { ActorLink, Badge, Card, Code, Details, Empty, Loaded, Time } from '../parts.js';
import { linkTo, pick } from '../place.js';
import type { Session } from '../session.js';
import { Filters } from './filters.js';
import { type Act, ActButtons, ActDialog, type Choice, type Letter, type LetterFilter } from './letter-acts.js';
import { byId, PAGE_SIZE, Pages } from './pages.js';

const FIELDS = { code: 'Code', agent: 'Agent', type: 'Event type', key: 'Key', since: 'From', until: 'Until' };
const MAX_GROUPS = 20;

type Group = DeadLetterCount['groups'][number];

const textOf = (base64: string): string =>
  new TextDecoder().decode(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)));

/** A group has `null` for what its letters lack, and nothing for what they have too many of to list. */
const inAddress = (name: string, value: string | null | undefined) => value !== undefined && { [name]: value ?? '' };

/** Just after the latest of these letters. An act that ends there touches none that the operator has not been shown. */
const endOf = (groups: Group[]): string =>
  new Date(groups.reduce((most, { latest }) => Math.max(most, Date.parse(latest)), 0) + 1).toISOString();

export function DeadLetters({ query, caller, say }: Session) {
  const filter = pick(query, Object.keys(FIELDS));
  const count = useLive<DeadLetterCount>(staleRead('api/dead-letters/count', filter));
  const letters = useLive<Letter[]>(staleRead('api/dead-letters', { ...filter, limit: PAGE_SIZE, after: query.after }));
  const [choice, choose] = useState<Choice>();
  const mayChoose = caller.rights.includes('operate') ? choose : undefined;
  const filtered = Object.values(filter).some((value) => value !== undefined);
  return (
    <>
      {!mayChoose && <p class="notice quiet">To replay or discard, you need the right to operate.</p>}
      <Filters view="dead-letters" query={query} fields={FIELDS} />
      {count.value && count.value.total > 0 && <Causes count={count.value} filter={filter} choose={mayChoose} />}
      <Loaded live={letters}>
        {(all) => (
          <>
            {all.length === 0 && <Empty>There are no {query.after ? 'more ' : filtered && 'such '}dead letters.</Empty>}
            {all.map((letter) => (
              <Entry key={letter.id} letter={letter} choose={mayChoose && ((act) => choose({ letter, act }))} />
            ))}
            <Pages view="dead-letters" query={query} items={all} idOf={byId} first="Oldest" next="Newer" />
          </>
        )}
      </Loaded>
      {choice && <ActDialog choice={choice} say={say} onClose={() => choose(undefined)} />}
    </>
  );
}

interface CausesProps {
  count: DeadLetterCount;
  filter: LetterFilter;
  choose: ((choice: Choice) => void) | undefined;
}

function Causes({ count: { total, groups }, filter, choose }: CausesProps) {
  const buttons = (all: string, matching: LetterFilter, shown: Group[]) =>
    choose && (
      <ActButtons
        code={matching.code}
        all={all}
        choose={(act) => choose({ act, filter: { ...matching, until: endOf(shown) } })}
      />
    );
  const some = groups.length > MAX_GROUPS ? `. These are the ${MAX_GROUPS} most common` : '';
  return (
    <Card title="By cause" note={`${counted(total, 'dead letter')}, of ${counted(groups.length, 'cause')}${some}`}>
      <ul class="rows causes">
        {groups.slice(0, MAX_GROUPS).map((group) => {
          const { agent, code, type, count, reason, latest } = group;
          const own = { ...filter, code, ...inAddress('agent', agent), ...inAddress('type', type) };
          return (
            <li key={JSON.stringify([agent, code, type])}>
              <strong>{figure(count)}</strong>
              <div>
                <a href={linkTo('dead-letters', own)}>
                  {plain(type ?? (type === null ? 'A refused message' : 'Events of many types'))}
                  {agent && ` for ${agent}`}
                </a>{' '}
                <Badge tone="bad">{code}</Badge>
                <p class="muted brief">
                  Latest <Time at={latest} /> · {plain(reason)}
                </p>
              </div>
              {buttons(' group', own, [group])}
            </li>
          );
        })}
      </ul>
      {groups.length > 1 && buttons(` all ${figure(total)}`, filter, groups)}
    </Card>
  );
}

function Entry({ letter, choose }: { letter: Letter; choose: ((act: Act) => void) | undefined }) {
  const { id, time, code, reason, stack, agent, key, subject, event, bytes } = letter;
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
      <Details summary="Event and details">
        <Code label="Event" value={event ?? textOf(bytes ?? '')} />
        {stack && <Code label="Stack" value={stack} />}
        <p class="muted mono">{id}</p>
      </Details>
      {choose && <ActButtons code={code} choose={choose} />}
    </article>
  );
}

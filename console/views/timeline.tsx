import { useState } from 'preact/hooks';
import { type ActorName, type HistoryEntry, staleRead } from '../api.js';
import { eventName, plain, stateNames } from '../format.js';
import { type Live, useLive } from '../live.js';
import { Badge, Code, Empty, Loaded, Time, type Tone } from '../parts.js';
import { linkTo } from '../place.js';
import { PAGE_SIZE } from './pages.js';

const TONES: Record<HistoryEntry['outcome'], Tone> = {
  taken: 'good',
  ignored: 'quiet',
  postponed: 'warn',
  failed: 'bad',
  refused: 'bad',
};

export interface Timeline {
  page: Live<HistoryEntry[]>;
  /** The step that the chart shows. With none it shows the present. */
  step: HistoryEntry | undefined;
  choose(step: HistoryEntry | undefined): void;
  /** Turns to the page of the steps before this number, or with none to the newest. */
  turnTo(before: number | undefined): void;
  paged: boolean;
}

/** While a step is chosen the page stands still, so that a busy actor does not push the step out of sight. */
export function useTimeline(actor: ActorName, kept: boolean): Timeline {
  const [before, setBefore] = useState<number>();
  const [chosen, setChosen] = useState<{ step: HistoryEntry; page: Live<HistoryEntry[]> }>();
  const live = useLive<HistoryEntry[]>(
    kept ? staleRead('api/actor-history', { ...actor, before, limit: PAGE_SIZE }) : undefined,
  );
  const page = chosen?.page ?? live;
  return {
    page,
    step: chosen?.step,
    choose: (step) => setChosen(step && { step, page }),
    turnTo(number) {
      setChosen(undefined);
      setBefore(number);
    },
    paged: before !== undefined,
  };
}

/** Only the regions that moved. */
function changeOf({ from, to }: HistoryEntry): string {
  const [before, after] = [from, to].map((value) => (value === undefined ? [] : stateNames(value))) as [
    string[],
    string[],
  ];
  const [left, entered] = [
    before.filter((name) => !after.includes(name)),
    after.filter((name) => !before.includes(name)),
  ];
  return entered.length === 0 ? '' : `${left.join(', ')} → ${entered.join(', ')}`;
}

/** Radio buttons, so the arrow keys walk through it. */
export function Steps({ timeline: { page, step, choose, turnTo, paged } }: { timeline: Timeline }) {
  return (
    <Loaded live={page}>
      {(entries) => (
        <>
          <ol class="timeline">
            <li>
              <label>
                <input type="radio" name="step" checked={!step} onChange={() => choose(undefined)} />{' '}
                <strong>Now</strong>
              </label>
            </li>
            {entries.map((entry) => (
              <li key={entry.number} class={TONES[entry.outcome]}>
                <label>
                  <input
                    type="radio"
                    name="step"
                    checked={entry.number === step?.number}
                    onChange={() => choose(entry)}
                  />
                  <strong>{eventName(entry.event.type)}</strong>
                  <Time at={entry.time} />
                  <span>
                    {entry.outcome !== 'taken' && <Badge tone={TONES[entry.outcome]}>{entry.outcome}</Badge>}{' '}
                    {plain(changeOf(entry))}
                  </span>
                </label>
              </li>
            ))}
          </ol>
          {entries.length === 0 && <Empty>No {paged && 'earlier '}turn is kept.</Empty>}
          <p class="pages">
            {paged && (
              <button type="button" onClick={() => turnTo(undefined)}>
                Newest
              </button>
            )}
            {entries.length > 0 && entries.at(-1)!.number > 1 && (
              <button type="button" onClick={() => turnTo(entries.at(-1)!.number)}>
                Older
              </button>
            )}
          </p>
        </>
      )}
    </Loaded>
  );
}

/** Beside the chart, for a screen on which the list is out of sight. */
export function Stepper({ timeline: { page, step, choose } }: { timeline: Timeline }) {
  const entries = page.value ?? [];
  const at = step ? entries.indexOf(step) : -1;
  return (
    <div class="actions">
      <button type="button" disabled={at + 1 >= entries.length} onClick={() => choose(entries[at + 1])}>
        ‹ Earlier
      </button>
      <button type="button" disabled={!step} onClick={() => choose(entries[at - 1])}>
        Later ›
      </button>
    </div>
  );
}

export function Step({ step }: { step: HistoryEntry }) {
  const { number, time, event, outcome, reason, calls, caller } = step;
  return (
    <section class="step" aria-label="Step">
      <p>
        Step {number}: <strong>{eventName(event.type)}</strong> <Badge tone={TONES[outcome]}>{outcome}</Badge>{' '}
        <span class="muted">
          <Time at={time} />
          {caller && plain(`, for ${caller}`)}
        </span>
      </p>
      {reason && <p class="why">{plain(reason)}</p>}
      {calls.map(({ id, src, tool }) => (
        <p key={id}>Began {tool ? <a href={linkTo('audit', { callId: id })}>{tool}</a> : src}</p>
      ))}
      <Code label="Event" value={event} />
    </section>
  );
}

import { useState } from 'preact/hooks';
import { type ActorCounts, type ActorSummary, type AgentManifest, staleRead } from '../api.js';
import { figure, plain } from '../format.js';
import { useLive } from '../live.js';
import { ActorLink, Card, Empty, Loaded, States } from '../parts.js';
import { goTo, linkTo, type Place, pick } from '../place.js';
import type { Session } from '../session.js';
import { Statechart } from '../statechart/statechart.js';
import { Actor } from './actor.js';
import { PAGE_SIZE, Pages } from './pages.js';
import { mayResume, Resume, StatusBadge, TONES } from './status.js';

const FILTERS = ['agent', 'state', 'status', 'tag', 'contains'];

/** Where the list is, with one filter changed. Choosing what is chosen already takes that filter off. */
const toggled = (query: Place['query'], name: string, value: string): string =>
  linkTo('actors', { ...pick(query, FILTERS), [name]: query[name] === value ? undefined : value });

export function Actors(session: Session) {
  const { manifest, query } = session;
  return (
    <Loaded live={manifest}>
      {({ agents }) => {
        const name = query.agent ?? (agents.length === 1 ? agents[0]!.name : undefined);
        const agent = agents.find((one) => one.name === name);
        return (
          <>
            <Finder agents={agents} query={{ ...query, agent: name }} />
            {name !== undefined && query.key !== undefined ? (
              <Actor
                key={JSON.stringify([name, query.key])}
                {...session}
                actor={{ agent: name, key: query.key }}
                agent={agent}
              />
            ) : (
              <Found {...session} query={{ ...query, agent: name }} agents={agents} agent={agent} />
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function Finder({ agents, query }: { agents: AgentManifest[]; query: Place['query'] }) {
  const { agent, status, contains, key } = query;
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const text = String(new FormData(event.target as HTMLFormElement).get('key'));
    const opens = (event.submitter as HTMLButtonElement | null)?.value === 'open';
    goTo('actors', opens ? { agent, key: text } : { ...pick(query, FILTERS), contains: text || undefined });
  }
  return (
    <form class="filters" onSubmit={submit}>
      <label>
        Agent
        <select
          value={agent ?? ''}
          onChange={({ currentTarget }) =>
            goTo('actors', { agent: currentTarget.value || undefined, status, contains })
          }
        >
          {agents.length > 1 && <option value="">All</option>}
          {agents.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label>
        Key, or a part of it
        <input name="key" key={key ?? contains} defaultValue={key ?? contains ?? ''} autocapitalize="off" />
      </label>
      <button type="submit">Search</button>
      {agent !== undefined && (
        <button type="submit" value="open">
          Open
        </button>
      )}
    </form>
  );
}

function Found({ agents, agent, ...session }: Session & { agents: AgentManifest[]; agent: AgentManifest | undefined }) {
  const { query } = session;
  const counts = useLive<ActorCounts>(staleRead('api/count', { agent: query.agent })).value;
  const census = {
    counts: counts?.states,
    chosen: query.state,
    linkOf: (path: string) => toggled(query, 'state', path),
  };
  return (
    <>
      {counts && <Chips counts={counts} query={query} />}
      {agent ? (
        <div class={FILTERS.some((name) => name !== 'agent' && query[name]) ? 'split filtered' : 'split'}>
          <Card title="Statechart" note={counts && <StateChoice states={counts.states} query={query} />}>
            <Statechart chart={agent.chart} census={census} />
          </Card>
          <List {...session} />
        </div>
      ) : (
        <div class="split">
          <List {...session} />
          <Card title="Agents" note="Each has its actors on its statechart.">
            <ul class="rows">
              {agents.map(({ name, description }) => (
                <li key={name}>
                  <a href={toggled(query, 'agent', name)}>{name}</a> <span class="muted">{description}</span>
                </li>
              ))}
            </ul>
          </Card>
        </div>
      )}
    </>
  );
}

/** For a chart that is too large to look through, and for a state that stored actors have and the code has not. */
function StateChoice({ states, query }: { states: ActorCounts['states']; query: Place['query'] }) {
  const all = { ...(query.state !== undefined && { [query.state]: 0 }), ...states };
  return (
    <select
      aria-label="State"
      value={query.state ?? ''}
      onChange={({ currentTarget }) =>
        goTo('actors', { ...pick(query, FILTERS), state: currentTarget.value || undefined })
      }
    >
      <option value="">Every state</option>
      {Object.entries(all)
        .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
        .map(([path, count]) => (
          <option key={path} value={path}>
            {plain(path)} ({figure(count)})
          </option>
        ))}
    </select>
  );
}

function Chips({ counts: { total, statuses, tags }, query }: { counts: ActorCounts; query: Place['query'] }) {
  const chip = (filter: string, name: string, count: number, tone = 'quiet') =>
    (count > 0 || query[filter] === name) && (
      <a
        key={filter + name}
        class={`chip ${tone}`}
        href={toggled(query, filter, name)}
        aria-current={query[filter] === name}
      >
        {filter === 'tag' && '#'}
        {plain(name)} <strong>{figure(count)}</strong>
      </a>
    );
  return (
    <p class="badges">
      <a class="chip quiet" href={linkTo('actors', { agent: query.agent })}>
        all <strong>{figure(total)}</strong>
      </a>
      {Object.entries(statuses).map(([name, count]) =>
        chip('status', name, count, TONES[name as keyof typeof statuses]),
      )}
      {Object.entries(tags).map(([name, count]) => chip('tag', name, count))}
    </p>
  );
}

function List({ query, caller, say }: Session) {
  const { agent, state, status, tag, contains, after } = query;
  const actors = useLive<ActorSummary[]>(staleRead('api/actors', { ...pick(query, FILTERS), after, limit: PAGE_SIZE }));
  const [resuming, resume] = useState<ActorSummary>();
  const filters = [status, state && `in ${state}`, tag && `tagged ${tag}`, contains && `with "${contains}"`].filter(
    Boolean,
  );
  const idOf = (actor: ActorSummary): string => (agent === undefined ? `${actor.agent}/${actor.key}` : actor.key);
  return (
    <Card title={agent === undefined ? 'All actors' : `Actors of ${plain(agent)}`} note={plain(filters.join(', '))}>
      <Loaded live={actors}>
        {(all) => (
          <>
            {all.length === 0 && (
              <Empty>{filters.length > 0 || after ? 'There are none.' : 'None has started yet.'}</Empty>
            )}
            <ul class="rows">
              {all.map((actor) => (
                <li key={idOf(actor)}>
                  <ActorLink agent={actor.agent} actorKey={actor.key} bare={agent !== undefined} />
                  <span class="badges">
                    <States value={actor.value} />
                    <StatusBadge status={actor.status} />
                    {mayResume(caller, actor.status) && (
                      <button type="button" onClick={() => resume(actor)}>
                        Resume
                      </button>
                    )}
                  </span>
                </li>
              ))}
            </ul>
            <Pages view="actors" query={query} items={all} idOf={idOf} first="First" next="Next" />
          </>
        )}
      </Loaded>
      {resuming && <Resume actor={resuming} status={resuming.status} say={say} onClose={() => resume(undefined)} />}
    </Card>
  );
}

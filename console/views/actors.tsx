import { type ActorSummary, type AgentManifest, mayHaveMore, staleRead } from '../api.js';
import { plain, stateNames } from '../format.js';
import { useLive } from '../live.js';
import { Badge, Card, Empty, Loaded } from '../parts.js';
import { goTo, linkTo } from '../place.js';
import type { Session } from '../session.js';
import { Statechart } from '../statechart/statechart.js';
import { Actor } from './actor.js';
import { PAGE_SIZE } from './pages.js';
import { StatusBadge } from './status.js';

export function Actors({ manifest, query, caller, say }: Session) {
  return (
    <Loaded live={manifest}>
      {({ agents }) => {
        const agent = agents.find(({ name }) => name === (query.agent ?? agents[0]?.name));
        if (!agent) return <Empty>There is no agent {plain(query.agent ?? '')}.</Empty>;
        return (
          <>
            <Finder agents={agents} agent={agent.name} actorKey={query.key} />
            {query.key === undefined ? (
              <SomeActors agent={agent} />
            ) : (
              <Actor agent={agent} actorKey={query.key} caller={caller} say={say} />
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function Finder({ agents, agent, actorKey }: { agents: AgentManifest[]; agent: string; actorKey: string | undefined }) {
  function open(event: SubmitEvent): void {
    event.preventDefault();
    goTo('actors', { agent, key: String(new FormData(event.target as HTMLFormElement).get('key')) || undefined });
  }
  return (
    <form class="filters" onSubmit={open}>
      <label>
        Agent
        <select value={agent} onChange={({ currentTarget }) => goTo('actors', { agent: currentTarget.value })}>
          {agents.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label>
        Key
        <input name="key" key={actorKey} defaultValue={actorKey ?? ''} autocapitalize="off" />
      </label>
      <button type="submit">Open</button>
    </form>
  );
}

/** There may be millions, so these are the first, and any other is opened by its key. */
function SomeActors({ agent }: { agent: AgentManifest }) {
  const path = staleRead('api/actors', { agent: agent.name, limit: PAGE_SIZE + 1 });
  const actors = useLive<ActorSummary[]>(path, { everyMs: 3000 });
  const more = mayHaveMore(actors.value ?? [], PAGE_SIZE + 1);
  return (
    <div class="split list-first">
      <Card title={`Actors of ${agent.name}`} note={more && 'These are the first. Open any other by its key.'}>
        <Loaded live={actors}>
          {(all) =>
            all.length === 0 ? (
              <Empty>None has started yet.</Empty>
            ) : (
              <ul class="rows">
                {all.slice(0, PAGE_SIZE).map(({ key, status, value }) => (
                  <li key={key}>
                    <a href={linkTo('actors', { agent: agent.name, key })}>{plain(key) || '(the empty key)'}</a>
                    <span class="badges">
                      {stateNames(value).map((name) => (
                        <Badge key={name}>{name}</Badge>
                      ))}
                      <StatusBadge status={status} />
                    </span>
                  </li>
                ))}
              </ul>
            )
          }
        </Loaded>
      </Card>
      <Card title="Statechart">
        <Statechart chart={agent.chart} />
      </Card>
    </div>
  );
}

import { useEffect, useState } from 'preact/hooks';
import {
  type ActorCounts,
  type AgentManifest,
  type DeadLetterCount,
  type NodeView,
  now,
  type Sample,
  staleRead,
} from '../api.js';
import { counted, figure, span } from '../format.js';
import { useLive, useNow } from '../live.js';
import { Badge, Card, Loaded, Time } from '../parts.js';
import { linkTo } from '../place.js';
import type { Session } from '../session.js';
import { GAP_MS, Trend } from './trend.js';

const HISTORY_MS = 1_800_000;
/** An answer is sent whole each time that it changes, so only this many samples are followed. */
const MAX_FOLLOWED = 30;

function useSamples(): Sample[] {
  const [older, setOlder] = useState<Sample[]>([]);
  const newer = useLive<Sample[]>(`api/history?after=${older.at(-1)?.time ?? 0}`).value ?? [];
  const all = [...older, ...newer].filter(({ time }) => time > now() - HISTORY_MS);
  useEffect(() => {
    if (newer.length > MAX_FOLLOWED) setOlder(all);
  });
  return all;
}

const restartsIn = (sample: Sample): number => sample.restarts + sample.shardRestarts;

/** What needs a person, with the way to it. These are counts of the store, so they outlast a restart. */
function Attention({ waiting }: Pick<Session, 'waiting'>) {
  const statuses = useLive<ActorCounts>(staleRead('api/count', {})).value?.statuses;
  const letters = useLive<DeadLetterCount>(staleRead('api/dead-letters/count', {})).value?.total ?? 0;
  const stuck = (['failed', 'stopped', 'parked'] as const).filter((status) => statuses?.[status]);
  return (
    <div class="attention">
      {waiting > 0 && (
        <a class="notice warn" href={linkTo('approvals')}>
          {counted(waiting, 'call')} {waiting === 1 ? 'waits' : 'wait'} for approval. Open the inbox
        </a>
      )}
      {stuck.map((status) => (
        <a key={status} class="notice bad" href={linkTo('actors', { status })}>
          {counted(statuses![status], `${status} actor`)}
        </a>
      ))}
      {letters > 0 && (
        <a class="notice bad" href={linkTo('dead-letters')}>
          {counted(letters, 'dead letter')}
        </a>
      )}
    </div>
  );
}

export function Overview({ manifest, waiting }: Session) {
  const samples = useSamples();
  const end = useNow();
  const nodes = useLive<NodeView[]>('api/nodes');
  const last = samples.findLast(({ time }) => end - time <= GAP_MS);
  const shared = { samples, end };
  return (
    <>
      <Attention waiting={waiting} />
      <div class="trends">
        <Trend
          title="Throughput"
          value={last ? figure(last.eventsPerSecond) : '–'}
          unit="events a second, on all nodes"
          {...shared}
          read={(sample) => sample.eventsPerSecond}
          tone="good"
        />
        <Trend
          title="Lag"
          value={last ? figure(last.lag) : '–'}
          unit="events waiting, on all nodes"
          {...shared}
          read={(sample) => sample.lag}
          tone="warn"
        />
        <Trend
          title="Restarts"
          value={figure(samples.reduce((sum, sample) => sum + restartsIn(sample), 0))}
          unit="of actors and shards, in this chart"
          {...shared}
          read={restartsIn}
          tone="bad"
          bars
        />
      </div>
      <Card title="Nodes and shards">
        <Loaded live={nodes}>{(all) => all.map((node) => <Node key={node.id} node={node} />)}</Loaded>
      </Card>
      <Card title="Agents">
        <Loaded live={manifest}>{({ agents }) => <Agents agents={agents} nodes={nodes.value ?? []} />}</Loaded>
      </Card>
    </>
  );
}

function Node({ node: { id, self, startedAt, shards, stats, unread } }: { node: NodeView }) {
  const figures = {
    processed: stats.processed,
    pending: stats.pending,
    ...(unread !== undefined && { 'unread in JetStream': unread }),
    'actors in memory': stats.activeActors,
    duplicates: stats.duplicates,
    dropped: stats.dropped,
    'dead-lettered': stats.deadLettered,
  };
  return (
    <article class="node">
      <p>
        <code>{id}</code> {self && <Badge>serves this page</Badge>}{' '}
        <span class="muted">up {span(useNow() - Date.parse(startedAt))}</span>
      </p>
      <p class="muted">
        Counted by this node alone, since it started at <Time at={startedAt} />
      </p>
      <dl class="figures">
        {Object.entries(figures).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{figure(value)}</dd>
          </div>
        ))}
      </dl>
      <ul class="badges">
        {shards.map(({ index, partitions, healthy }) => (
          <li key={index} title={`Partitions ${partitions.join(', ')}`}>
            <Badge tone={healthy ? 'good' : 'bad'}>
              shard {index} · {partitions.length} partitions{healthy ? '' : ' · down'}
            </Badge>
          </li>
        ))}
      </ul>
    </article>
  );
}

function Agents({ agents, nodes }: { agents: AgentManifest[]; nodes: NodeView[] }) {
  // In a rolling deploy the nodes differ.
  const versionsOf = ({ name, version }: AgentManifest): string =>
    [...new Set([version, ...nodes.flatMap((node) => node.agents[name] ?? [])])].sort((a, b) => a - b).join(', ');
  return (
    <table class="agents">
      <thead>
        <tr>
          <th>Agent</th>
          <th>Version</th>
          <th>Subjects</th>
          <th>Tools</th>
        </tr>
      </thead>
      <tbody>
        {agents.map((agent) => (
          <tr key={agent.name}>
            <td>
              <a href={linkTo('actors', { agent: agent.name })}>{agent.name}</a>
              <div class="muted">{agent.description}</div>
            </td>
            <td data-label="Version">{versionsOf(agent)}</td>
            <td>
              <Names names={agent.subjects} what="subjects" />
            </td>
            <td>
              <Names names={agent.tools.map(({ name }) => name)} what="tools" />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Names({ names, what }: { names: string[]; what: string }) {
  const list = <div class="mono">{names.join('\n')}</div>;
  if (names.length <= 2) return list;
  return (
    <details>
      <summary>
        {names.length} {what}
      </summary>
      {list}
    </details>
  );
}

import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { type ActorView, type AgentManifest, type AuditRecord, now, staleRead } from '../api.js';
import { plain, span, stateNames } from '../format.js';
import { useLive, useNow } from '../live.js';
import { Badge, Card, Code, Empty, Loaded, Time } from '../parts.js';
import { linkTo } from '../place.js';
import type { Session } from '../session.js';
import { Statechart } from '../statechart/statechart.js';
import { toneOf } from './audit.js';
import { StatusBadge, StatusNotice } from './status.js';

const RECENT_MS = 86_400_000;
const RECENT_STEPS = 40;
const RECENT_CALLS = 8;

interface ActorProps extends Pick<Session, 'caller' | 'say'> {
  agent: AgentManifest;
  actorKey: string;
}

export function Actor({ agent, actorKey: key, caller, say }: ActorProps) {
  const actor = { agent: agent.name, key };
  const view = useLive<ActorView>(staleRead('api/inspect', actor), { everyMs: 1000 });
  return (
    <Loaded live={view}>
      {({ value, context, output, children, timers = [], calls = [], mail = 0, recent = [] }) => (
        <>
          <StatusNotice actor={actor} view={view.value!} caller={caller} say={say} refresh={view.refresh} />
          <div class="split">
            <Card
              title="Statechart"
              note={
                <span class="badges">
                  {stateNames(value).map((name) => (
                    <Badge key={name} tone="good">
                      {name}
                    </Badge>
                  ))}
                </span>
              }
            >
              <Statechart chart={agent.chart} value={value} />
            </Card>
            <div class="stack">
              {output !== undefined && (
                <Card title="Output">
                  <Code label="Output" value={output} />
                </Card>
              )}
              {Object.keys(children).length > 0 && (
                <Card title="Children">
                  <ul class="rows">{childRows(children)}</ul>
                </Card>
              )}
              <Card title="Timers" note={mail > 0 && `${mail} in the mailbox`}>
                <Timers timers={timers} calls={calls} />
              </Card>
              <Card title="Recent calls" note={<a href={linkTo('audit', actor)}>Audit trail</a>}>
                <Calls actor={actor} open={calls} />
              </Card>
              <Card title="Context">
                <Code label="Context" value={context} />
              </Card>
              {recent.length > 0 && (
                <Card title="Recent events">
                  <Code label="Recent events" value={recent} />
                </Card>
              )}
            </div>
          </div>
        </>
      )}
    </Loaded>
  );
}

/** A child's own children follow it, each under its path of ids. */
function childRows(children: ActorView['children'] = {}, above: string[] = []): JSX.Element[] {
  return Object.entries(children).flatMap(([id, { src, status, value, children: own }]) => {
    // XState numbers an invoke that has no id, and its `src` says more.
    const path = [...above, /^\d+\./.test(id) ? src : id];
    return [
      <li key={JSON.stringify([...above, id])}>
        <span title={plain(`${id}: ${src}`)}>{plain(path.join(' › '))}</span>
        <span class="badges">
          {value !== undefined && stateNames(value).map((name) => <Badge key={name}>{name}</Badge>)}
          <StatusBadge status={status} />
        </span>
      </li>,
      ...childRows(own, path),
    ];
  });
}

function Timers({ timers, calls }: Required<Pick<ActorView, 'timers' | 'calls'>>) {
  const time = useNow();
  const nameOf = (timer: string): string =>
    calls.some(({ id }) => id === timer) ? "a call's deadline" : timer.replace(/^xstate\.after\.[^.]+\.[^.]+\./, '');
  if (timers.length === 0) return <Empty>None is set.</Empty>;
  return (
    <ul class="rows">
      {timers.map(({ id, at }) => (
        <li key={id}>
          <span title={id}>{plain(nameOf(id))}</span>
          <span>
            in {span(Date.parse(at) - time)}{' '}
            <span class="muted">
              <Time at={at} />
            </span>
          </span>
        </li>
      ))}
    </ul>
  );
}

function Calls({ actor, open }: { actor: { agent: string; key: string }; open: NonNullable<ActorView['calls']> }) {
  // Without a bound, an actor that makes no calls would have the whole trail searched.
  const since = useMemo(() => new Date(now() - RECENT_MS).toISOString(), []);
  const path = staleRead('api/audit', { ...actor, since, newest: true, limit: RECENT_STEPS });
  const steps = useLive<AuditRecord[]>(path, { everyMs: 2000 }).value ?? [];
  const latest = steps.filter(
    (step, at) => step.callId && steps.findIndex(({ callId }) => callId === step.callId) === at,
  );
  // An ask has no audit record, nor has a call that the policy has yet to decide.
  const unrecorded = open.filter(({ id }) => !latest.some(({ callId }) => callId === id));
  if (latest.length + unrecorded.length === 0) return <Empty>None in the last 24 hours.</Empty>;
  return (
    <ul class="rows">
      {unrecorded.map(({ id, src }) => (
        <li key={id}>
          {src} <Badge tone="warn">under way</Badge>
        </li>
      ))}
      {latest.slice(0, RECENT_CALLS).map((step) => (
        <li key={step.callId}>
          <a href={linkTo('audit', { callId: step.callId })}>{step.tool}</a>
          <span>
            <Badge tone={toneOf(step)}>{step.outcome}</Badge>{' '}
            <span class="muted">
              <Time at={step.time} />
            </span>
          </span>
        </li>
      ))}
    </ul>
  );
}

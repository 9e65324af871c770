import { useMemo } from 'preact/hooks';
import { type ActorName, type ActorView, type AgentManifest, type AuditRecord, now, staleRead } from '../api.js';
import { plain, span } from '../format.js';
import { useLive, useNow } from '../live.js';
import { Badge, Card, Code, Empty, Loaded, States, Time } from '../parts.js';
import { linkTo } from '../place.js';
import type { Session } from '../session.js';
import { Statechart } from '../statechart/statechart.js';
import { toneOf } from './audit.js';
import { Children } from './children.js';
import { Purge } from './purge.js';
import { StatusNotice } from './status.js';
import { Step, Stepper, Steps, useTimeline } from './timeline.js';

const RECENT_MS = 86_400_000;
const RECENT_STEPS = 40;
const RECENT_CALLS = 8;
/** Those of a call's steps that say how it stands. Any number of notes may lie between them. */
const CALL_KINDS = 'decision,approval,result';

interface ActorProps extends Pick<Session, 'caller' | 'say'> {
  actor: ActorName;
  /** The code that serves the page may lack the agent. */
  agent: AgentManifest | undefined;
}

export function Actor({ actor, agent, caller, say }: ActorProps) {
  const view = useLive<ActorView>(staleRead('api/inspect', actor));
  const hasHistory = agent?.history !== undefined;
  const timeline = useTimeline(actor, hasHistory);
  const { step } = timeline;
  return (
    <>
      <Loaded live={view}>
        {({ value, context, output, children, timers = [], calls = [], mail = 0, recent = [] }) => (
          <>
            <StatusNotice actor={actor} view={view.value!} caller={caller} say={say} />
            <div class="split">
              <div class="stack">
                <Card
                  title="Statechart"
                  note={
                    <span class="badges">
                      {step ? `After step ${step.number}` : 'Now'}
                      <States value={(step ? step.to : value) ?? {}} tone={step ? 'warn' : 'good'} />
                    </span>
                  }
                >
                  {hasHistory && <Stepper timeline={timeline} />}
                  {agent && <Statechart chart={agent.chart} value={step ? step.to : value} from={step?.from} />}
                  {step && <Step step={step} />}
                </Card>
                <Children views={children} charts={agent?.children ?? {}} />
              </div>
              <div class="stack">
                <Card title="History">
                  {hasHistory ? (
                    <Steps timeline={timeline} />
                  ) : (
                    <Empty>
                      To keep one, give the agent <code>history: true</code>.
                    </Empty>
                  )}
                </Card>
                {output !== undefined && (
                  <Card title="Output">
                    <Code label="Output" value={output} />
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
      {/* An actor that is gone may have left dead letters and audit records. */}
      {(view.value || view.error?.status === 404) && caller.rights.includes('operate') && (
        <Purge actor={actor} say={say} />
      )}
    </>
  );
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

function Calls({ actor, open }: { actor: ActorName; open: NonNullable<ActorView['calls']> }) {
  // Without a bound, an actor that makes no calls would have the whole trail searched.
  // It is a whole hour, so that tabs which show one actor ask the same.
  const since = useMemo(() => `${new Date(now() - RECENT_MS).toISOString().slice(0, 13)}:00:00Z`, []);
  const path = staleRead('api/audit', { ...actor, kind: CALL_KINDS, since, newest: true, limit: RECENT_STEPS });
  const steps = useLive<AuditRecord[]>(path).value ?? [];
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
            <Badge tone={toneOf(step.outcome)}>{step.outcome}</Badge>{' '}
            <span class="muted">
              <Time at={step.time} />
            </span>
          </span>
        </li>
      ))}
    </ul>
  );
}

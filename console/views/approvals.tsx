import { useState } from 'preact/hooks';
import { type Approval, mayHaveMore, request, staleRead } from '../api.js';
import { Confirm } from '../confirm.js';
import { figure, plain, span } from '../format.js';
import { useLive, useNow } from '../live.js';
import { ActorLink, Badge, Card, Clipped, Empty, Fields, Loaded, Time } from '../parts.js';
import type { Session } from '../session.js';
import { approvalPath, Outcome, useOutcome } from './outcome.js';
import { byId, PAGE_SIZE, Pages } from './pages.js';

const URGENT_MS = 60_000;
const NEWEST = 3;
const DECISIONS = 5;

type Decided = Pick<Approval, 'id' | 'agent' | 'key' | 'tool'>;

/** This tab's latest decisions. They outlast a reload, which is what one does when an answer is lost. */
function useDecisions(name: string): [Decided[], (call: Decided) => void] {
  const place = `callboard decisions ${location.pathname} ${name}`;
  const [calls, setCalls] = useState<Decided[]>(() => JSON.parse(sessionStorage.getItem(place) ?? '[]'));
  function add({ id, agent, key, tool }: Decided): void {
    const latest = [{ id, agent, key, tool }, ...calls.filter((call) => call.id !== id)].slice(0, DECISIONS);
    sessionStorage.setItem(place, JSON.stringify(latest));
    setCalls(latest);
  }
  return [calls, add];
}

export function Approvals({ query, waiting, caller, say }: Session) {
  const soonest = useLive<Approval[]>(
    staleRead('api/approvals', { order: 'expiry', limit: PAGE_SIZE, after: query.after }),
  );
  // A new call may have longer to live than a page of others, and still be the one that matters.
  const crowded = query.after !== undefined || mayHaveMore(soonest.value ?? [], PAGE_SIZE);
  const newest = useLive<Approval[]>(
    crowded ? staleRead('api/approvals', { order: 'newest', limit: NEWEST }) : undefined,
  );
  const arrived = newest.value?.filter(({ id }) => !soonest.value?.some((call) => call.id === id)) ?? [];
  const [decisions, addDecision] = useDecisions(caller.name);
  const [choice, choose] = useState<{ call: Approval; approve: boolean }>();
  const mayApprove = caller.rights.includes('approve');

  async function decide(call: Approval, approve: boolean, form: FormData): Promise<void> {
    // Before it is sent: the decision may count although its answer never comes.
    addDecision(call);
    const reason = String(form.get('reason')).trim() || undefined;
    // With the role, a confirmation that is sent twice cannot also answer the call's next request, for an operator.
    const approver = call.caller === caller.name ? call.approver : undefined;
    await request(approvalPath(call.id), { approve, reason, approver });
    say(`${approve ? 'Approved' : 'Rejected'} ${call.tool} as ${caller.name}.`);
    scrollTo(0, 0);
  }

  const inbox = (calls: Approval[]) => (
    <div class="inbox">
      {calls.map((call) => (
        <Waiting
          key={call.id}
          call={call}
          name={caller.name}
          choose={mayApprove ? (approve) => choose({ call, approve }) : undefined}
        />
      ))}
    </div>
  );
  return (
    <>
      {!mayApprove && <p class="notice quiet">You may look, but you do not have the right to approve.</p>}
      {decisions.length > 0 && <Decisions calls={decisions} />}
      {arrived.length > 0 && [<h2 key="title">The newest</h2>, inbox(arrived)]}
      <Loaded live={soonest}>
        {(calls) => (
          <>
            {crowded && <h2>All {figure(waiting)}, by the time that they have left</h2>}
            {calls.length === 0 && <Empty>Nothing {query.after && 'more '}waits for approval.</Empty>}
            {inbox(calls)}
            <Pages view="approvals" query={query} items={calls} idOf={byId} first="Most urgent" next="Less urgent" />
          </>
        )}
      </Loaded>
      {choice && (
        <Decide
          {...choice}
          name={caller.name}
          act={(form) => decide(choice.call, choice.approve, form)}
          onClose={() => choose(undefined)}
        />
      )}
    </>
  );
}

function Decisions({ calls: [last, ...earlier] }: { calls: Decided[] }) {
  return (
    <Card title="What came of your decisions">
      <Decision key={last!.id} call={last!} />
      {earlier.length > 0 && (
        <details>
          <summary>{earlier.length} earlier</summary>
          {earlier.map((call) => (
            <Decision key={call.id} call={call} />
          ))}
        </details>
      )}
    </Card>
  );
}

function Decision({ call: { id, agent, key, tool } }: { call: Decided }) {
  const outcome = useOutcome(id);
  return (
    <div class="decision">
      <p>
        <strong>{tool}</strong> for <ActorLink agent={agent} actorKey={key} />
      </p>
      {outcome ? <Outcome outcome={outcome} /> : <Empty>Not known yet.</Empty>}
    </div>
  );
}

interface DecideProps {
  call: Approval;
  approve: boolean;
  name: string;
  act(form: FormData): Promise<void>;
  onClose(): void;
}

/** If somebody else decides meanwhile, or the time runs out, it says so in place of its button. */
function Decide({ call, approve, name, act, onClose }: DecideProps) {
  const outcome = useOutcome(call.id);
  const over = outcome !== undefined && outcome.status !== 'waiting';
  const verb = approve ? 'Approve' : 'Reject';
  return (
    <Confirm
      title={`${verb} ${call.tool}?`}
      verb={over ? undefined : verb}
      tone={approve ? 'good' : 'bad'}
      act={act}
      onClose={onClose}
    >
      <p class="muted">
        For {call.agent} / <bdi>{plain(call.key)}</bdi>, as {plain(name)}
      </p>
      {over ? (
        <Outcome outcome={outcome} />
      ) : (
        <>
          <Fields value={call.input} />
          <label>
            Reason, for the audit trail (optional)
            <input name="reason" maxLength={2048} autocomplete="off" />
          </label>
        </>
      )}
    </Confirm>
  );
}

interface WaitingProps {
  call: Approval;
  /** Who is signed in. */
  name: string;
  choose: ((approve: boolean) => void) | undefined;
}

function Waiting({ call, name, choose }: WaitingProps) {
  const isForAnother = call.approver === 'caller' && call.caller !== name;
  const expiresAt = Date.parse(call.expiresAt);
  const leftMs = expiresAt - useNow();
  return (
    <article class="card approval" aria-label={`${call.tool} for ${plain(call.key)}`}>
      <header>
        <h2>{call.tool}</h2>
        <Badge tone={leftMs < URGENT_MS ? 'bad' : 'warn'}>{leftMs > 0 ? `${span(leftMs)} left` : 'expired'}</Badge>
      </header>
      <progress max={expiresAt - Date.parse(call.requestedAt)} value={Math.max(leftMs, 0)} aria-label="Time left" />
      <p class="muted">
        Asked by <ActorLink agent={call.agent} actorKey={call.key} /> at <Time at={call.requestedAt} />
      </p>
      {call.approver === 'caller' && (
        <p class="notice quiet">
          Waits for its caller, <bdi>{plain(call.caller!)}</bdi>, to confirm it.
          {isForAnother && ' An operator can only reject it.'}
        </p>
      )}
      <p class="why">{plain(call.reason ?? call.publicReason ?? 'The policy gave no reason.')}</p>
      <Clipped>
        <Fields value={call.input} />
      </Clipped>
      {choose && (
        <div class="actions">
          <button type="button" class="bad" onClick={() => choose(false)}>
            Reject
          </button>
          {!isForAnother && (
            <button type="button" class="solid good" onClick={() => choose(true)}>
              Approve
            </button>
          )}
        </div>
      )}
    </article>
  );
}

import { useState } from 'preact/hooks';
import { type Approval, mayHaveMore, request } from '../api.js';
import { plain, span } from '../format.js';
import { useNow } from '../live.js';
import { ActorLink, Badge, Confirm, Empty, Fields, Loaded, Time } from '../parts.js';
import { INBOX_SIZE, type Session } from '../session.js';

const URGENT_MS = 60_000;

export function Approvals({ approvals, caller, say }: Session) {
  const [choice, choose] = useState<{ call: Approval; approve: boolean }>();
  const mayApprove = caller.rights.includes('approve');

  async function decide({ id, tool }: Approval, approve: boolean, form: FormData): Promise<void> {
    const reason = String(form.get('reason')).trim() || undefined;
    await request(`api/approvals/${encodeURIComponent(id)}`, { approve, reason }).finally(approvals.refresh);
    say(`${approve ? 'Approved' : 'Rejected'} ${tool} as ${caller.name}.`);
  }

  const verb = choice?.approve ? 'Approve' : 'Reject';
  return (
    <>
      {!mayApprove && <p class="notice quiet">You may look, but you do not have the right to approve.</p>}
      <Loaded live={approvals}>
        {(calls) => (
          <>
            {calls.length === 0 && <Empty>Nothing waits for approval.</Empty>}
            <div class="inbox">
              {calls.map((call) => (
                <Waiting
                  key={call.id}
                  call={call}
                  choose={mayApprove ? (approve) => choose({ call, approve }) : undefined}
                />
              ))}
            </div>
            {mayHaveMore(calls, INBOX_SIZE) && (
              <Empty>These are the oldest {calls.length}. More follow as they go.</Empty>
            )}
          </>
        )}
      </Loaded>
      {choice && (
        <Confirm
          title={`${verb} ${choice.call.tool}?`}
          verb={verb}
          tone={choice.approve ? 'good' : 'bad'}
          act={(form) => decide(choice.call, choice.approve, form)}
          onClose={() => choose(undefined)}
        >
          <p class="muted">
            For {choice.call.agent} / <bdi>{plain(choice.call.key)}</bdi>, as {plain(caller.name)}
          </p>
          <Fields value={choice.call.input} />
          <label>
            Reason, for the audit trail (optional)
            <input name="reason" maxLength={2048} autocomplete="off" />
          </label>
        </Confirm>
      )}
    </>
  );
}

function Waiting({ call, choose }: { call: Approval; choose: ((approve: boolean) => void) | undefined }) {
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
      <p class="why">{plain(call.reason ?? 'The policy gave no reason.')}</p>
      <Fields value={call.input} />
      {choose && (
        <div class="actions">
          <button type="button" class="bad" onClick={() => choose(false)}>
            Reject
          </button>
          <button type="button" class="solid good" onClick={() => choose(true)}>
            Approve
          </button>
        </div>
      )}
    </article>
  );
}

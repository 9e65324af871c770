import { useRef } from 'preact/hooks';
import { type ApprovalOutcome, staleRead } from '../api.js';
import { plain } from '../format.js';
import { useLive } from '../live.js';
import { Time, type Tone } from '../parts.js';

export const approvalPath = (id: string): string => `api/approvals/${encodeURIComponent(id)}`;

/** A tool that was running when its call was cancelled may still add its result. */
const isFinal = ({ status, then }: ApprovalOutcome): boolean =>
  status === 'approved' ? then !== undefined && then.outcome !== 'cancelled' : status !== 'waiting';

/** What has come of a request for approval so far. It is followed until nothing more can. */
export function useOutcome(id: string): ApprovalOutcome | undefined {
  const last = useRef<ApprovalOutcome>();
  const live = useLive<ApprovalOutcome>(
    last.current && isFinal(last.current) ? undefined : staleRead(approvalPath(id), {}),
  );
  last.current = live.value ?? last.current;
  return last.current;
}

const ENDINGS: Record<string, [Tone, string]> = {
  succeeded: ['good', 'The tool ran, and succeeded.'],
  shadowed: ['warn', 'The tool is in shadow mode, so it did not run.'],
  deny: ['bad', 'The policy then denied it, so the tool did not run.'],
  cancelled: ['warn', 'Its actor then cancelled the call.'],
  OUTCOME_UNKNOWN: ['bad', 'It is not known whether the tool acted.'],
};

function endingOf({ status, then }: ApprovalOutcome): [Tone, string] {
  if (status !== 'approved') return ['quiet', 'The tool did not run.'];
  if (!then) return ['quiet', 'The call is under way.'];
  const [tone, text] = ENDINGS[then.outcome] ?? ['bad', `The call then failed, with ${then.outcome}.`];
  return [tone, then.reason ? `${text} ${then.reason}` : text];
}

export function Outcome({ outcome }: { outcome: ApprovalOutcome }) {
  const { status, by, approver, at, reason } = outcome;
  if (status === 'waiting' && approver) return <p class="notice warn">It waits for its caller to confirm it.</p>;
  if (status === 'waiting') return <p class="notice warn">It still waits: no decision has reached it.</p>;
  const [tone, ending] = endingOf(outcome);
  const what = by
    ? `${by}${approver ? ', its caller,' : ''} ${status} it`
    : status === 'expired'
      ? 'It expired'
      : 'Its actor withdrew it';
  return (
    <div class={`notice ${tone}`} role="alert">
      <p>
        {plain(what)} at <Time at={at!} />
        {by && reason ? plain(`: ${reason}`) : '.'}
      </p>
      <p>{plain(ending)}</p>
    </div>
  );
}

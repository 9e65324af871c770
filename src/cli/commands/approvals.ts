import type { Approval } from '../../agent/approval.js';
import { CallboardError, quote } from '../../base/errors.js';
import { userName } from '../../base/user-name.js';
import { toJson } from '../../event/to-json.js';
import { partitionOfId } from '../../partition/meta.js';
import { firstItems } from '../../system/operations/paging.js';
import type { ApprovalsOptions } from '../../system/operations/record-types.js';
import { figure } from '../format.js';
import { EXIT, print, printJson, warn } from '../output.js';
import { closing, reachToChange, reachToRead, type Whereabouts } from '../reach.js';

interface Options extends Whereabouts {
  json?: boolean;
}

type ListFlags = Options & Pick<ApprovalsOptions, 'order'> & { limit: number; after?: string; stale?: boolean };
type DecideOptions = Options & { by?: string; reason?: string; agents?: string };

export async function list({ limit, after, order, stale, json, ...where }: ListFlags) {
  if (after !== undefined && partitionOfId(after) < 0) {
    throw new CallboardError('INVALID_OPTION', `--after must be the id of an approval, not ${quote(after)}.`);
  }
  const { items: approvals, total } = await closing(reachToRead(where), async ({ approvals }) => {
    const { items, more } = await firstItems((page) => approvals.list({ ...page, order, stale }), { limit, after });
    return { items, total: more ? await approvals.count({ stale: true }) : undefined };
  });
  if (json) printJson(approvals);
  else print(approvals.length > 0 ? approvals.flatMap(describe).slice(1) : ['No call waits for approval.']);
  if (total !== undefined) warn(`There are more, ${figure(total)} in all. Go on with --after ${approvals.at(-1)!.id}.`);
  return EXIT.ok;
}

export async function outcome(id: string, { stale, json, ...where }: Options & { stale?: boolean }): Promise<number> {
  const found = await closing(reachToRead(where), ({ approvals }) => approvals.outcome(id, { stale }));
  if (!found) throw new CallboardError('NOT_FOUND', `no request for approval ${quote(id)} is known.`);
  const { status, by, approver, at, reason, then } = found;
  const because = (text: string | undefined): string => (text === undefined ? '.' : `: ${text}`);
  const lines = [
    at === undefined
      ? `It waits for ${approver ? 'its caller to confirm it' : 'approval'}.`
      : `${at}  ${status}${by === undefined ? '' : ` by ${by}`}${approver ? ', as its caller' : ''}${because(reason)}`,
  ];
  if (then)
    lines.push(
      `${then.time}  ${then.outcome === 'deny' ? 'the policy then denied it' : `the call ended as ${then.outcome}`}${because(then.reason)}`,
    );
  else if (status === 'approved') lines.push('The call has yet to end.');
  if (json) printJson(found);
  else print(lines);
  return EXIT.ok;
}

export const approve = (id: string, options: DecideOptions): Promise<number> => decide(id, true, options);

export const reject = (id: string, options: DecideOptions): Promise<number> => decide(id, false, options);

async function decide(id: string, approve: boolean, options: DecideOptions): Promise<number> {
  const { by = userName(), reason, json, url } = options;
  if (url !== undefined && options.by !== undefined) {
    throw new CallboardError(
      'INVALID_OPTION',
      'with --url, the approver is whom the token stands for. Leave --by out.',
    );
  }
  await closing(reachToChange(options), (system) => system.approvals.decide(id, { approve, by, reason }));
  const local = url === undefined;
  if (json) printJson({ id, outcome: approve ? 'approved' : 'rejected', by: local ? by : undefined });
  else
    print([
      `${approve ? 'Approved' : 'Rejected'}${local ? ` by ${by}` : ''}. See what followed: callboard audit --call ${id}`,
    ]);
  return EXIT.ok;
}

/** The input is never shortened: it is what the person consents to. */
function describe(approval: Approval): string[] {
  const { id, agent, key, tool, input, caller, approver, reason, publicReason, requestedAt, expiresAt } = approval;
  return [
    '',
    id,
    `  ${agent} ${quote(key)} asks to run ${tool} ${toJson(input)}`,
    ...(approver ? [`  Waits for its caller, ${quote(caller)}, to confirm it. An operator can only reject it.`] : []),
    ...(reason === undefined ? [] : [`  Reason: ${reason}`]),
    ...(publicReason === undefined ? [] : [`  Public reason: ${publicReason}`]),
    `  Requested ${requestedAt}, expires ${expiresAt}`,
  ];
}

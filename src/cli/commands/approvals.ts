import type { Approval } from '../../agent/approval.js';
import { CallboardError, quote } from '../../base/errors.js';
import { userName } from '../../base/user-name.js';
import { toJson } from '../../event/to-json.js';
import { partitionOfId } from '../../partition/meta.js';
import { firstItems } from '../../system/operations/paging.js';
import { EXIT, print, printJson, reserveStdout, warn } from '../output.js';
import { closing, reachToChange, reachToRead, type Whereabouts } from '../reach.js';

interface Options extends Whereabouts {
  json?: boolean;
}

type ListFlags = Options & { limit: number; after?: string; stale?: boolean };
type DecideOptions = Options & { by?: string; reason?: string; agents?: string };

export async function list({ limit, after, stale, json, ...where }: ListFlags) {
  if (after !== undefined && partitionOfId(after) < 0) {
    throw new CallboardError('INVALID_OPTION', `--after must be the id of an approval, not ${quote(after)}.`);
  }
  const { items: approvals, more } = await closing(reachToRead(where), ({ approvals }) =>
    firstItems((page) => approvals.list({ ...page, stale }), { limit, after }),
  );
  if (json) printJson(approvals);
  else print(approvals.length > 0 ? approvals.flatMap(describe).slice(1) : ['No call waits for approval.']);
  if (more) warn(`There are more. Go on with --after ${approvals.at(-1)!.id}.`);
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
  reserveStdout();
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
function describe({ id, agent, key, tool, input, reason, requestedAt, expiresAt }: Approval): string[] {
  return [
    '',
    id,
    `  ${agent} ${quote(key)} asks to run ${tool} ${toJson(input)}`,
    ...(reason === undefined ? [] : [`  Reason: ${reason}`]),
    `  Requested ${requestedAt}, expires ${expiresAt}`,
  ];
}

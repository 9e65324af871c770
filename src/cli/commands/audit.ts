import type { AuditRecord } from '../../actor/audit-record.js';
import { quote } from '../../base/errors.js';
import { toJson } from '../../event/to-json.js';
import { eachItem } from '../../system/operations/paging.js';
import type { AuditOptions } from '../../system/operations/system.js';
import { shortened, table } from '../format.js';
import { EXIT, print, printJson, warn } from '../output.js';
import { closing, type ReadableSystem, reachToRead, type Whereabouts } from '../reach.js';

interface Options
  extends Whereabouts,
    Pick<AuditOptions, 'agent' | 'key' | 'tool' | 'person' | 'kind' | 'outcome' | 'since' | 'until' | 'stale'> {
  call?: string;
  limit: number;
  json?: boolean;
}

/** All the records of one call, oldest first, or one note or act. */
type Story = AuditRecord[];

const MAX_INPUT_SHOWN = 400;

const WORDS = new Map(
  Object.entries({
    'decision allow': 'allowed',
    'decision deny': 'denied',
    'decision require_approval': 'needs approval',
    'approval expired': 'approval expired',
    'result shadowed': 'not run (shadow mode)',
    'result retrying': 'failed, to be tried again',
  }),
);

export async function audit(about: string | undefined, options: Options): Promise<number> {
  const { agent, key, tool, call: callId, person, kind, outcome, since, until, stale, limit, json } = options;
  const filter = { about, agent, key, tool, callId, person, kind, outcome, since, until, stale };
  const { stories, more } = await closing(reachToRead(options), (system) => latestStories(system, filter, limit));
  if (json) printJson(stories.flat().sort(oldestFirst));
  else print(stories.length > 0 ? stories.flatMap(describe).slice(1) : ['No audit record matches.']);
  if (more) warn('There are earlier ones. Raise --limit, or give --until.');
  return EXIT.ok;
}

const oldestFirst = (a: AuditRecord, b: AuditRecord): number => (a.id < b.id ? -1 : 1);

/** A call is shown whole if any of its records matches: its approval may lie before `--since`. */
async function latestStories({ audit }: ReadableSystem, filter: AuditOptions, limit: number) {
  const found = new Map<string, AuditRecord>();
  for await (const record of eachItem((page) => audit.list({ ...filter, ...page, newest: true }))) {
    if (found.set(record.callId ?? record.id, record).size > limit) break;
  }
  const stories: Story[] = [];
  for (const record of [...found.values()].slice(0, limit)) {
    const { callId } = record;
    const whole: Story = [];
    // The search has waited for what it must, so this need not.
    if (callId)
      for await (const step of eachItem((page) => audit.list({ ...page, callId, stale: true }))) whole.push(step);
    stories.push(whole.length > 0 ? whole : [record]);
  }
  return { stories: stories.sort((a, b) => oldestFirst(a[0]!, b[0]!)), more: found.size > limit };
}

function describeAct({ time, outcome, caller, agent, key, input }: AuditRecord): string[] {
  const about = [agent, key && quote(key), input !== undefined && shortened(toJson(input), MAX_INPUT_SHOWN)];
  const who = caller === undefined ? 'a program' : quote(caller);
  return ['', `${time}  ${[`${who} ran ${outcome}`, ...about].filter(Boolean).join(' ')}`];
}

function describe(story: Story): string[] {
  if (story[0]!.kind === 'operation') return describeAct(story[0]!);
  const { time, agent, key, tool, callId, input, event, caller, outcome, reason } = story[0]!;
  const traceId = story.find((record) => record.traceId)?.traceId;
  const what = [tool ? `called ${tool}` : `decided ${quote(outcome)}`];
  if (input !== undefined) what.push(shortened(toJson(input), MAX_INPUT_SHOWN));
  const sender = event?.identity === undefined ? '' : `, sent by ${event.identity}`;
  const from = event?.source ? ` ${quote(event.id)} from ${event.source}${sender}` : '';
  const facts = [
    ['cause', event && `${event.type}${from}`],
    ...(tool ? story.map((record) => [record.time, step(record)]) : [['reason', reason]]),
    ['caller', caller && quote(caller)],
    ['call', callId],
    ['trace', traceId],
  ];
  const rows = facts.filter((row): row is string[] => row[1] !== undefined);
  return ['', `${time}  ${agent} ${quote(key)} ${what.join(' ')}`, ...table(rows, '  ')];
}

function step({ kind, outcome, reason, approver, approverRole, policyRevision, attempt = 1 }: AuditRecord): string {
  return [
    WORDS.get(`${kind} ${outcome}`) ?? (/^[A-Z]/.test(outcome) ? `failed with ${outcome}` : outcome),
    outcome === 'require_approval' && approverRole ? ' by its caller' : '',
    kind === 'approval' && approver !== undefined ? ` by ${approver}${approverRole ? ', as its caller' : ''}` : '',
    kind === 'decision' && outcome === 'allow' && approver !== undefined ? ', as approved' : '',
    kind === 'execution' && attempt > 1 ? `, attempt ${attempt}` : '',
    reason === undefined ? '' : `: ${reason}`,
    policyRevision === undefined ? '' : ` (policy ${policyRevision})`,
  ].join('');
}

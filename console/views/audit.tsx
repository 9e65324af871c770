import { useState } from 'preact/hooks';
import { type AuditRecord, staleRead } from '../api.js';
import { plain } from '../format.js';
import { useLive } from '../live.js';
import { ActorLink, Badge, Code, Details, Empty, Loaded, Time, type Tone } from '../parts.js';
import { linkTo, pick } from '../place.js';
import type { Session } from '../session.js';
import { Filters } from './filters.js';
import { byId, PAGE_SIZE, Pages } from './pages.js';

const FIELDS = {
  person: 'Person',
  outcome: 'Outcome',
  agent: 'Agent',
  key: 'Key',
  tool: 'Tool',
  about: 'Text in key or input',
  since: 'From',
  until: 'Until',
};

const KINDS: Record<AuditRecord['kind'], string> = {
  operation: "Operators' acts",
  approval: 'Approvals',
  decision: "The policy's decisions",
  execution: 'Starts of tools',
  result: 'Results of calls',
  note: "Machines' notes",
};

export function toneOf(outcome: string): Tone {
  if (['started', 'shadowed', 'cancelled', 'withdrawn'].includes(outcome)) return 'quiet';
  if (['allow', 'approved', 'succeeded'].includes(outcome)) return 'good';
  return ['require_approval', 'retrying'].includes(outcome) ? 'warn' : 'bad';
}

export function Audit({ query }: Session) {
  const filter = pick(query, [...Object.keys(FIELDS), 'kind', 'callId', 'after']);
  const path = staleRead('api/audit', { ...filter, newest: true, limit: PAGE_SIZE });
  const records = useLive<AuditRecord[]>(path);
  return (
    <>
      <Filters view="audit" query={query} fields={FIELDS}>
        <label>
          Kind
          <select
            name="kind"
            value={query.kind ?? ''}
            onChange={({ currentTarget }) => currentTarget.form!.requestSubmit()}
          >
            <option value="">All</option>
            {Object.entries(KINDS).map(([kind, name]) => (
              <option key={kind} value={kind}>
                {name}
              </option>
            ))}
          </select>
        </label>
      </Filters>
      {query.callId && (
        <p class="notice quiet">
          The steps of one call. <a href={linkTo('audit')}>Show all</a>
        </p>
      )}
      <Loaded live={records}>{(all) => <Records key={path} latest={all} query={query} />}</Loaded>
    </>
  );
}

function Records({ latest, query }: { latest: AuditRecord[]; query: Session['query'] }) {
  // New records would push the one that is open off the page.
  const [held, hold] = useState<AuditRecord[]>();
  const records = held ?? latest;
  const onToggle = () => hold(document.querySelector('.audit details[open]') ? records : undefined);
  return (
    <>
      {records.length === 0 ? (
        <Empty>There are no such records.</Empty>
      ) : (
        <div class="card">
          <table class="audit">
            <thead>
              <tr>
                <th>Time</th>
                <th>Step</th>
                <th>Tool</th>
                <th>Actor</th>
                <th>Who and why</th>
              </tr>
            </thead>
            <tbody>
              {records.map((record) => (
                <Row key={record.id} record={record} onToggle={onToggle} />
              ))}
            </tbody>
          </table>
        </div>
      )}
      <Pages view="audit" query={query} items={records} idOf={byId} first="Newest" next="Older" />
    </>
  );
}

/** Every later step of an approved call has its `approver` too, but a denial or a failure is not that person's doing. */
function doerOf({ kind, approver, approverRole, caller }: AuditRecord): string | undefined {
  if (kind === 'operation') return caller ?? 'A program';
  if (kind === 'decision') return 'The policy';
  if (kind !== 'approval') return undefined;
  return approverRole ? `${approver}, as its caller` : approver;
}

const factsOf = (input: unknown): string =>
  Object.entries(input ?? {})
    .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(' · ');

function Row({ record, onToggle }: { record: AuditRecord; onToggle(): void }) {
  const { time, kind, outcome, callId, tool, agent, key, reason = '', input } = record;
  const doer = doerOf(record);
  const tone = kind === 'note' ? 'quiet' : kind === 'operation' ? 'warn' : toneOf(outcome);
  return (
    <tr>
      <td>
        <Time at={time} />
      </td>
      <td>
        <Badge tone={tone}>{plain(outcome)}</Badge> <span class="muted">{kind}</span>
      </td>
      <td>{callId && <a href={linkTo('audit', { callId })}>{tool}</a>}</td>
      <td>
        {kind === 'operation' && !(agent && key) ? plain(agent || key) : <ActorLink agent={agent} actorKey={key} />}
      </td>
      <td>
        {doer && <strong>{plain(doer)} </strong>}
        {plain(kind === 'operation' ? factsOf(input) : reason)}
        <Details summary="Record" onToggle={onToggle}>
          <Code label="Record" value={record} />
        </Details>
      </td>
    </tr>
  );
}

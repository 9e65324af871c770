import { type AuditRecord, request, staleRead } from '../api.js';
import { plain } from '../format.js';
import { useLive } from '../live.js';
import { ActorLink, Badge, Code, Empty, Loaded, Time, type Tone } from '../parts.js';
import { goTo, linkTo } from '../place.js';
import type { Session } from '../session.js';
import { PAGE_SIZE, Pages } from './pages.js';

const FILTERS = { agent: 'Agent', key: 'Key', tool: 'Tool', about: 'Text in key or input' };

export function toneOf({ kind, outcome }: AuditRecord): Tone {
  if (kind === 'note' || ['started', 'shadowed', 'cancelled'].includes(outcome)) return 'quiet';
  if (['allow', 'approved', 'succeeded'].includes(outcome)) return 'good';
  return ['require_approval', 'retrying'].includes(outcome) ? 'warn' : 'bad';
}

/** New records would push the one that is open off the page. */
async function unlessReading(path: string, before: AuditRecord[] | undefined): Promise<AuditRecord[]> {
  return before && document.querySelector('.audit details[open]') ? before : request(path);
}

export function Audit({ query }: Session) {
  const { agent, key, tool, about, callId, after } = query;
  const records = useLive<AuditRecord[]>(
    staleRead('api/audit', { agent, key, tool, about, callId, after, newest: true, limit: PAGE_SIZE }),
    { load: unlessReading },
  );

  function filter(event: SubmitEvent): void {
    event.preventDefault();
    const fields = [...new FormData(event.target as HTMLFormElement)].filter(([, value]) => value !== '');
    goTo('audit', Object.fromEntries(fields) as Record<string, string>);
  }

  return (
    <>
      <form class="filters" onSubmit={filter} key={JSON.stringify([agent, key, tool, about])}>
        {Object.entries(FILTERS).map(([name, label]) => (
          <label key={name}>
            {label}
            <input name={name} defaultValue={query[name] ?? ''} autocapitalize="off" />
          </label>
        ))}
        <button type="submit">Filter</button>
      </form>
      {callId && (
        <p class="notice quiet">
          The steps of one call. <a href={linkTo('audit')}>Show all</a>
        </p>
      )}
      <Loaded live={records}>
        {(all) => (
          <>
            {all.length === 0 ? <Empty>There are no such records.</Empty> : <Records records={all} />}
            <Pages view="audit" query={query} items={all} first="Newest" next="Older" />
          </>
        )}
      </Loaded>
    </>
  );
}

function Records({ records }: { records: AuditRecord[] }) {
  return (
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
            <tr key={record.id}>
              <td>
                <Time at={record.time} />
              </td>
              <td>
                <Badge tone={toneOf(record)}>{plain(record.outcome)}</Badge> <span class="muted">{record.kind}</span>
              </td>
              <td>{record.callId && <a href={linkTo('audit', { callId: record.callId })}>{record.tool}</a>}</td>
              <td>
                <ActorLink agent={record.agent} actorKey={record.key} />
              </td>
              <td>
                {record.approver && <strong>{plain(record.approver)} </strong>}
                {plain(record.reason ?? '')}
                <details>
                  <summary>Record</summary>
                  <Code label="Record" value={record} />
                </details>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

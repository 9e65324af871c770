import { useState } from 'preact/hooks';
import { type KeptView, type ReleasesView, type ReleaseView, request } from '../api.js';
import { Confirm } from '../confirm.js';
import { counted, plain } from '../format.js';
import { useLive } from '../live.js';
import { Badge, Card, Empty, Loaded, Time, type Tone } from '../parts.js';
import { linkTo } from '../place.js';
import type { Session } from '../session.js';

const TONES: Record<ReleaseView['status'], Tone> = { leading: 'good', 'rolled back': 'bad', superseded: 'quiet' };

type Verb = 'Promote' | 'Roll back';

const nameOf = ({ id, label }: ReleaseView): string => label ?? id;
const percent = (share = 1): number => Math.round(share * 100);

/** What gives a release the lead, or more of the partitions. One with no `since` cannot run again. */
function verbFor(release: ReleaseView, all: ReleaseView[]): Verb | undefined {
  if (release.status === 'leading') return percent(release.share) < 100 ? 'Promote' : undefined;
  if (release.since === undefined) return undefined;
  const earlier = all.indexOf(release) < all.findIndex(({ status }) => status === 'leading');
  return earlier && release.status === 'superseded' ? 'Roll back' : 'Promote';
}

export function Releases({ caller, say }: Session) {
  const view = useLive<ReleasesView>('api/releases');
  const [choice, choose] = useState<{ release: ReleaseView; verb: Verb }>();
  const mayOperate = caller.rights.includes('operate');
  return (
    <>
      {!mayOperate && <p class="notice quiet">To promote or roll back, you need the right to operate.</p>}
      <Loaded live={view}>
        {({ releases, kept }) => (
          <>
            <Card title="Kept events" note="They wait for code that takes them.">
              {kept.length === 0 ? <Empty>None waits.</Empty> : <ul class="rows">{kept.map(keptRow)}</ul>}
            </Card>
            {releases.toReversed().map((release) => {
              const verb = mayOperate ? verbFor(release, releases) : undefined;
              return (
                <Release key={release.id} release={release} verb={verb} choose={(verb) => choose({ release, verb })} />
              );
            })}
          </>
        )}
      </Loaded>
      {choice && <Change {...choice} say={say} onClose={() => choose(undefined)} />}
    </>
  );
}

function keptRow({ agent, kind, name, events, releases }: KeptView) {
  const what = { agent: 'the agent itself', state: 'a stored state that the code cannot run' }[kind as string];
  return (
    <li key={JSON.stringify([agent, kind, name])}>
      <span>
        <strong>{counted(events, 'event')}</strong> of{' '}
        <a href={linkTo('actors', { agent, status: 'parked' })}>{agent}</a>, for{' '}
        {what ?? plain(`the ${kind === 'plain' ? 'plain messages on' : kind} ${name}`)}
      </span>
      {releases.length > 0 && <span class="muted">taken by {plain(releases.join(', '))}</span>}
    </li>
  );
}

function Release({
  release,
  verb,
  choose,
}: {
  release: ReleaseView;
  verb: Verb | undefined;
  choose(verb: Verb): void;
}) {
  const { id, label, since, status, share, nodes, partitions, agents } = release;
  return (
    <article class="card" aria-label={`Release ${plain(nameOf(release))}`}>
      <header>
        <h2>{plain(nameOf(release))}</h2>
        <Badge tone={TONES[status]}>
          {status}
          {percent(share) < 100 && `, with ${percent(share)}%`}
        </Badge>
      </header>
      <p class="muted">
        {counted(nodes, 'node')} · {counted(partitions, 'partition')}
        {label !== undefined && ` · ${id}`}
        {since && [' · first ran ', <Time key="since" at={since} />]}
      </p>
      <p class="badges">
        {Object.entries(agents).map(([name, version]) => (
          <Badge key={name}>
            {name} v{version}
          </Badge>
        ))}
      </p>
      {verb && (
        <div class="actions">
          <button type="button" onClick={() => choose(verb)}>
            {verb === 'Promote' ? verb : 'Roll back to this'}
          </button>
        </div>
      )}
    </article>
  );
}

function Change({
  release,
  verb,
  say,
  onClose,
}: { release: ReleaseView; verb: Verb; onClose(): void } & Pick<Session, 'say'>) {
  const promotes = verb === 'Promote';
  async function act(form: FormData): Promise<void> {
    if (promotes)
      await request('api/releases/promote', { release: release.id, share: Number(form.get('share')) / 100 });
    else await request('api/releases/rollback', { to: release.id });
    say(`${nameOf(release)} now leads.`);
  }
  const title = `${promotes ? verb : 'Roll back to'} ${nameOf(release)}?`;
  return (
    <Confirm title={title} verb={verb} tone={promotes ? 'good' : 'bad'} act={act} onClose={onClose}>
      <p>
        {release.nodes > 0
          ? 'Its nodes take the partitions now.'
          : 'It has no node, so nothing moves until you start one with its code.'}
        {!promotes && ' What only later code can take is kept, and actors that it has migrated are parked.'}
      </p>
      {promotes && (
        <label>
          Its share of the partitions, in percent
          <input name="share" type="number" min={1} max={100} defaultValue="100" required />
        </label>
      )}
    </Confirm>
  );
}

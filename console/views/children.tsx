import type { AgentManifest, ChildView } from '../api.js';
import { plain } from '../format.js';
import { Card, Code, Details, States } from '../parts.js';
import { Statechart } from '../statechart/statechart.js';
import { StatusBadge } from './status.js';

interface Member {
  /** Its ids from the root down, and what a person calls it. */
  ids: string[];
  names: string[];
  /** Its chart's name in the manifest. */
  machine: string;
  view: ChildView;
}

/** A child's own children follow it. */
function membersOf(children: Record<string, ChildView> = {}, parent?: Member): Member[] {
  return Object.entries(children).flatMap(([id, view]) => {
    const member = {
      ids: [...(parent?.ids ?? []), id],
      // XState numbers an invoke that has no id, and its `src` says more.
      names: [...(parent?.names ?? []), /^\d+\./.test(id) ? view.src : id],
      machine: parent ? `${parent.machine}.${view.src}` : view.src,
      view,
    };
    return [member, ...membersOf(view.children, member)];
  });
}

export function Children({ views, charts }: { views: Record<string, ChildView>; charts: AgentManifest['children'] }) {
  const members = membersOf(views);
  if (members.length === 0) return null;
  return (
    <Card title="Children">
      <div class="children">
        {members.map((member) => (
          <Child
            key={JSON.stringify(member.ids)}
            member={member}
            chart={Object.hasOwn(charts, member.machine) ? charts[member.machine] : undefined}
          />
        ))}
      </div>
    </Card>
  );
}

function Child({ member: { ids, names, view }, chart }: { member: Member; chart: AgentManifest['chart'] | undefined }) {
  const { src, status, value, context, output } = view;
  const summary = (
    <>
      {plain(names.join(' › '))} {value !== undefined && <States value={value} />} <StatusBadge status={status} />
    </>
  );
  return (
    <Details summary={summary}>
      {chart && <Statechart chart={chart} value={value} />}
      <Code label="Child" value={{ id: ids.at(-1), src, context, output }} />
    </Details>
  );
}

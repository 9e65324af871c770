import { describeGap } from '../../agent/gaps.js';
import { nameOfRelease } from '../../agent/release.js';
import { userName } from '../../base/user-name.js';
import type { RemoteSystem } from '../../system/operations/control.js';
import type { KeptView, ReleasesView, ReleaseView } from '../../system/operations/release-view.js';
import { counted, figure, section, shortened, table } from '../format.js';
import { misuse } from '../options.js';
import { EXIT, print, printJson } from '../output.js';
import { closing, connect, folderOf, reachRunning, type Whereabouts } from '../reach.js';
import { StoredSystem } from '../stored-system.js';

interface Options extends Whereabouts {
  json?: boolean;
}

/** A cluster's releases can be changed while no node runs, as when the new one cannot start. */
async function reach(where: Whereabouts): Promise<RemoteSystem> {
  if (where.nats !== undefined && where.url === undefined) return (await import('../reach-cluster.js')).clientOf(where);
  return reachRunning(where, 'just start the code that you want: a folder runs whichever release is started on it');
}

export async function list(options: Options): Promise<number> {
  const running = await (options.nats === undefined ? connect(options) : reach(options));
  const view = await (running
    ? closing(running, ({ releases }) => releases.list())
    : closing(new StoredSystem(folderOf(options)), (store) => store.releases()));
  if (options.json) printJson(view);
  else print(linesOf(view));
  return EXIT.ok;
}

export async function rollback({ to, ...options }: Options & { to?: string }): Promise<number> {
  return report(
    await closing(reach(options), ({ releases }) => releases.rollback({ to, caller: userName() })),
    options,
  );
}

export async function promote(name: string, { share, ...options }: Options & { share?: number }): Promise<number> {
  return report(
    await closing(reach(options), ({ releases }) => releases.promote(name, { share, caller: userName() })),
    options,
  );
}

export async function retire(names: string[], options: Options & { all?: true; discard?: true }): Promise<number> {
  const { all = false, discard, json } = options;
  if (all === names.length > 0) throw misuse('name the releases to retire, or give --all, but not both.');
  const retired = await closing(reach(options), async ({ releases }) => {
    const idle = async () =>
      (await releases.list()).releases.flatMap(({ id, nodes, status }) =>
        nodes === 0 && status !== 'leading' ? id : [],
      );
    const chosen = all ? await idle() : names;
    await releases.retire(chosen, { discard, caller: userName() });
    return chosen;
  });
  if (json) printJson({ retired });
  else print([`Retired ${counted(retired.length, 'release')}.`]);
  return EXIT.ok;
}

const percent = (share: number): string => `${Number((share * 100).toPrecision(3))}%`;

function report(release: ReleaseView, { json }: Options): number {
  const { share = 1, nodes } = release;
  const what = `Release ${nameOfRelease(release)} now leads, with ${share === 1 ? 'all' : percent(share)} of the partitions.`;
  const next =
    nodes > 0
      ? `It has ${counted(nodes, 'node')}. A partition moves when its running tools have ended.`
      : 'No node runs it: start its code, unchanged. Until then the release that runs keeps the partitions.';
  if (json) printJson(release);
  else print([what, next]);
  return EXIT.ok;
}

function linesOf({ releases, kept }: ReleasesView): string[] {
  const rows = releases.map(({ id, label = '-', since = '-', status, share = 1, nodes, partitions, agents }) => [
    id,
    label,
    since,
    share === 1 ? status : `${status}, ${percent(share)}`,
    figure(nodes),
    figure(partitions),
    shortened(
      Object.entries(agents)
        .map(([name, version]) => `${name}@${version}`)
        .join(' '),
    ),
  ]);
  const line = (one: KeptView): string =>
    `  ${counted(one.events, 'event')} for ${describeGap(one)}${one.releases.length > 0 ? `, in release ${one.releases.at(-1)}` : ''}`;
  return [
    ...table([['ID', 'LABEL', 'SINCE', 'STATUS', 'NODES', 'PARTITIONS', 'AGENTS'], ...rows]),
    ...section('Kept until code runs that takes them:', kept.map(line)),
  ];
}

import type { Act, EarlierAct } from '../../actor/audit-record.js';
import { describeGap, gapsOf, labelOf } from '../../agent/gaps.js';
import { nameOfRelease } from '../../agent/release.js';
import { CallboardError, quote } from '../../base/errors.js';
import { type KnownRelease, rollbackOf } from '../../cluster/release-history.js';
import { checkCanShare } from '../../cluster/releases.js';
import type { Backend } from '../node/backend.js';
import { type ReleasesView, type ReleaseView, releasesView } from './release-view.js';
import type { ActOptions } from './system.js';

/** The releases and the live nodes, as they are now. */
async function survey(backend: Backend) {
  const { releases } = backend.program;
  await Promise.all([releases.refresh(), backend.input.greet?.()]);
  const nodes = backend.nodes();
  return { releases, nodes, live: new Set(nodes.map(({ release }) => release)) };
}

/** Of several releases with one label, the newest is meant. */
function named(all: readonly KnownRelease[], name: string): KnownRelease {
  const found = all.find(({ id }) => id === name) ?? all.findLast(({ label }) => label === name);
  if (found) return found;
  throw new CallboardError('NOT_FOUND', `there is no release ${quote(name)}. \`callboard releases\` lists them.`);
}

function actOn({ id, label }: KnownRelease, { program }: Backend, act: Act, details: object): EarlierAct {
  // Through JSON, as it is stored, which leaves out what is undefined.
  const input = JSON.parse(JSON.stringify({ release: id, label, ...details }));
  return { ...act, input, at: program.deps.clock.now() };
}

export async function listReleases(backend: Backend): Promise<ReleasesView> {
  const { releases, nodes } = await survey(backend);
  return releasesView(releases.all, nodes);
}

/** Resolves with the release as it is once the nodes have heard of the change. */
async function changed(backend: Backend, { id }: KnownRelease): Promise<ReleaseView> {
  return (await listReleases(backend)).releases.find((release) => release.id === id)!;
}

export async function rollBack(
  backend: Backend,
  { to, caller }: ActOptions & { to?: string | undefined } = {},
): Promise<ReleaseView> {
  const { releases, live } = await survey(backend);
  const way = rollbackOf(releases.all, live);
  const target = to === undefined ? way.to : named(releases.all, to);
  if (target?.at === undefined) {
    const problem = `no release that can run again came before ${nameOfRelease(way.from)}`;
    throw new CallboardError('NOT_FOUND', `${problem}, so there is none to roll back to.`);
  }
  const rolledBack = target === way.from ? undefined : way.from.id;
  const act = actOn(target, backend, { act: 'rollback', caller }, { from: rolledBack });
  await releases.add({ lead: target.id, rolledBack, act });
  return changed(backend, target);
}

export async function promote(
  backend: Backend,
  name: string,
  { share, caller }: ActOptions & { share?: number | undefined } = {},
) {
  const { releases, live } = await survey(backend);
  const release = named(releases.all, name);
  if ((share ?? 1) < 1) for (const other of releases.all) if (live.has(other.id)) checkCanShare(release, other);
  await releases.add({ lead: release.id, share, act: actOn(release, backend, { act: 'promote', caller }, { share }) });
  return changed(backend, release);
}

export async function retire(
  backend: Backend,
  names: string[],
  { discard, caller }: ActOptions & { discard?: boolean | undefined } = {},
) {
  const { releases, nodes, live } = await survey(backend);
  const going = names.map((name) => named(releases.all, name));
  const staying = releases.all.filter((release) => !going.includes(release));
  const remaining = staying.flatMap(({ agents }) => agents);
  const refuse = (problem: string): never => {
    throw new CallboardError('CONFLICT', problem);
  };
  const running = going.find(({ id }) => live.has(id));
  if (running) refuse(`release ${nameOfRelease(running)} is running. Stop its nodes before you retire it.`);
  const { partitions } = backend.program;
  const seen = releasesView(releases.all, nodes).releases.reduce((sum, one) => sum + one.partitions, 0);
  if (staying.length === 0 || seen < partitions.length)
    refuse('some partitions have no node, so it is not known what waits there. Retire a release while another runs.');
  // Input that is still unread may hold events for these releases too.
  await Promise.all(partitions.map((one) => backend.input.run(one, { op: 'barrier', waitsForBackoff: false })));
  const { kept } = await listReleases(backend);
  // A row counts the mail behind its events too, and any of that may need what would be lost.
  const lost = gapsOf({ id: '', agents: remaining }, going);
  for (const row of discard ? [] : kept) {
    const gap = lost.find((one) => labelOf(one) === labelOf(row)) ?? lost.find(({ agent }) => agent === row.agent);
    if (!gap) continue;
    const problem = `${row.events} events wait for ${describeGap(row)}, and no other release takes ${describeGap(gap)}`;
    refuse(`${problem}. Run such a release or, to drop those that need it, give \`discard\` (--discard).`);
  }
  for (const release of going)
    await releases.add({ retired: release.id, act: actOn(release, backend, { act: 'retire', caller }, { discard }) });
  await backend.input.greet?.();
  await backend.input.uncapture?.(remaining);
}

import { LOAD_IN_FLIGHT } from '../calls/rounds.js';
import { atLeast, atMost, fine, range, roundedFor, type Section, whole } from '../output/section.js';
import { spreadOf } from '../statistics.js';
import type { Calls, CallsResult } from './calls.js';

const RATE_TARGETS = [
  { name: 'orders-embedded', against: 'bullmq', limit: 2 },
  { name: 'orders-rego', against: 'bullmq', limit: 2 },
  { name: 'orders-embedded', against: 'events-embedded', limit: 0.075 },
  { name: 'orders-jetstream', against: 'events-jetstream', limit: 0.075 },
];
const QUIET_TARGET = { name: 'orders-embedded', against: 'dbos', limit: 0.5 };
const LOADED_LIMIT = 1.5;

export function callsSections(calls: Calls): Section[] {
  return [rateSection(calls), timeSection(calls), ratioSection(calls)];
}

function rateSection({ contenders, skipped, quick, peersIsolated }: Calls): Section {
  const rows = contenders.map(({ name, unit, perSecond, inFlight }) => {
    const rate = spreadOf(perSecond);
    return [name, `${whole(rate.median)} ${unit}`, range(rate), whole(inFlight)];
  });
  const network = peersIsolated ? 'a network with only loopback' : "this machine's network, as `unshare` did not work";
  const notes = [
    'An order is one event to a new actor, three tool calls and a final state.',
    ...(rows.length > 0 ? ['Every order was done, and each of its steps ran once.'] : []),
    ...(quick ? ['A quick run: the rounds are short, and the best number in flight was not looked for.'] : []),
    ...contenders.flatMap(({ name, versions }) => (versions ? `${name}: ${versions}, in ${network}.` : [])),
  ];
  return {
    title: 'Orders',
    headings: ['', 'a second', 'slowest to fastest', 'in flight'],
    rows: [...rows, ...skipped.map(({ name }) => [name, 'SKIPPED', '-', '-'])],
    notes: [...notes, ...skipped.map(({ name, reason }) => `${name} was skipped, with its targets: ${reason}`)],
    targets: [],
  };
}

function timeSection({ contenders }: Calls): Section {
  const times = contenders.flatMap(({ name, quietMs, loaded }) => [
    { what: `${name}: an order, quiet`, ms: quietMs },
    { what: `${name}: an order, under load`, ms: loaded.map(({ orderMs }) => orderMs) },
    { what: `${name}: a send, under load`, ms: loaded.map(({ sendMs }) => sendMs) },
  ]);
  return {
    title: "One order's time",
    headings: ['', 'median ms', 'best to worst round'],
    rows: times
      .filter(({ ms }) => ms.length > 0)
      .map(({ what, ms }) => [what, fine(spreadOf(ms).median), range(spreadOf(ms), fine)]),
    notes: [
      `From \`send\` until \`result\` resolves. The load is ${whole(LOAD_IN_FLIGHT)} plain sends, kept in flight.`,
    ],
    targets: [],
  };
}

function ratioSection({ contenders }: Calls): Section {
  const ratios = [
    ...RATE_TARGETS.map(({ name, against, limit }) => ({
      what: `rate of ${name} to ${against}`,
      byRound: divideRounds(contenders, 'perSecond', name, against),
      judge: atLeast,
      limit,
    })),
    ...contenders.map(({ name, loaded }) => ({
      what: `time under load of ${name} to a send`,
      byRound: loaded.map(({ orderMs, sendMs }) => orderMs / sendMs),
      judge: atMost,
      limit: LOADED_LIMIT,
    })),
    {
      what: `quiet time of ${QUIET_TARGET.name} to ${QUIET_TARGET.against}`,
      byRound: divideRounds(contenders, 'quietMs', QUIET_TARGET.name, QUIET_TARGET.against),
      judge: atMost,
      limit: QUIET_TARGET.limit,
    },
  ]
    .filter(({ byRound }) => byRound.length > 0)
    .map(({ what, byRound, judge, limit }) => {
      const spread = spreadOf(byRound);
      return { spread, target: judge(limit, what, spread.median) };
    });
  return {
    title: 'Ratios of orders',
    headings: ['', 'median', 'lowest to highest', 'target'],
    rows: ratios.map(({ spread, target }) => {
      const format = (value: number) => `${roundedFor(target, value)}×`;
      return [target.what, format(spread.median), range(spread, format), `${target.bound} ${target.limit}×`];
    }),
    notes: ['Each round gives one ratio, from figures of that round.'],
    targets: ratios.map(({ target }) => target),
  };
}

/** Empty unless both ran. */
function divideRounds(results: CallsResult[], figure: 'perSecond' | 'quietMs', name: string, against: string) {
  const [ours, theirs] = [name, against].map((wanted) => results.find((one) => one.name === wanted)?.[figure]);
  return ours && theirs ? ours.map((value, round) => value / theirs[round]!) : [];
}

import type { Results } from '../calls/measure.js';
import { notesOnRun, ratioOf, skippedRows } from '../calls/results.js';
import { LOAD_IN_FLIGHT } from '../calls/rounds.js';
import { pairByPair, ratioTarget, spreadCells } from '../output/ratios.js';
import { atLeast, atMost, fine, range, type Section, type Target, whole } from '../output/section.js';
import { spreadOf } from '../statistics.js';

const RATE_TARGETS = [
  { name: 'orders-embedded', against: 'bullmq', limit: 2 },
  { name: 'orders-rego', against: 'bullmq', limit: 2 },
  { name: 'orders-embedded', against: 'events-embedded', limit: 0.075 },
  { name: 'orders-jetstream', against: 'events-jetstream', limit: 0.075 },
];
const QUIET_TARGET = { name: 'orders-embedded', against: 'dbos', limit: 0.5 };
const LOADED_LIMIT = 1.5;

export function callsSections(calls: Results): Section[] {
  return [rateSection(calls), timeSection(calls)];
}

function rateSection(calls: Results): Section {
  const headings = ['', 'a second', 'slowest to fastest', 'in flight'];
  const rows = calls.contenders.map(({ name, unit, perSecond, inFlight }) => {
    const rate = spreadOf(perSecond);
    return [name, `${whole(rate.median)} ${unit}`, range(rate), whole(inFlight)];
  });
  return {
    title: 'Orders',
    headings,
    rows: [...rows, ...skippedRows(calls, headings)],
    notes: [
      'An order is one event to a new actor, three tool calls and a final state.',
      ...(rows.length > 0 ? ['Every order was done, and each of its steps ran once.'] : []),
      ...notesOnRun(calls),
    ],
    targets: RATE_TARGETS.flatMap(({ name, against, limit }) =>
      ratioTarget(atLeast, limit, `rate of ${name} to ${against}`, ratioOf(calls, 'perSecond', name, against)),
    ),
  };
}

function timeSection(calls: Results): Section {
  const timed = calls.contenders.map(({ name, quietMs, loaded }) => ({
    name,
    quietMs,
    orderMs: loaded.map(({ orderMs }) => orderMs),
    sendMs: loaded.map(({ sendMs }) => sendMs),
  }));
  const times = timed.flatMap(({ name, quietMs, orderMs, sendMs }) => [
    { what: `${name}: an order, quiet`, ms: quietMs },
    { what: `${name}: an order, under load`, ms: orderMs },
    { what: `${name}: a send, under load`, ms: sendMs },
  ]);
  const loadedTargets = timed.flatMap(({ name, orderMs, sendMs }) =>
    ratioTarget(atMost, LOADED_LIMIT, `time under load of ${name} to a send`, pairByPair(orderMs, sendMs)),
  );
  return {
    title: "One order's time",
    headings: ['', 'median ms', 'best to worst round'],
    rows: times.filter(({ ms }) => ms.length > 0).map(({ what, ms }) => [what, ...spreadCells(spreadOf(ms), fine)]),
    notes: [
      `From \`send\` until \`result\` resolves. The load is ${whole(LOAD_IN_FLIGHT)} plain sends, kept in flight.`,
    ],
    targets: [...loadedTargets, ...quietTarget(calls)],
  };
}

function quietTarget(calls: Results): Target[] {
  const { name, against, limit } = QUIET_TARGET;
  return ratioTarget(atMost, limit, `quiet time of ${name} to ${against}`, ratioOf(calls, 'quietMs', name, against));
}

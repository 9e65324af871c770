import { arrayOf, rules } from '../../base/settings.js';
import { SHARE_RULE } from '../../cluster/releases.js';
import { partitionOfActs } from '../../partition/audit.js';
import { untilIdle } from '../node/idle.js';
import { PERSON_RULE } from '../node/sender.js';
import { ACTING, ACTOR, READS_STORE, SENDING, SENDS, WAITING } from './arguments.js';
import { BROADCAST } from './broadcast.js';
import { ERASING_OPERATIONS } from './erasing.js';
import { FINDING_OPERATIONS } from './finding.js';
import type { Readable } from './listings.js';
import type { Table } from './operation.js';
import { RECORD_OPERATIONS } from './records.js';
import { listReleases, promote, retire, rollBack } from './releases.js';
import { awaitResult, resultSource } from './result.js';
import { onActor } from './routing.js';
import { SUBSCRIPTION_OPERATIONS } from './subscriptions.js';
import { WATCHING_OPERATIONS } from './watching.js';

/**
 * Every operation of a system, declared once. The methods of an embedded system, a client and the test system, the
 * control socket, the HTTP routes and the command line's clients are all made from this table. To add an operation,
 * give `System` its method, and add its entry here.
 */
export const OPERATIONS: Table = {
  // The sender has options for the runtime's own use, so it is handed only those that are the user's.
  send: {
    params: { ...ACTOR, event: rules.object },
    options: SENDING,
    ...SENDS,
    hot: true,
    http: 'POST /api/send',
    run: ({ sender }, agent, key, event, options) =>
      sender.send(agent, key, event, options && { id: options.id, caller: options.caller, signal: options.signal }),
  },
  publish: {
    params: { subject: rules.text, event: rules.object },
    options: SENDING,
    ...SENDS,
    hot: true,
    run: ({ sender }, subject, event, options) =>
      sender.publish(subject, event, options && { id: options.id, caller: options.caller, signal: options.signal }),
  },
  ask: {
    params: { ...ACTOR, event: rules.object },
    options: { ...SENDING, ...WAITING },
    ...SENDS,
    hot: true,
    http: 'POST /api/ask',
    field: 'reply',
    run: ({ sender }, agent, key, event, { id, caller, signal, timeoutMs } = {}) =>
      sender.ask(agent, key, event, { id, caller, signal, timeoutMs }),
  },
  apply: {
    params: { ...ACTOR, event: rules.object },
    options: { ...SENDING, ...WAITING },
    ...SENDS,
    // Its answer has the actor's context.
    alsoNeeds: 'view',
    hot: true,
    http: 'POST /api/apply',
    run: ({ sender }, agent, key, event, { id, caller, signal, timeoutMs } = {}) =>
      sender.ask(agent, key, event, { id, caller, signal, timeoutMs, applies: true }) as Promise<never>,
  },
  broadcast: BROADCAST,
  start: {
    params: ACTOR,
    options: { input: rules.anything, caller: PERSON_RULE, ...WAITING },
    ...SENDS,
    http: 'POST /api/start',
    async run({ sender }, agent, key, { input, caller, signal, timeoutMs } = {}) {
      await sender.ask(agent, key, input, { caller, signal, timeoutMs, start: true });
    },
  },
  result: {
    params: ACTOR,
    options: WAITING,
    effect: 'reads',
    waits: true,
    right: 'view',
    http: 'POST /api/result',
    field: 'output',
    run(backend, agent, key, options) {
      backend.sender.checkActor(agent, key);
      return awaitResult(backend.program.deps.clock, { agent, key }, resultSource(backend, agent, key), options);
    },
  },
  resume: {
    params: ACTOR,
    options: ACTING,
    effect: 'changes',
    right: 'operate',
    http: 'POST /api/resume',
    run: (backend, agent, key, { caller } = {}) => onActor(backend, { op: 'resume', agent, key, caller }),
  },
  inspect: {
    params: ACTOR,
    options: { details: rules.boolean, stale: rules.boolean },
    ...READS_STORE,
    http: 'GET /api/inspect',
    run: (from: Readable, agent, key, { details = false, stale } = {}) =>
      onActor(from, { op: 'inspect', agent, key, details }, { stale }),
  },
  ...FINDING_OPERATIONS,
  ...WATCHING_OPERATIONS,
  idle: {
    effect: 'reads',
    waits: true,
    right: 'operate',
    http: 'POST /api/idle',
    run: (backend) => untilIdle(backend),
  },
  stats: { effect: 'reads', right: 'view', http: 'GET /api/stats', run: async (backend) => backend.stats() },
  readiness: {
    effect: 'reads',
    right: 'view',
    async run(backend) {
      const problems = await backend.problems();
      return { ready: problems.length === 0, problems };
    },
  },
  nodes: { effect: 'reads', right: 'view', http: 'GET /api/nodes', run: async (backend) => backend.nodes() },
  manifest: { effect: 'reads', right: 'view', http: 'GET /api/manifest', run: (backend) => backend.manifest() },
  ...RECORD_OPERATIONS,
  ...ERASING_OPERATIONS,
  ...SUBSCRIPTION_OPERATIONS,
  'releases.list': { effect: 'reads', right: 'view', http: 'GET /api/releases', run: listReleases },
  'releases.rollback': {
    options: { to: rules.text, ...ACTING },
    effect: 'changes',
    right: 'operate',
    http: 'POST /api/releases/rollback',
    run: rollBack,
  },
  'releases.promote': {
    params: { release: rules.text },
    options: { share: SHARE_RULE, ...ACTING },
    effect: 'changes',
    right: 'operate',
    http: 'POST /api/releases/promote',
    run: promote,
  },
  'releases.retire': {
    params: { releases: arrayOf(rules.text, "an array of releases' ids or labels") },
    options: { discard: rules.boolean, ...ACTING },
    effect: 'consumes',
    right: 'operate',
    http: 'POST /api/releases/retire',
    run: retire,
  },
  reloadPolicy: {
    options: ACTING,
    effect: 'changes',
    right: 'operate',
    http: 'POST /api/policy/reload',
    async run(backend, { caller } = {}) {
      const { program, input } = backend;
      await backend.reloadPolicy();
      // A policy is in its node's memory, so there is no commit to share.
      const act = { act: 'reloadPolicy', caller, input: { node: program.id } } as const;
      await input.run(partitionOfActs(program.partitions.length), { op: 'recordAct', act });
    },
  },
};

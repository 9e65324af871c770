import type { AuditRecord } from '../actor/audit-record.js';
import { noApproval } from '../actor/call-steps.js';
import type { ActorSummary } from '../actor/view.js';
import { noDeadLetter } from '../partition/commands.js';
import type { StoredDeadLetter } from '../partition/dead-letters.js';
import { partitionOfId } from '../partition/parts.js';
import { partitionOf } from '../router/partition-of.js';
import { checkSettings, custom, either, exactly, integer, type Rule, rules } from '../settings.js';
import type { ShardCommand } from '../shard/messages.js';
import { decodeValue } from '../value/decode-value.js';
import type { Backend } from './backend.js';
import { firstActors, firstRecords, type StoredActor, withoutStage } from './listings.js';
import { awaitResult, resultSource } from './result.js';
import type { AuditOptions, ListOptions, System } from './system.js';

const DEFAULT_LIMIT = 1000;
const LIMIT_RULE = either(integer(1), exactly(Infinity), 'a whole number, at least 1');

const LIST_RULES = { limit: LIMIT_RULE, after: rules.text };

export const START_RULES = { input: rules.anything, timeoutMs: rules.anything, signal: rules.object };

const msOf = (time: unknown): number => new Date(time as string).getTime();
const TIME_RULE = custom((value) => !Number.isNaN(msOf(value)), 'a Date, or a time in RFC 3339');
const ANY_TEXT = custom((value) => typeof value === 'string', 'a string');
const AUDIT_RULES: Record<keyof AuditOptions, Rule> = {
  ...LIST_RULES,
  agent: rules.text,
  key: ANY_TEXT,
  tool: rules.text,
  callId: rules.text,
  about: rules.text,
  since: TIME_RULE,
  until: TIME_RULE,
  newest: rules.boolean,
};

const DECISION_RULES: Record<string, Rule> = {
  approve: rules.boolean,
  by: custom(
    (value) => typeof value === 'string' && value.trim() !== '' && value.length <= 512,
    'who decides, in at most 512 characters',
  ),
  reason: custom((value) => typeof value === 'string' && value.length <= 2048, 'at most 2,048 characters'),
};

/** As an `async` function would, without its two extra promises for each event. */
function rejecting<Result>(work: () => Promise<Result>): Promise<Result> {
  try {
    return work();
  } catch (error) {
    return Promise.reject(error);
  }
}

/** The public face of a node. */
export function systemOf(node: Backend, stop: System['stop']): System {
  const { sender, program } = node;
  const { partitions } = program.parts;
  const everywhere = async <Item>(command: ShardCommand, among = program.partitions): Promise<Item[]> =>
    (await Promise.all(among.map((partition) => node.run<Item[]>(partition, command)))).flat();

  async function merged<Item extends { id: string }>(
    command: ShardCommand,
    limit: number,
    newest = false,
    among?: number[],
  ): Promise<Item[]> {
    return firstRecords(await everywhere<string>(command, among), limit, newest);
  }

  async function list<Item extends { id: string }>(
    op: 'listDeadLetters' | 'listApprovals',
    options: ListOptions = {},
  ): Promise<Item[]> {
    checkSettings('INVALID_OPTION', 'list', options, LIST_RULES);
    const { limit = DEFAULT_LIMIT, after = '' } = options;
    return merged({ op, after, limit }, limit);
  }

  async function listAudit(options: AuditOptions = {}): Promise<AuditRecord[]> {
    checkSettings('INVALID_OPTION', 'audit.list', options, AUDIT_RULES);
    const { limit = DEFAULT_LIMIT, after = '', newest = false, since, until, ...fields } = options;
    const filter = {
      ...fields,
      since: since === undefined ? since : msOf(since),
      until: until === undefined ? until : msOf(until),
    };
    const among = fields.key === undefined ? undefined : [partitionOf(fields.key, partitions)];
    return merged({ op: 'listAudit', after, limit, newest, filter }, limit, newest, among);
  }

  /** An id names the partition that made its record, but an import that changes the number of partitions moves records. */
  async function onRecord(command: ShardCommand & { id: string }, missing: (id: unknown) => Error): Promise<void> {
    const maker = partitionOfId(command.id);
    const isIn = (partition: number): Promise<boolean> =>
      node.run(partition, command).then(
        () => true,
        (error) => (error.code === 'NOT_FOUND' ? false : Promise.reject(error)),
      );
    if (maker < 0) throw missing(command.id);
    if (maker < partitions && (await isIn(maker))) return;
    const found = await Promise.all(program.partitions.filter((partition) => partition !== maker).map(isIn));
    if (!found.includes(true)) throw missing(command.id);
  }

  return {
    send: (agent, key, event, options) => rejecting(() => sender.send(agent, key, event, options)),
    publish: (subject, event, options) => rejecting(() => sender.publish(subject, event, options)),
    ask: async (agent, key, event, options) => sender.ask(agent, key, event, options),
    async start(agent, key, options = {}) {
      checkSettings('INVALID_OPTION', 'start', options, START_RULES);
      await sender.ask(agent, key, options.input, { ...options, start: true });
    },
    async result(agent, key, options) {
      sender.checkActor(agent, key);
      return awaitResult(program.parts.clock, { agent, key }, resultSource(node, agent, key), options);
    },
    async resume(agent, key) {
      sender.checkActor(agent, key);
      await node.run(partitionOf(key, partitions), { op: 'resume', agent, key });
    },
    subscribe: (subject, handler) => program.subscribe(subject, handler),
    async inspect(agent, key, { details = false } = {}) {
      sender.checkActor(agent, key);
      return node.run(partitionOf(key, partitions), { op: 'inspect', agent, key, details });
    },
    async actors(options = {}) {
      checkSettings('INVALID_OPTION', 'actors', options, { limit: LIMIT_RULE, agent: rules.text });
      const { agent, limit = DEFAULT_LIMIT } = options;
      if (agent !== undefined) sender.checkActor(agent, '');
      const records = await everywhere<StoredActor>({ op: 'listActors', agent, limit });
      return firstActors(records, limit).map(([, text]) => decodeValue<ActorSummary>(text));
    },
    idle: () => node.idle(),
    stats: async () => node.stats(),
    async readiness() {
      const problems = node.problems();
      return { ready: problems.length === 0, problems };
    },
    nodes: async () => node.nodes(),
    manifest: () => node.manifest(),
    deadLetters: {
      list: async (options) => (await list<StoredDeadLetter>('listDeadLetters', options)).map(withoutStage),
      async replay(id, options = {}) {
        checkSettings('INVALID_OPTION', 'deadLetters.replay', options, { force: rules.boolean });
        await onRecord({ op: 'replayDeadLetter', id, force: options.force }, noDeadLetter);
      },
      discard: (id) => onRecord({ op: 'discardDeadLetter', id }, noDeadLetter),
    },
    approvals: {
      list: (options) => list('listApprovals', options),
      async decide(id, decision) {
        checkSettings('INVALID_OPTION', 'approvals.decide', decision, DECISION_RULES, ['approve', 'by']);
        await onRecord({ op: 'decideApproval', id, decision }, noApproval);
      },
    },
    audit: { list: listAudit },
    reloadPolicy: () => node.reloadPolicy(),
    stop,
  };
}

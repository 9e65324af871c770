import { createHash, randomBytes } from 'node:crypto';
import type { Actor } from '../actor/actor.js';
import { describeError } from '../actor/failure.js';
import { type Mail, mailOf } from '../actor/mail.js';
import { markOf, setMark } from '../actor/mark.js';
import type { PartitionServices } from '../actor/partition-services.js';
import { CallboardError, messageOf } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { matchesId } from '../identity/spiffe-id.js';
import type { Signer } from '../identity/verify-event.js';
import { sortable } from '../store/lines.js';
import type { Records } from '../store/records.js';
import type { Table } from '../store/table.js';
import type { Duplicates } from './duplicates.js';

/** For each partition. Beyond it the signatures that expire first are forgotten, and their signers' floors rise. */
export const MAX_LIVE_SIGNATURES = 50_000;
const PRUNE_EVERY_MS = 60_000;

// These keys sort after those of signatures, which begin with the time of expiry. A signer's floor is the latest expiry
// among its forgotten signatures. Events that expire by then are refused, as they could be replays.
export const STATE = '~state';
export const FLOOR = '~floor';

// A signature's record does not name its actor, so an import that changes the number of partitions copies the record to
// every partition that may have that actor.
/** The key of the salts with which the partitions made their marks before such an import. */
export const FORMER_SALTS = '~salts';
/** Prefixes the value of a copied record. Copies do not count as live, or they would crowd out needed signatures. */
export const COPIED = '*';

const digest = (...parts: string[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('base64url').slice(0, 22);

/** Throws unless the actor's agent takes events from this identity. */
export function checkSigner({ agent }: Actor, id: string | undefined): void {
  const { signedBy } = agent.definition;
  if (signedBy === undefined || (id !== undefined && signedBy.some((pattern) => matchesId(pattern, id)))) return;
  const rule = `agent "${agent.name}" takes only events signed by ${signedBy.join(' or ')}`;
  if (id !== undefined) throw new CallboardError('UNTRUSTED_IDENTITY', `${rule}, and this one is signed by ${id}.`);
  const advice = 'Sign it with signEvent or, if an agent sent it, add that agent to `signedBy`.';
  throw new CallboardError('UNSIGNED_EVENT', `${rule}, and this one has no signature. ${advice}`);
}

/**
 * Admits the events of agents with `signedBy`. Heavy traffic can push marks out of the duplicate window, which would
 * let a signed event be replayed, so each signature is also remembered until it expires.
 */
export class SignedMail {
  readonly #table: Table;
  readonly #state: { salt: string; live: number };
  readonly #formerSalts: string[];
  #prunedAt = -Infinity;

  constructor(private readonly partition: PartitionServices & { records: Records; duplicates: Duplicates }) {
    this.#table = partition.records.table('signatures');
    const stored = this.#table.get(STATE);
    this.#state = stored ? JSON.parse(stored) : { salt: randomBytes(16).toString('hex'), live: 0 };
    this.#formerSalts = JSON.parse(this.#table.get(FORMER_SALTS) ?? '[]');
  }

  /** Verifies an event and sets its `signedBy`. If refused, it becomes a dead letter and leaves no mark. */
  admit(actor: Actor, event: CloudEvent, mail: Mail): Mail | 'repeat' | undefined {
    const { env, deadLetters, duplicates } = this.partition;
    const raw = mail.raw();
    const { name: agent } = actor.agent;
    let signer: Signer;
    try {
      if (event.svidsignature === undefined) checkSigner(actor, undefined);
      if (!env.signatures)
        throw new CallboardError('IDENTITY_UNAVAILABLE', 'this node has no `identity` to verify it with.');
      const at = raw?.subject === undefined ? { agent, key: actor.key } : { subject: raw.subject };
      signer = env.signatures.verify(event, at, mail.arrivedAt);
      checkSigner(actor, signer.id);
      this.#checkFloor(signer);
    } catch (error) {
      const { code } = describeError(error, 'INVALID_SIGNATURE');
      // The stage `routing` makes a replay pass this check again, so a replay cannot let a refused event in.
      deadLetters.add({ stage: 'routing', code, reason: messageOf(error), agent, key: actor.key, event, raw }, mail);
      return undefined;
    }
    // A mark is not a cryptographic hash. The secret salt keeps an attacker from crafting an event that collides.
    const salted = (salt: string) => markOf(actor.id, `${salt} ${signer.id} ${event.source}`, event.id);
    if (!duplicates.keepsFirstGeneration && this.#formerSalts.splice(0).length > 0) this.#table.delete(FORMER_SALTS);
    const unseen =
      duplicates.add(salted(this.#state.salt)) && !this.#formerSalts.some((salt) => duplicates.has(salted(salt)));
    const signedBy = signer.id;
    event.signedBy = signedBy;
    if (!this.#remember(actor, event, signer, mail.arrivedAt) || !unseen) return 'repeat';
    const read = (): CloudEvent => Object.assign(mail.read(), { signedBy });
    return {
      ...mailOf(read, mail.arrivedAt, mail, setMark(mail, actor.id, event.source, event.id)),
      raw: () => mail.raw(),
      caller: mail.caller ?? signedBy,
    };
  }

  #checkFloor({ id, expiresAt = Infinity }: Signer): void {
    if (expiresAt > Number(this.#table.get(FLOOR + digest(id)) ?? 0)) return;
    const problem = `so many later events of ${id} have come that this one can no longer be told from a replay`;
    throw new CallboardError('IDENTITY_EXPIRED', `${problem}. Sign it again.`);
  }

  /** Returns false if it was remembered already. */
  #remember(actor: Actor, event: CloudEvent, { id, expiresAt }: Signer, arrivedAt: number): boolean {
    const key =
      expiresAt === undefined ? undefined : sortable(expiresAt) + digest(actor.id, id, event.source, event.id);
    if (key !== undefined) {
      if (this.#table.get(key) !== undefined) return false;
      this.#table.put(key, digest(id));
      const full = ++this.#state.live > MAX_LIVE_SIGNATURES;
      if (full || arrivedAt >= this.#prunedAt + PRUNE_EVERY_MS) this.#prune(arrivedAt, full);
    }
    this.#table.put(STATE, JSON.stringify(this.#state));
    return true;
  }

  /** Forgets expired signatures, or more if `full`. Each signer's floor rises so that none of them can be replayed. */
  #prune(arrivedAt: number, full: boolean): void {
    const keepFrom = sortable(Math.max(Math.floor(arrivedAt) - PRUNE_EVERY_MS, 0));
    const excess = full ? MAX_LIVE_SIGNATURES / 5 : 0;
    const gone: [key: string, signer: string][] = [];
    for (const record of this.#table.ordered()) {
      if (record[0].startsWith('~') || (record[0] >= keepFrom && gone.length >= excess)) break;
      if (gone.push(record) >= MAX_LIVE_SIGNATURES) break;
    }
    for (const [key] of gone) this.#table.delete(key);
    for (const [signer, key] of new Map(gone.map(([key, signer]) => [signer.replace(COPIED, ''), key]))) {
      const floor = Number(this.#table.get(FLOOR + signer) ?? 0);
      this.#table.put(FLOOR + signer, String(Math.max(floor, Number.parseInt(key.slice(0, keepFrom.length), 36))));
    }
    this.#state.live -= gone.filter(([, signer]) => !signer.startsWith(COPIED)).length;
    this.#prunedAt = arrivedAt;
  }
}

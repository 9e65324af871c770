import type { CallRecord } from '../actor/call-record.js';
import { DEFAULT_CONCURRENCY, type LimitedCall, type ToolDefinition } from '../agent/define-tool.js';
import type { Clock } from '../base/clock.js';
import { kindOf } from '../event/refusal.js';
import { Limiter } from './limiter.js';

/** A permit that a call needs before it may run. */
export interface Need {
  limiter: Limiter;
  tenant: string;
  /** For a rate: the permit comes back this long after the run began, and not when it ends. */
  perMs: number;
  held: boolean;
  /** It is one of the slots that one chat caller may have. */
  isShare?: true;
}

/** The wait for a rate with a longer period than this counts as a timer. */
export const SLOW_RATE_MS = 10_000;

/** One chat caller may have this fraction of a tool's slots, rounded up. */
const CALLER_SHARE = 1 / 4;
/** The caller of the program's own messages, which may speak for any number of people. */
const LOCAL_CALLER = 'local';

/** The tenant of a chat caller's call. The prefix keeps it apart from the tenants that `rateLimit.by` names. */
const chatTenantOf = ({ conversation, caller }: CallRecord): string | undefined =>
  conversation && caller !== undefined && caller !== LOCAL_CALLER ? `\0${caller}` : undefined;

function tenantOf(setting: string, by: (call: LimitedCall) => unknown, call: LimitedCall): string {
  const tenant = by(call) ?? '';
  if (typeof tenant === 'string' || typeof tenant === 'number') return String(tenant);
  throw new Error(`\`${setting}.by\` must return a string or a number, not ${kindOf(tenant)}`);
}

/** The limits of a node's tools. */
export class ToolLimits {
  readonly #limiters = new Map<
    ToolDefinition,
    { slots: Limiter; shares: Limiter | undefined; rate: Limiter | undefined }
  >();
  /**
   * Limits the calls of isolated tools to the number of threads. A call that queued in the pool instead would run long
   * after the policy allowed it, and would use up its timeout while it waited.
   */
  readonly #threads: Limiter;
  readonly #timers = new Set<() => void>();

  constructor(
    private readonly clock: Clock,
    threads: number,
  ) {
    this.#threads = new Limiter(Infinity, threads);
  }

  /** In the order in which to get them. Throws if one of the tool's `by` functions does. */
  needsOf(tool: ToolDefinition, call: CallRecord, input: () => unknown): Need[] {
    const { agent, key, caller } = call;
    const { concurrency, rateLimit, isolated } = tool;
    const { slots, shares, rate } = this.#limitersOf(tool);
    const chatTenant = shares && chatTenantOf(call);
    const rateTenant = rateLimit?.by
      ? tenantOf('rateLimit', rateLimit.by, { agent, key, caller, input: input() })
      : (chatTenant ?? '');
    const tenant =
      typeof concurrency === 'number'
        ? (chatTenant ?? rateTenant)
        : tenantOf('concurrency', concurrency.by, { agent, key, caller, input: input() });
    const needs: Need[] = [{ limiter: slots, tenant, perMs: 0, held: false }];
    // A call holds its permits while it waits for the next. So a rate that all tenants share comes after the tenant's slot.
    if (rate && (rateLimit!.by || typeof concurrency === 'number'))
      needs.unshift({ limiter: rate, tenant: rateTenant, perMs: rateLimit!.perMs, held: false });
    else if (rate) needs.push({ limiter: rate, tenant, perMs: rateLimit!.perMs, held: false });
    // The share is first, so that the backlog of one caller holds no permit that another could use.
    if (chatTenant) needs.unshift({ limiter: shares, tenant, perMs: 0, held: false, isShare: true });
    if (isolated) needs.push({ limiter: this.#threads, tenant: `${tool.name} ${tenant}`, perMs: 0, held: false });
    return needs;
  }

  /** Gives back a rate's permit when its period is over. Returns a function that stops that, and says whether it could. */
  releaseLater({ limiter, tenant, perMs }: Need): () => boolean {
    const { clock } = this;
    const until = clock.now() + perMs;
    let cancel = (): void => {};
    // A timer may fire early, so this looks at the clock again. More than the period is left only if that was set back.
    const look = (): void => {
      this.#timers.delete(cancel);
      const leftMs = until - clock.now();
      if (leftMs <= 0 || leftMs > perMs + 1) limiter.release(tenant);
      else {
        cancel = clock.after(leftMs, look);
        this.#timers.add(cancel);
      }
    };
    look();
    return () => {
      cancel();
      return this.#timers.delete(cancel);
    };
  }

  close(): void {
    for (const cancel of this.#timers) cancel();
  }

  #limitersOf(tool: ToolDefinition) {
    let limiters = this.#limiters.get(tool);
    if (limiters) return limiters;
    const { concurrency, rateLimit } = tool;
    const slots =
      typeof concurrency === 'number'
        ? new Limiter(Infinity, concurrency)
        : new Limiter(concurrency.limit, concurrency.total ?? Math.max(concurrency.limit, DEFAULT_CONCURRENCY));
    const rate = rateLimit?.by
      ? new Limiter(rateLimit.limit, Infinity)
      : rateLimit && new Limiter(Infinity, rateLimit.limit);
    const shares =
      typeof concurrency === 'number' ? new Limiter(Math.ceil(concurrency * CALLER_SHARE), Infinity) : undefined;
    limiters = { slots, shares, rate };
    this.#limiters.set(tool, limiters);
    return limiters;
  }
}

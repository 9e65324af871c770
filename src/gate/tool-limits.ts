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
}

function tenantOf(setting: string, by: (call: LimitedCall) => unknown, call: LimitedCall): string {
  const tenant = by(call) ?? '';
  if (typeof tenant === 'string' || typeof tenant === 'number') return String(tenant);
  throw new Error(`\`${setting}.by\` must return a string or a number, not ${kindOf(tenant)}`);
}

/** The limits of a node's tools. */
export class ToolLimits {
  readonly #limiters = new Map<ToolDefinition, { slots: Limiter; rate: Limiter | undefined }>();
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
  needsOf(tool: ToolDefinition, { agent, key, caller }: CallRecord, input: () => unknown): Need[] {
    const { concurrency, rateLimit, isolated } = tool;
    const { slots, rate } = this.#limitersOf(tool);
    const rateTenant = rateLimit?.by ? tenantOf('rateLimit', rateLimit.by, { agent, key, caller, input: input() }) : '';
    const tenant =
      typeof concurrency === 'number'
        ? rateTenant
        : tenantOf('concurrency', concurrency.by, { agent, key, caller, input: input() });
    const needs: Need[] = [{ limiter: slots, tenant, perMs: 0, held: false }];
    // A call holds its permits while it waits for the next. So a rate that all tenants share comes after the tenant's slot.
    if (rate && (rateLimit!.by || typeof concurrency === 'number'))
      needs.unshift({ limiter: rate, tenant: rateTenant, perMs: rateLimit!.perMs, held: false });
    else if (rate) needs.push({ limiter: rate, tenant, perMs: rateLimit!.perMs, held: false });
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
    limiters = { slots, rate };
    this.#limiters.set(tool, limiters);
    return limiters;
  }
}

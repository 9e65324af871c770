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
}

function tenantOf(setting: string, by: (call: LimitedCall) => unknown, call: LimitedCall): string {
  const tenant = by(call) ?? '';
  if (typeof tenant === 'string' || typeof tenant === 'number') return String(tenant);
  throw new Error(`\`${setting}.by\` must return a string, not ${kindOf(tenant)}`);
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
    const needs = [{ limiter: slots, tenant, perMs: 0 }];
    if (rate) needs.unshift({ limiter: rate, tenant: rateTenant, perMs: rateLimit!.perMs });
    if (isolated) needs.push({ limiter: this.#threads, tenant: `${tool.name} ${tenant}`, perMs: 0 });
    return needs;
  }

  /** Gives back a permit. `ranAt` is when the tool began to run, if it did. */
  release(need: Need, ranAt?: number): void {
    const leftMs = need.perMs > 0 && ranAt !== undefined ? ranAt + need.perMs - this.clock.now() : 0;
    // More than the period is left only if the clock was set back.
    if (leftMs <= 0 || leftMs > need.perMs) {
      need.limiter.release(need.tenant);
      return;
    }
    // A timer may fire early, so this looks at the clock again.
    const cancel = this.clock.after(leftMs, () => {
      this.#timers.delete(cancel);
      this.release(need, ranAt);
    });
    this.#timers.add(cancel);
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
    limiters = { slots, rate: rateLimit && new Limiter(rateLimit.limit, Infinity) };
    this.#limiters.set(tool, limiters);
    return limiters;
  }
}

import { Queue } from '../base/queue.js';

interface Tenant {
  name: string;
  held: number;
  waiting: Queue<Place>;
  /** It is in the queue for a turn. */
  queued: boolean;
}

export interface Waiter {
  permitted(): void;
}

/** A place in a queue. Whoever gives up waiting clears `waiter`. */
export interface Place {
  waiter: Waiter | undefined;
}

/**
 * Hands out permits, up to `each` for one tenant and `total` for all. A tenant's waiters go in order, and tenants take
 * turns, so that one with a long queue delays another by one permit at most.
 */
export class Limiter {
  readonly #tenants = new Map<string, Tenant>();
  /** The tenants that wait, and are below their own limit. */
  readonly #turns = new Queue<Tenant>();

  constructor(
    private readonly each: number,
    private total: number,
  ) {}

  /** Takes a permit if there is one. Nobody waits while there is. */
  take(name: string): boolean {
    if (this.total === 0) return false;
    const tenant = this.#tenant(name);
    if (tenant.held >= this.each) return false;
    tenant.held++;
    this.total--;
    return true;
  }

  /** To be called when `take` has failed. */
  wait(name: string, waiter: Waiter): Place {
    const tenant = this.#tenant(name);
    while (tenant.waiting.size > 0 && !tenant.waiting.at(0)!.waiter) tenant.waiting.shift();
    const place = { waiter };
    tenant.waiting.push(place);
    this.#review(tenant);
    return place;
  }

  release(name: string): void {
    const tenant = this.#tenants.get(name)!;
    tenant.held--;
    this.total++;
    this.#review(tenant);
    while (this.total > 0 && this.#turns.size > 0) this.#serve(this.#turns.shift()!);
  }

  #serve(tenant: Tenant): void {
    let waiter: Waiter | undefined;
    while (!waiter && tenant.waiting.size > 0) waiter = tenant.waiting.shift()!.waiter;
    if (waiter) {
      tenant.held++;
      this.total--;
    }
    tenant.queued = false;
    this.#review(tenant);
    waiter?.permitted();
  }

  #review(tenant: Tenant): void {
    if (tenant.waiting.size === 0 && tenant.held === 0 && !tenant.queued) this.#tenants.delete(tenant.name);
    if (tenant.queued || tenant.waiting.size === 0 || tenant.held >= this.each) return;
    tenant.queued = true;
    this.#turns.push(tenant);
  }

  #tenant(name: string): Tenant {
    let tenant = this.#tenants.get(name);
    if (!tenant) {
      tenant = { name, held: 0, waiting: new Queue(), queued: false };
      this.#tenants.set(name, tenant);
    }
    return tenant;
  }
}

import { isCallboardError } from '../../base/errors.js';
import type { RunContext } from '../../gate/run-tool.js';
import type { Interference } from '../test-tools.js';
import type { VirtualClock } from '../virtual-clock.js';
import type { ToolStep } from './story.js';
import type { ExploredCall } from './world.js';

const never = (): Promise<never> => new Promise(() => {});

/** A late call is a request that is already on its way, so nothing that its caller does can stop it. */
function beyondRecall(context: RunContext): RunContext {
  const { signal } = new AbortController();
  return { ...context, signal, ...(context.hosting && { hosting: { ...context.hosting, signal } }) };
}

function outcomeOf(reason: unknown): ExploredCall['outcome'] {
  if (isCallboardError(reason)) return 'crashed';
  return (reason as Error | undefined)?.name === 'TimeoutError' ? 'timed out' : 'cancelled';
}

/** Gives each call the fate that the story has set for its tool. */
export class FaultyTools {
  /** The tools that are not to succeed. */
  readonly faults = new Map<string, ToolStep>();
  /** When the last late call acts. */
  lastLandingAt = 0;
  /** Grows whenever a call begins or acts. */
  changes = 0;

  constructor(
    private readonly clock: () => VirtualClock,
    private readonly lateMs: number,
  ) {}

  set(step: ToolStep): void {
    if (step.will === 'succeed') this.faults.delete(step.tool);
    else this.faults.set(step.tool, { ...step });
  }

  readonly interfere: Interference = (given, tool, context, run) => {
    // A callback or an observable has no timeout, and runs in real time.
    const fault = tool.lasting ? undefined : this.faults.get(tool.name);
    if (fault?.times !== undefined && --fault.times === 0) this.faults.delete(tool.name);
    const call: ExploredCall = Object.assign(given, { fate: fault?.will ?? 'succeed', outcome: 'pending' as const });
    const end = (outcome: ExploredCall['outcome']): void => {
      if (call.outcome === 'pending') call.outcome = outcome;
    };
    const { signal } = context;
    signal.addEventListener('abort', () => end(outcomeOf(signal.reason)));
    this.changes++;
    const answer = this.#answer(fault, context, (within) => {
      this.changes++;
      call.actedAt = this.clock().now();
      return run(within);
    });
    answer.then(
      () => end('succeeded'),
      () => end('failed'),
    );
    return answer;
  };

  #answer(fault: ToolStep | undefined, context: RunContext, act: Parameters<Interference>[3]): Promise<unknown> {
    switch (fault?.will) {
      case 'fail':
        return Promise.reject(new Error('the story makes this call fail'));
      case 'hang':
        return never();
      case 'lose its answer':
        return act(context).then(never, never);
      case 'land late': {
        const { afterMs = this.lateMs } = fault;
        this.lastLandingAt = Math.max(this.lastLandingAt, this.clock().now() + afterMs);
        return new Promise((resolve) => this.clock().after(afterMs, () => resolve(act(beyondRecall(context)))));
      }
      default:
        return act(context);
    }
  }
}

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
  /** The tools that have returned, whatever became of the answer. */
  readonly worked = new Set<string>();
  /** Why calls that met no fault failed or timed out. */
  readonly errors: { tool: string; error: unknown }[] = [];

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
    const end = (outcome: ExploredCall['outcome'], error?: unknown): void => {
      if (call.outcome !== 'pending') return;
      call.outcome = outcome;
      if (!fault && !tool.lasting && (outcome === 'failed' || outcome === 'timed out'))
        this.errors.push({ tool: tool.name, error });
    };
    const { signal } = context;
    signal.addEventListener('abort', () => end(outcomeOf(signal.reason), signal.reason));
    this.changes++;
    const answer = this.#answer(fault, context, (within) => {
      this.changes++;
      call.actedAt = this.clock().now();
      const result = run(within);
      result.then(
        () => this.worked.add(tool.name),
        () => {},
      );
      return result;
    });
    answer.then(
      () => end('succeeded'),
      (error) => end('failed', error),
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

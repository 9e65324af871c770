import { clearTimeout, setTimeout } from 'node:timers';
import type { Agent } from '../agent/define-agent.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { CallboardError, quote } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { ToolGuard } from '../gate/decide.js';
import type { GateSettings } from '../gate/gate-parts.js';
import type { RunContext } from '../gate/run-tool.js';
import { UsedTools } from '../gate/tools.js';
import { noTelemetry } from '../telemetry/telemetry.js';
import type { MortalClock } from './mortal-clock.js';
import type { ResolvedTestOptions } from './options.js';
import type { Prepared } from './prepared.js';
import type { ToolCall } from './test-system.js';
import type { VirtualClock } from './virtual-clock.js';

// Taken now, so that a test runner's fake timers cannot stop them.
const realTimers = { setTimeout, clearTimeout };

const LINGER_MS = 5;

/** The least real time that tools get to close. Ending an MCP server or its session can take a few seconds. */
const CLOSE_WAIT_MS = 10_000;

/** Stands between the gate and a tool. `act` runs the tool or its stub, and may be called later or never. */
export type Interference = (
  call: ToolCall,
  tool: ToolDefinition,
  context: RunContext,
  act: (context: RunContext) => Promise<unknown>,
) => Promise<unknown>;

/** Runs a test's tools or their stubs, and knows which of them, or of its policies and guards, are still at work. */
export class TestTools {
  readonly calls: ToolCall[] = [];
  readonly used = new UsedTools();
  #lasting = 0;
  readonly #working = new Set<Promise<unknown>>();

  constructor(
    private readonly options: ResolvedTestOptions,
    private readonly clock: VirtualClock,
    private readonly logger: Logger,
    private readonly interference: Interference = (_call, _tool, context, act) => act(context),
  ) {}

  /** Resolves when nothing more can happen at the present time, but for work that has outlasted `toolWaitMs`. */
  readonly settle = async (): Promise<void> => {
    await this.clock.settle();
    while (this.#working.size > 0) {
      await Promise.race(this.#working);
      await this.clock.settle();
    }
  };

  /** A callback or an observable runs in real time. While one does, this waits up to `toolWaitMs` for it to end a wait. */
  readonly linger = async (ended: () => boolean): Promise<void> => {
    for (let waitedMs = 0; this.#lasting > 0 && waitedMs < this.options.toolWaitMs && !ended(); waitedMs += LINGER_MS) {
      await new Promise((resolve) => realTimers.setTimeout(resolve, LINGER_MS));
      await this.settle();
    }
  };

  /** Returns a function that makes the gate's settings for one run of the process. */
  async open(
    agents: readonly Agent[],
    prepared: Prepared,
  ): Promise<(clock: MortalClock, reach: (moment: string) => void) => GateSettings> {
    const { clock, logger, options } = this;
    const run = this.#run.bind(this);
    const gate = await prepared.openGate(agents, options, { run, clock, logger, telemetry: noTelemetry, watch: false });
    const { tools } = gate;
    // Or the first run of a scenario would differ from the next.
    for (const hooks of tools.chatHooks.values()) await hooks.prepare();
    const unknown = Object.keys(options.tools).find((name) => !tools.names.includes(name));
    if (unknown !== undefined) {
      const known = tools.names.join(', ') || 'none';
      throw new CallboardError(
        'INVALID_OPTION',
        `\`tools\` has a stub for ${quote(unknown)}, but the tools are ${known}.`,
      );
    }
    const policy: GateSettings['policy'] = {
      ...gate.policy,
      decide: (facts, history) => this.#await(gate.policy.decide(facts, history)),
    };
    const guards = gate.guards.map((guard) =>
      Object.defineProperty<ToolGuard>((call) => this.#await(guard(call)), 'name', { value: guard.name }),
    );
    return (life, reach) => ({
      ...gate,
      policy,
      guards,
      onCheck: (check) => void this.#await(check),
      clock: life,
      run: (tool, input, context) =>
        this.interference(this.#record(tool, input, context), tool, context, (given) =>
          tool.lasting
            ? this.last(run(tool, input, given))
            : this.#await(run(tool, input, given)).finally(() => reach(`after the tool ${quote(tool.name)} ran`)),
        ),
    });
  }

  /** Closes the tools that have run, which may take real I/O. */
  close(): Promise<void> {
    return this.#await(this.used.close(), Math.max(this.options.toolWaitMs, CLOSE_WAIT_MS));
  }

  #record(tool: ToolDefinition, input: unknown, context: RunContext): ToolCall {
    const { callId, agent, key, attempt, caller } = context;
    const copy = decodeValue(encodeValue(input, 'input'));
    this.calls.push({
      tool: tool.name,
      input: copy,
      callId,
      agent,
      key,
      attempt,
      ...(caller !== undefined && { caller }),
      time: this.clock.now(),
    });
    return this.calls.at(-1)!;
  }

  async #run(tool: ToolDefinition, input: unknown, context: RunContext): Promise<unknown> {
    const { tools } = this.options;
    if (Object.hasOwn(tools, tool.name)) return tools[tool.name]!(input, context);
    this.used.add(tool);
    return tool.run(input, context);
  }

  /** Work that runs in real time, and that `linger` waits for. */
  last(work: Promise<unknown>): Promise<unknown> {
    this.#lasting++;
    return work.finally(() => this.#lasting--);
  }

  /** Real I/O cannot be told from a promise that never settles, so each is given the same real time. */
  #await<Value>(value: Value, waitMs = this.options.toolWaitMs): Promise<Awaited<Value>> {
    const work = Promise.resolve(value);
    if (typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then !== 'function') return work;
    let timer: NodeJS.Timeout;
    const patience = new Promise((resolve) => {
      timer = realTimers.setTimeout(resolve, waitMs);
    });
    const waited = Promise.race([work.catch(() => {}), patience]).then(() => {
      realTimers.clearTimeout(timer);
      this.#working.delete(waited);
    });
    this.#working.add(waited);
    return work;
  }
}

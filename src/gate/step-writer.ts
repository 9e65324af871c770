import { entryText } from '../actor/audit-record.js';
import {
  advance,
  type CallNotice,
  type CallStep,
  type Move,
  type StepOutcome,
  type StepWaiter,
} from '../actor/call-record.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { CallboardError } from '../base/errors.js';
import type { GateParts } from './gate-parts.js';
import { Redaction } from './secrets.js';

const WITHDRAWN = entryText({ kind: 'result', outcome: 'withdrawn', reason: 'the tool was not run' });

/** Commits the steps of one call, one at a time, and keeps the gate's copy of the call as the partition has it. */
export class StepWriter implements StepWaiter {
  /** Why the call was cancelled. With a `CallboardError` it was only given up here, and stays in the store. */
  aborted: Error | undefined;
  /** The input after the tool's schema. */
  input: string;
  /** The call's start is committed, and the tool has not been run. */
  unrun = false;
  #redaction: Redaction | undefined;
  #step!: CallStep;
  #reports = false;
  #resolve!: (outcome: StepOutcome | Promise<StepOutcome>) => void;

  constructor(
    readonly call: CallNotice,
    readonly tool: ToolDefinition | undefined,
    private readonly gate: GateParts,
  ) {
    this.input = call.checked ?? call.input;
  }

  get secrets(): Redaction {
    this.#redaction ??= new Redaction(this.tool, this.call.input, this.input);
    return this.#redaction;
  }

  /** With `reports`, the entries say what a tool did, and so join the trail even if the call has been cancelled. */
  commit(move: Move, entries: string[], reports = false, at = this.gate.settings.clock.now()): Promise<StepOutcome> {
    const { call, input, unrun } = this;
    const { shown } = this.secrets;
    this.#step = {
      id: call.id,
      version: call.version,
      at,
      trace: call.trace,
      move,
      entries: unrun ? [WITHDRAWN, ...entries] : entries,
      checked: input === (call.checked ?? call.input) ? undefined : input,
      shownAs: shown === call.shownAs ? undefined : shown,
      unrun: unrun || undefined,
    };
    this.unrun = false;
    this.#reports = reports;
    return new Promise((resolve) => {
      this.#resolve = resolve;
      // A call that was given up here may have gone on, should its partition be back, so it too takes no more steps.
      if (this.aborted) this.stepped('refused');
      else this.gate.store.step(call, this.#step, this);
    });
  }

  stepped(outcome: StepOutcome): void {
    const { call, gate } = this;
    const step = this.#step;
    if (outcome === 'later') {
      gate.store.stepInOrder(call, step).then(this.stepped.bind(this), this.lost.bind(this));
    } else if (outcome === 'refused' && this.#reports && !(this.aborted instanceof CallboardError)) {
      const { recent, inbox, parentState, systemIds, ...facts } = call;
      this.#resolve(gate.store.record(facts, step.entries).then(() => outcome));
    } else {
      if (outcome === 'taken') advance(call, step);
      if (outcome === 'taken' && gate.settings.telemetry.measures) this.#count(step.entries);
      this.#resolve(outcome);
    }
  }

  lost(error: unknown): void {
    this.#resolve(Promise.reject(error));
  }

  #count(entries: readonly string[]): void {
    for (const entry of entries) {
      const effect = /^"kind":"decision","outcome":"(\w+)"/.exec(entry)?.[1];
      if (effect) this.gate.settings.telemetry.decision(this.call.agent, this.tool?.name ?? 'unknown', effect);
    }
  }
}

// An outage of a tool that outlasts its retries. Played timer by timer, an hour of them costs as much as many runs.
import type { ToolDefinition } from '../../agent/define-tool.js';
import type { Dice } from './dice.js';
import type { Run } from './run.js';
import type { Step } from './story.js';

/** An ordinary advance gets through this many. */
const FEW_RETRIES = 5;
const MAX_DOWNTIMES = 4;
const MAX_ALARMS = 1000;
/** Longer than the usual wait between two attempts. */
const PAUSE_MS = 31_000;

/** Whether its retries end, but only after more timers than an advance has room for. */
export const isPatient = ({ idempotent, retries, retryForMs = Infinity }: ToolDefinition): boolean =>
  idempotent && retries > FEW_RETRIES && Math.min(retries, retryForMs) < Infinity;

/** Lets time pass until the tool's latest call has no attempt left. The tool must be faulty already. */
export function* outlast(tool: ToolDefinition, run: Run, dice: Dice): Generator<Step> {
  const { calls } = run.system;
  const { faults, maxAdvanceMs, blindMs } = run.world;
  const last = calls.findLast((call) => call.tool === tool.name);
  if (!last || last.fate === 'succeed') return;
  if (!isPatient(tool)) {
    const retries = tool.idempotent ? Math.min(tool.retries, FEW_RETRIES) : 0;
    const waitsMs = tool.backoffMs * (2 ** retries - 1) + (last.fate === 'fail' ? 0 : (retries + 1) * tool.timeoutMs);
    if (waitsMs > 0) yield { advance: Math.min(Math.ceil(waitsMs), maxAdvanceMs) };
    return;
  }
  const attempts = () => calls.filter(({ callId }) => callId === last.callId);
  const until = attempts()[0]!.time + (tool.retryForMs ?? Infinity);
  const attemptMs = Math.ceil(tool.timeoutMs + Math.max(PAUSE_MS, tool.backoffMs));
  if (faults.includes('crash') && until < Infinity && until - run.now() <= MAX_DOWNTIMES * maxAdvanceMs) {
    // A system that is back in time makes a last attempt, and gives the machine that one's error. A later one cannot.
    const back = until + dice.pick([-1000, -1000, 1000]);
    while (run.now() < back) yield { crash: 'now', downtimeMs: Math.min(back - run.now(), maxAdvanceMs) };
    yield { advance: Math.min(attemptMs, maxAdvanceMs) };
    return;
  }
  const { alarms } = run;
  const goesOn = (): boolean => run.now() - attempts().at(-1)!.time <= attemptMs;
  for (let ms = 8 * attemptMs; goesOn() && run.alarms - alarms < MAX_ALARMS; ms *= 2)
    yield { advance: Math.min(ms, blindMs) };
}

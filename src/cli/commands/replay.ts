import { agentsOf, importAgents, locateAgents } from '../../agent/load-agents.js';
import { checkSubject } from '../../agent/subjects.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import { EventFiles } from '../event-files.js';
import { policyOf } from '../module-exports.js';
import { EXIT, print, printJson, reserveStdout, warn } from '../output.js';
import { NO_OUTPUT, remarksOnCallbacks } from '../rehearsal.js';
import { replayEvents } from '../replay/replay-events.js';
import type { PolicyChoice } from '../replay/replay-gate.js';
import { remarksOn, reportOf } from '../replay/report.js';
import { needsSubject } from '../replay/router.js';

interface ReplayOptions extends PolicyChoice {
  subject?: string;
  strict?: boolean;
  json?: boolean;
}

export async function replay(module: string, paths: string[], options: ReplayOptions) {
  const { subject, strict, json, compare } = options;
  if (subject !== undefined) checkSubject(subject);
  const files = new EventFiles(paths);
  reserveStdout();
  const exported = await importAgents(locateAgents(module));
  const agents = agentsOf(exported);
  const policy = options.policy ?? policyOf(exported);
  if (compare !== undefined && policy === undefined) {
    throw new CallboardError('INVALID_OPTION', '--compare needs --policy, which names the policy to compare it with.');
  }
  for (const { name } of subject === undefined ? agents.filter(needsSubject) : []) {
    warn(`Agent "${name}" takes its key from the NATS subject. Without --subject, each event's own key stands in.`);
  }
  // As in a shard: a turn is synchronous, so a promise that it left behind cannot have harmed any state.
  process.on('unhandledRejection', (error) => files.note(`agent code failed outside a turn: ${messageOf(error)}`));

  const startedAt = performance.now();
  const result = await replayEvents(agents, files, { ...options, policy }).finally(() => files.close());
  const problems = result.deadLettered + result.failed.length;
  const failure = files.finish(problems);
  warn(...remarksOn(result, subject));
  if (Object.keys(result.calls).length > 0) {
    if (policy === undefined) warn('There is no --policy, so every tool call was denied.');
    else warn(...remarksOnCallbacks(agents), ...(result.failed.length > 0 ? [NO_OUTPUT] : []));
  }
  if (json) printJson(result);
  else if (result.events > 0) print(reportOf(result, performance.now() - startedAt));
  if (failure) throw failure;
  return strict && problems + (result.differences?.length ?? 0) > 0 ? EXIT.failed : EXIT.ok;
}

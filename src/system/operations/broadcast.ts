import { FILTER_RULES } from '../../actor/broadcast-letters.js';
import { rules } from '../../base/settings.js';
import { validateEvent } from '../../event/validate.js';
import { ACTING } from './arguments.js';
import type { Table } from './operation.js';
import { partitionFor } from './routing.js';

export const BROADCAST: Table['broadcast'] = {
  params: { agent: rules.text, event: rules.object },
  options: { ...FILTER_RULES, id: rules.text, ...ACTING },
  effect: 'changes',
  // One request reaches all of an agent's actors, which is more than a producer's token is given for.
  right: 'operate',
  http: 'POST /api/broadcast',
  async run(backend, agent, given, { id, caller, ...filter } = {}) {
    const { sender, program, input } = backend;
    const event = validateEvent(sender.eventFor(agent, given, id));
    const trace = program.deps.telemetry.activeTrace();
    // Events that still wait for room were sent before it.
    await program.admission.untilAdmitted();
    await input.run(partitionFor(backend, event.id), { op: 'broadcast', agent, event, filter, caller, trace });
  },
};

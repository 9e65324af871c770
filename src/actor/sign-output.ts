import { covers } from '../agent/subjects.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { Destination } from '../identity/jws.js';
import { matchesId } from '../identity/spiffe-id.js';
import type { Environment } from './environment.js';

/**
 * Signs an agent's event if a receiver lists that agent. An output may cross NATS to another node, where its route proves
 * nothing, so it gets no exemption.
 */
export function signOutput(env: Environment, sender: string, event: CloudEvent, to: Destination): CloudEvent {
  const { notary } = env;
  if (notary === undefined) return event;
  for (const { definition } of env.agents.values()) {
    if (!definition.signedBy?.some((pattern) => matchesId(pattern, notary.agentId(sender)))) continue;
    const receives =
      'subject' in to
        ? definition.subscribe.some((pattern) => covers(pattern.split('.'), to.subject.split('.')))
        : definition.name === to.agent;
    if (receives) return notary.signFor(sender, event, to, env.time);
  }
  return event;
}

import type { System } from 'callboard';
import { ORDER_AGENT, orderKey, STEPS } from './order.js';

const EXPECTED_TRAIL = STEPS.flatMap((tool) =>
  ['decision allow', 'execution started', 'result succeeded'].map((record) => `${tool} ${record}`),
).join(', ');

export async function checkOrdersDone(system: Pick<System, 'actors'>, placed: number): Promise<void> {
  let done = 0;
  let page = await system.actors({ agent: ORDER_AGENT });
  while (page.length > 0) {
    done += page.filter(({ status }) => status === 'done').length;
    page = await system.actors({ agent: ORDER_AGENT, after: page.at(-1)!.key });
  }
  if (done !== placed) throw new Error(`${done} of ${placed} orders are done`);
}

export async function checkAuditTrail(system: Pick<System, 'audit'>, number: number): Promise<void> {
  const records = await system.audit.list({ agent: ORDER_AGENT, key: orderKey(number) });
  const trail = records.map(({ tool, kind, outcome }) => `${tool} ${kind} ${outcome}`).join(', ');
  if (trail !== EXPECTED_TRAIL)
    throw new Error(`order ${number} has the audit trail [${trail}], not [${EXPECTED_TRAIL}]`);
}

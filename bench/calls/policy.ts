import type { PolicyFunction } from 'callboard';
import { ORDER_AGENT, type Order, STEPS } from './order.js';

const TOOLS_BY_AGENT: Record<string, readonly string[]> = { [ORDER_AGENT]: STEPS };

/** The same rules as policy.rego. */
export const policy: PolicyFunction = (call) => {
  const { agent, tool } = call;
  const input = call.input as Order;
  if (!TOOLS_BY_AGENT[agent]?.includes(tool)) return { effect: 'deny', reason: 'the agent may not use this tool' };
  if (tool === 'stock.reserve' && input.quantity > 100) return { effect: 'deny', reason: 'too many items' };
  if (tool === 'card.charge') {
    const charged = call.recentCalls.some((earlier) => earlier.tool === tool);
    if (charged) return { effect: 'deny', reason: 'the card was charged already' };
    if (input.cents > 50_000) return { effect: 'require_approval', reason: 'a large amount' };
  }
  return { effect: 'allow' };
};

import type { ToolContext } from '../../agent/define-tool.js';
import { ON_SPENT, type SpendingContext } from '../spending.js';
import { shapeOutput } from './tool-content.js';

/** Runs a tool that a model has called. What the tool spends on a model of its own counts for the message. */
export async function runForMessage(run: () => unknown, context: ToolContext<unknown>, id?: string): Promise<unknown> {
  if (id !== undefined)
    (context as SpendingContext)[ON_SPENT] = (usage) =>
      context.send({ type: 'conversation.spent', data: { id, usage } });
  const output = await run();
  try {
    return shapeOutput(output, context);
  } catch {
    // The tool has acted, so this is no failure of its own. The gate says that the result cannot be kept.
    return output;
  }
}

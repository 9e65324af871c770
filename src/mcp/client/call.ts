import type { CallToolResult } from '@modelcontextprotocol/client';
import type { ToolContext } from '../../agent/define-tool.js';
import { MAX_TIMEOUT_MS } from '../../base/clock.js';
import { CallboardError, quote } from '../../base/errors.js';
import { importSdk } from '../sdk.js';
import { inputProblem } from './input-check.js';
import { type Link, reasonOf } from './link.js';
import { STREAM_CUT } from './transport.js';

const SESSION_GONE = Symbol();

export async function callServer(
  link: Link,
  name: string,
  input: unknown,
  context: Pick<ToolContext, 'signal' | 'callId'>,
): Promise<unknown> {
  const { signal, callId } = context;
  const server = `the MCP server ${quote(link.address.name)}`;
  const failure = (problem: string, cause?: unknown) =>
    new CallboardError('MCP_FAILED', `${server} ${problem}`, { cause });
  // What is checked must be what is sent.
  const json = JSON.parse(JSON.stringify(input ?? {}));

  const send = (mayRenew: boolean) =>
    link.use(signal, async ({ client, tools }, retire) => {
      const { ProtocolError, SdkHttpError } = await importSdk('client');
      const tool = tools.find((offered) => offered.name === name);
      if (!tool) {
        retire();
        throw failure(
          `has no tool ${quote(name)}. It has ${tools.map((each) => quote(each.name)).join(', ') || 'none'}.`,
        );
      }
      const problem = inputProblem(tool, json);
      if (problem) throw failure(`does not take this input for ${quote(name)}: ${problem}.`);
      try {
        // Without its output schema: a result that the SDK refused would look like a call that had not acted.
        const toolDefinition = { ...tool, outputSchema: undefined };
        const params = { name, arguments: json, _meta: { 'callboard/callId': callId } };
        // The gate times a call, through its signal. The SDK would give up after a minute.
        return await client.callTool(params, { signal, timeout: MAX_TIMEOUT_MS, toolDefinition });
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof ProtocolError && error.code !== STREAM_CUT)
          throw failure(`refused the call: ${error.message}`, error);
        retire();
        const status = error instanceof SdkHttpError ? error.status : 0;
        // A server that has restarted does not know the session, and has not looked at the call.
        if (mayRenew && (status === 404 || status === 400) && client.transport?.sessionId) return SESSION_GONE;
        const refused =
          (status >= 400 && status < 500) || ((error as Error).cause as { code?: string })?.code === 'ECONNREFUSED';
        if (refused) throw failure(`did not take the call: ${reasonOf(error)}`, error);
        throw new CallboardError(
          'OUTCOME_UNKNOWN',
          `${server} gave no answer, and may have acted: ${reasonOf(error)}`,
          { cause: error },
        );
      }
    });

  const first = await send(true);
  const result = (first === SESSION_GONE ? await send(false) : first) as CallToolResult;
  const texts = result.content.flatMap((block) => (block.type === 'text' ? [block.text] : []));
  if (result.isError && result._meta?.['callboard/outcome'] === 'unknown') {
    throw new CallboardError(
      'OUTCOME_UNKNOWN',
      `${server} cannot tell what came of ${quote(name)}: ${texts.join('\n')}`,
    );
  }
  if (result.isError)
    throw failure(
      `says that ${quote(name)} failed: ${texts.join('\n') || JSON.stringify(result.structuredContent ?? 'no reason')}`,
    );
  if (result.structuredContent !== undefined) return result.structuredContent;
  return texts.length === result.content.length ? texts.join('\n') : result.content;
}

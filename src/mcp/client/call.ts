import type { CallToolResult } from '@modelcontextprotocol/client';
import type { ToolContext } from '../../agent/define-tool.js';
import { MAX_TIMEOUT_MS, realClock, within } from '../../base/clock.js';
import { CallboardError, quote } from '../../base/errors.js';
import { importSdk } from '../sdk.js';
import { CHECK_WAIT_MS, inputProblem } from './input-check.js';
import { type Link, reasonOf } from './link.js';
import { resultOf, type ServerResult, textOf } from './result.js';
import { STREAM_CUT } from './transport.js';

const SESSION_GONE = Symbol();

export async function callServer(
  link: Link,
  name: string,
  input: unknown,
  context: Pick<ToolContext, 'signal' | 'callId'>,
): Promise<ServerResult> {
  const { signal, callId } = context;
  const server = `the MCP server ${quote(link.address.name)}`;
  const failure = (problem: string, cause?: unknown) =>
    new CallboardError('MCP_FAILED', `${server} ${problem}`, { cause });
  // What is checked must be what is sent.
  const json = JSON.parse(JSON.stringify(input ?? {}));

  const send = (mayRenew: boolean) =>
    link.use(signal, async (session, retire, isNew) => {
      const { ProtocolError, SdkHttpError } = await importSdk('client');
      const find = () => session.tools.find((offered) => offered.name === name);
      const known = find();
      // A call is never refused on the word of an old list, if the server will give a new one.
      if (session.isOutdated || (!isNew && (!known || inputProblem(known, json)))) {
        await within(realClock, CHECK_WAIT_MS, session.list()).catch(() => {});
        signal.throwIfAborted();
        if (mayRenew && session.isLost) return SESSION_GONE;
      }
      const { client, tools } = session;
      const tool = find();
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
        const result = await client.callTool(params, { signal, timeout: MAX_TIMEOUT_MS, toolDefinition });
        // Servers report an input that they refuse in this way too.
        if (result.isError) session.hasFailedCall = true;
        return result;
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof ProtocolError && error.code !== STREAM_CUT) {
          session.markOutdated();
          throw failure(`refused the call: ${error.message}`, error);
        }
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
  if (result.isError && result._meta?.['callboard/outcome'] === 'unknown') {
    throw new CallboardError('OUTCOME_UNKNOWN', `${server} cannot tell what came of ${quote(name)}: ${textOf(result)}`);
  }
  if (result.isError)
    throw failure(
      `says that ${quote(name)} failed: ${textOf(result) || JSON.stringify(result.structuredContent ?? 'no reason')}`,
    );
  return resultOf(result);
}

import type { Tool as ListedTool } from '@modelcontextprotocol/client';
import type { input, ZodType } from 'zod';
import { defineTool, type Tool, type ToolContext, type ToolSettings } from '../../agent/define-tool.js';
import { isPlainObject } from '../../agent/plain.js';
import { CallboardError, quote } from '../../base/errors.js';
import { checkAddress, type McpServerOptions } from './address.js';
import { callServer } from './call.js';
import { Catalog } from './catalog.js';
import { inputSchemaOf } from './input-check.js';
import { Link } from './link.js';
import { listingOf } from './listing.js';
import { outputOf } from './result.js';

/** As for `defineTool`. A tool is not idempotent unless you say so here, whatever its server says. */
export interface McpToolSettings extends Partial<Omit<ToolSettings, 'isolated'>> {
  /** What the policy calls it. By default `<server>.<tool>`. */
  name?: string;
  description?: string;
}

/** A server's tool as you describe it to {@link McpConnection.tool}. */
export interface McpToolOptions<Schema extends ZodType, Output> extends McpToolSettings {
  input: Schema;
  /** Checks and types the result. One that does not match fails the call with `OUTCOME_UNKNOWN`. */
  output?: ZodType<Output>;
}

export type DiscoveredTool = Tool<Record<string, unknown> | undefined, unknown>;

/** An MCP server, as a source of gated tools. */
export interface McpConnection {
  /**
   * One tool that you describe. It is typed, and the server need not be there until the first call.
   *
   * @example
   * const unlock = locks.tool('door_unlock', { name: 'door.unlock', input: z.object({ door: z.string() }) });
   */
  tool<Schema extends ZodType, Output = unknown>(
    name: string,
    options: McpToolOptions<Schema, Output>,
  ): Tool<input<Schema>, Output>;
  /**
   * Asks the server for all its tools. They and their settings go by the server's names. Their descriptions and schemas
   * follow the server's changes.
   *
   * @example
   * const tools = await locks.tools({ get_status: { idempotent: true } });
   */
  tools<Named extends string = never>(
    settings?: Record<Named, McpToolSettings>,
  ): Promise<Record<Named, DiscoveredTool> & Record<string, DiscoveredTool>>;
  /**
   * Calls the server directly, past the gate: for a service that your own tool uses. You `close` the connection.
   *
   * @example
   * run: (input, context) => context.services.locks.call('door_unlock', input, context)
   */
  call(name: string, input: object, context: Pick<ToolContext, 'signal' | 'callId'>): Promise<unknown>;
  /** A system does this when it stops. A later call connects again. */
  close(): Promise<void>;
}

/**
 * Names an MCP server whose tools agents may call, behind the gate. Nothing is started until it is needed.
 *
 * @example
 * const locks = connectMcp({ name: 'locks', command: 'node', args: ['locks-server.js'] });
 */
export function connectMcp(address: McpServerOptions): McpConnection {
  checkAddress(address);
  const link = new Link(address);
  const catalog = new Catalog(link);
  const owner = `MCP server ${quote(address.name)}`;

  function tool<Schema extends ZodType, Output>(name: string, options: McpToolOptions<Schema, Output>) {
    const { output, ...settings } = options ?? {};
    if (typeof name !== 'string' || name === '') {
      throw new CallboardError('INVALID_AGENT', `${owner}: expected the name of a tool, not ${quote(name)}.`);
    }
    if ((settings as Partial<ToolSettings>).isolated) {
      throw new CallboardError(
        'INVALID_AGENT',
        `${owner}: ${quote(name)} runs in the server already. Drop \`isolated\`.`,
      );
    }
    return defineTool({
      ...settings,
      name: settings.name ?? `${address.name}.${name.replace(/[^\w.-]/g, '_')}`.slice(0, 128),
      close: link.close,
      async run(input, context): Promise<Output> {
        const result = await callServer(link, name, input, context);
        if (!output) return outputOf(result) as Output;
        const checked = await output.safeParseAsync(result.value);
        if (checked.success) {
          const value = checked.data;
          // Anything but an object would have to be wrapped, and would then not be of the type that `output` gives.
          return isPlainObject(value) ? (outputOf({ ...result, value }) as Output) : value;
        }
        const issues = checked.error.issues.map(
          ({ path, message }) => `${['output', ...path.map(String)].join('.')}: ${message}`,
        );
        throw new CallboardError(
          'OUTCOME_UNKNOWN',
          `${owner}: ${quote(name)} ran, but its result does not match: ${issues.join('; ')}`,
        );
      },
    });
  }

  /** A tool whose description and schema are the server's, and follow it. */
  function discovered(loaded: ListedTool, own: McpToolSettings | undefined): DiscoveredTool {
    const descriptionOf = ({ description }: ListedTool) => own?.description ?? (description || undefined);
    const input = inputSchemaOf(loaded, (given) => catalog.problemOf(loaded, given));
    const made = tool(loaded.name, { ...own, description: descriptionOf(loaded), input });
    made.tool.describe = async () => {
      const current = await catalog.current(loaded);
      return current && { description: descriptionOf(current), inputSchema: current.inputSchema };
    };
    return made;
  }

  async function tools(settings: Record<string, McpToolSettings> = {}): Promise<Record<string, DiscoveredTool>> {
    const offered = await listingOf(link);
    const names = offered.map(({ name }) => name);
    const unknown = Object.keys(settings).find((name) => !names.includes(name));
    if (unknown !== undefined) {
      throw new CallboardError(
        'INVALID_AGENT',
        `${owner} has no tool ${quote(unknown)}. It has ${names.map(quote).join(', ') || 'none'}.`,
      );
    }
    return Object.fromEntries(
      offered.map((listed) => {
        const own = Object.hasOwn(settings, listed.name) ? settings[listed.name] : {};
        return [listed.name, discovered(listed, own)];
      }),
    );
  }

  const call: McpConnection['call'] = async (name, input, context) =>
    outputOf(await callServer(link, name, input, context));
  return { tool, tools: tools as McpConnection['tools'], call, close: link.close };
}

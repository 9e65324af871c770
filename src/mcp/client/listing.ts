import { createHash } from 'node:crypto';
import { threadId } from 'node:worker_threads';
import type { Tool } from '@modelcontextprotocol/client';
import { CallboardError } from '../../base/errors.js';
import { isEarly, sharedByHost, shareWithThreads } from '../../base/thread-data.js';
import type { Link } from './link.js';

interface Listing {
  threadId: number;
  tools: Tool[];
}

/**
 * The server's tools. Only the host asks the server, so every shard, also a restarted one, sees the same tools.
 */
export async function listingOf(link: Link): Promise<Tool[]> {
  const { name, command, args, url } = link.address;
  const where = createHash('sha256')
    .update(JSON.stringify([command, args, url]))
    .digest('hex');
  // The name alone serves a module that works out another address each time it is imported.
  const keys = [`callboard.mcp ${name} ${where}`, `callboard.mcp ${name}`];
  const known = keys
    .map((key) => sharedByHost(key) as Listing | undefined)
    .find((found) => found && found.threadId !== threadId);
  if (known) return known.tools;
  if (isEarly())
    throw new CallboardError(
      'AGENTS_NOT_LOADED',
      `the host has not listed the tools of the MCP server "${name}". Call tools() in every thread.`,
    );
  // The connection is not kept: a command that only reads the agents must be able to end.
  const tools = await link.list();
  for (const key of keys) shareWithThreads(key, { threadId, tools } satisfies Listing);
  return tools;
}

import { NAME_RULE } from '../../agent/names.js';
import { MAX_TIMEOUT_MS } from '../../base/clock.js';
import { CallboardError, quote } from '../../base/errors.js';
import { checkSettings, integer, isRecord, type Rule, rules } from '../../base/settings.js';

/** Where a server is: a `command` that speaks MCP on stdio, or the `url` of one on Streamable HTTP. */
export interface McpServerOptions {
  /** Its tools are named `<name>.<tool>`, which is what the policy sees. */
  name: string;
  /** A program, which is run without a shell. */
  command?: string | undefined;
  args?: readonly string[] | undefined;
  /** The program gets these, and of this process's variables only a few such as PATH and HOME. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  cwd?: string | undefined;
  url?: string | URL | undefined;
  /** Sent with each request, for example `Authorization`. */
  headers?: Readonly<Record<string, string>> | undefined;
  /** How long the server may take to start and to list its tools. By default 30 seconds. */
  connectTimeoutMs?: number | undefined;
}

// What may hold a secret is checked apart, so that no message shows it.
const RULES: Record<keyof McpServerOptions, Rule> = {
  name: NAME_RULE,
  command: rules.text,
  args: rules.anything,
  env: rules.anything,
  cwd: rules.text,
  url: rules.anything,
  headers: rules.anything,
  connectTimeoutMs: integer(1, MAX_TIMEOUT_MS),
};

const isText = (value: unknown): boolean => typeof value === 'string' && !value.includes('\0');

export function checkAddress(options: McpServerOptions): void {
  const owner = typeof options?.name === 'string' ? `MCP server ${quote(options.name)}` : 'connectMcp';
  checkSettings('INVALID_OPTION', owner, options, RULES, ['name']);
  const problem = problemOf(options);
  if (problem) throw new CallboardError('INVALID_OPTION', `${owner}: ${problem}.`);
}

function problemOf({ command, args, env, cwd, url, headers }: McpServerOptions): string | undefined {
  if ((command === undefined) === (url === undefined)) return 'give either `command` or `url`';
  if (url === undefined) {
    if (headers) return '`headers` goes with `url`. Give a program its secrets in `env`';
    if (args && !(Array.isArray(args) && args.every(isText))) return '`args` must be an array of strings';
    const sound = !env || (isRecord(env) && Object.values(env).every((text) => text === undefined || isText(text)));
    return sound ? undefined : '`env` must be an object of strings';
  }
  if (args || env || cwd) return '`args`, `env` and `cwd` go with `command`';
  const parsed = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol)) return '`url` must begin with http:// or https://';
  if (parsed.username || parsed.password) return '`url` cannot hold a user or password. Put them in `headers`';
  try {
    new Headers(headers);
    return undefined;
  } catch {
    return '`headers` must be an object of header names and values, with no line breaks';
  }
}

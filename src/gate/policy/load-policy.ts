import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { quote } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { PolicySource } from './decision.js';
import { functionPolicy } from './function-policy.js';
import { invalidPolicy, type Policy } from './policy.js';

export interface PolicyOptions {
  logger: Logger;
  /** Reload a file when it changes. */
  watch: boolean;
  /** How long a server or a function may take over one decision. */
  timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 5000;

/** Anything with a scheme, and what is meant as a server but lacks one: `localhost:8181`, `user:password@host`. */
const LIKE_A_SERVER = /^\s*[a-z][a-z\d+.-]+:\/|^[^/\\]+:\d+(\/|$)|^[^/\\]+:[^/\\]*@/i;

/** Loads a policy, or rejects with `INVALID_POLICY`. A server is not contacted until the first decision. */
export async function loadPolicy(source: PolicySource, options: PolicyOptions): Promise<Policy> {
  const { logger, watch, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  if (typeof source === 'function') return functionPolicy(source, timeoutMs);
  if (!(source instanceof URL) && (typeof source !== 'string' || source === '')) {
    throw invalidPolicy(
      `a policy is the path of compiled Rego, an OPA server's URL or a function, not ${quote(source)}`,
    );
  }
  const text = String(source);
  const isFileUrl = /^file:/i.test(text);
  if (!isFileUrl && (source instanceof URL || LIKE_A_SERVER.test(text))) {
    const { serverPolicy } = await import('./server-policy.js');
    return serverPolicy(text, logger, timeoutMs);
  }
  const { filePolicy } = await import('./file-policy.js');
  return filePolicy(isFileUrl ? pathOf(text) : resolve(text), logger, watch);
}

function pathOf(fileUrl: string): string {
  try {
    return fileURLToPath(fileUrl);
  } catch {
    throw invalidPolicy(`the policy ${quote(fileUrl)} is not the URL of a file on this machine`);
  }
}

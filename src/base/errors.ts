import { inspect } from 'node:util';

/** What went wrong, in a form that a program can branch on. */
export type ErrorCode =
  | 'INVALID_EVENT'
  | 'INVALID_DATA'
  | 'INVALID_KEY'
  | 'INVALID_SUBJECT'
  | 'INVALID_OPTION'
  | 'INVALID_AGENT'
  | 'INVALID_FILE'
  | 'INVALID_POLICY'
  | 'INVALID_IDENTITY'
  | 'INVALID_SIGNATURE'
  | 'TYPE_NOT_ALLOWED'
  | 'UNSIGNED_EVENT'
  | 'UNTRUSTED_IDENTITY'
  | 'IDENTITY_EXPIRED'
  | 'IDENTITY_UNAVAILABLE'
  | 'LIMIT_EXCEEDED'
  | 'UNKNOWN_AGENT'
  | 'UNSUPPORTED_MACHINE'
  | 'UNSTORABLE_VALUE'
  | 'INCOMPATIBLE_STATE'
  | 'AGENTS_NOT_LOADED'
  | 'TURN_FAILED'
  | 'NOT_FOUND'
  | 'NOT_STARTED'
  | 'NOT_HANDLED'
  | 'ACTOR_FINISHED'
  | 'ACTOR_STOPPED'
  | 'OVERTAKEN'
  | 'POSTPONED_TOO_LONG'
  | 'TIMEOUT'
  | 'BUSY'
  | 'CONFLICT'
  | 'MODEL_FAILED'
  | 'CONTEXT_TOO_LONG'
  | 'BUDGET_EXCEEDED'
  | 'OUTCOME_UNKNOWN'
  | 'MCP_FAILED'
  | 'MISSING_PACKAGE'
  | 'STORE_LOCKED'
  | 'STORE_INCOMPATIBLE'
  | 'STORE_FAILED'
  | 'NATS_UNAVAILABLE'
  | 'NATS_DENIED'
  | 'CANNOT_LISTEN'
  | 'SERVICE_UNAVAILABLE'
  | 'STOPPED';

/**
 * Every error that callboard raises. The message says what happened, to what, and what to do.
 *
 * @example
 * if (error instanceof CallboardError && error.code === 'STORE_LOCKED') process.exit(1);
 */
export class CallboardError extends Error {
  override readonly name = 'CallboardError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Tests the name and not the class, because an agents module may have its own copy of this package. */
export function isCallboardError(thrown: unknown): thrown is CallboardError {
  return thrown instanceof Error && thrown.name === 'CallboardError';
}

export function messageOf(thrown: unknown): string {
  try {
    if (thrown instanceof Error) return String(thrown.message);
    return String(typeof thrown === 'object' ? JSON.stringify(thrown) : thrown);
  } catch {
    return 'a value that cannot be shown';
  }
}

/** Formats a user's value for an error message: shortened, and escaped so that it stays on one line. */
export function quote(value: unknown): string {
  // An error, a function's name or a symbol can bring line breaks of its own.
  const text =
    typeof value === 'string'
      ? JSON.stringify(value.slice(0, 100))
      : inspect(value, { depth: 1, breakLength: Infinity }).replace(/\s*[\r\n]\s*/g, ' ');
  return text.length > 100 ? `${text.slice(0, 99)}…` : text;
}

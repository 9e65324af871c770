export type CallErrorCode =
  'DENIED' | 'REJECTED' | 'EXPIRED' | 'TIMEOUT' | 'OUTCOME_UNKNOWN' | 'TOOL_EXCEPTION' | 'NOT_HANDLED';

/** An error as plain data, with its own fields, less secrets. */
export interface ErrorCause {
  message: string;
  name?: string;
  code?: string | number;
  cause?: ErrorCause;
  [field: string]: unknown;
}

/** Why a call or an ask failed, as `onError` finds it in `event.error`. It is plain data, so context can keep it. */
export interface ToolError {
  name: 'ToolError';
  code: CallErrorCode;
  message: string;
  /** The tool's name, or `ask`. */
  tool: string;
  callId: string;
  /** What the tool threw. For an ask that the other actor refused: why, by the code of its dead letter. */
  cause?: ErrorCause;
  /**
   * What the caller, and a model, may be told, as `message` is for operators. For `DENIED` it is the decision's, if that
   * has one. For `REJECTED` it is there only if the caller declined to confirm the call.
   */
  publicReason?: string;
}

export function toolError(code: CallErrorCode, message: string, tool: string, callId: string): ToolError {
  return { name: 'ToolError', code, message, tool, callId };
}

/**
 * Narrows the `event.error` of an `onError` transition, optionally to one code.
 *
 * @example
 * onError: [{ guard: ({ event }) => isToolError(event.error, 'DENIED'), target: 'refused' }, { target: 'failed' }]
 */
export function isToolError(error: unknown, code?: CallErrorCode): error is ToolError {
  const candidate = error as Partial<ToolError> | null | undefined;
  return candidate?.name === 'ToolError' && (code === undefined || candidate.code === code);
}

const PERMANENT = Symbol.for('callboard.permanentError');

/**
 * Thrown by a tool for a failure that another attempt would not mend. The call is not retried.
 *
 * @example
 * if (response.status === 402) throw new PermanentError('the card was declined', { cause: await response.json() });
 */
export class PermanentError extends Error {
  override name = 'PermanentError';

  constructor(message?: string, options?: ErrorOptions) {
    super(message, options);
    markPermanent(this);
  }
}

/** The mark is a registered symbol, because an agents module may have its own copy of this package. */
export const markPermanent = (error: object): object => Object.defineProperty(error, PERMANENT, { value: true });

export const isPermanent = (thrown: unknown): boolean => PERMANENT in Object(thrown);

export type CallErrorCode =
  'DENIED' | 'REJECTED' | 'EXPIRED' | 'TIMEOUT' | 'OUTCOME_UNKNOWN' | 'TOOL_EXCEPTION' | 'NOT_HANDLED';

/** Why a call or an ask failed, as `onError` finds it in `event.error`. It is plain data, so context can keep it. */
export interface ToolError {
  name: 'ToolError';
  code: CallErrorCode;
  message: string;
  /** The tool's name, or `ask`. */
  tool: string;
  callId: string;
  /** For an ask that the other actor refused: why, by the code of its dead letter. */
  cause?: { code: string; message: string };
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

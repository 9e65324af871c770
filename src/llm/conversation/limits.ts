// Together these keep the input and the output of a step below the megabyte that one NATS message holds.

export const MAX_TEXT_BYTES = 32 * 1024;
export const MAX_ID_LENGTH = 128;
/** Messages that have not begun. */
export const MAX_QUEUED = 32;
/** Messages that are not done, with those that wait for a person. */
export const MAX_OPEN = 64;
/** A message that has waited this long is not begun: what it asks for may no longer be wanted. */
export const MAX_QUEUED_MS = 3_600_000;
/** One response of the model, with its calls. */
export const MAX_RESPONSE_BYTES = 96 * 1024;
/** What its engine needs back with it. Encrypted reasoning is large. */
export const MAX_ENGINE_DATA_BYTES = 384 * 1024;
export const MAX_CALLS_PER_STEP = 32;
/** The calls of a step share this evenly. */
export const MAX_RESULTS_BYTES = 96 * 1024;
export const MAX_STATE_BYTES = 32 * 1024;
/** Each step reads the exchanges of the window whole, before it shrinks them. */
export const MAX_WINDOW = { exchanges: 500, messages: 400, bytes: 4 * 2 ** 20 };
/** How many sub-agents may stand between a person and a tool. */
export const MAX_DELEGATION_DEPTH = 3;

export const MAX_FILE_BYTES = 10 * 2 ** 20;
/** In a message, in a tool's output, or in one request to the model. */
export const MAX_FILES = { count: 10, bytes: 20 * 2 ** 20 };
export const MAX_CONVERSATION_FILE_BYTES = 256 * 2 ** 20;

/** As JSON, which is how it is stored. */
export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** The server has refused an operation for lack of permission. It keeps the connection, and says so in a line of its own. */
export interface Denial {
  operation: 'publish' | 'subscribe';
  /** For a publish: what the server's subject mappings made of it. */
  subject: string;
  /** In the server's words. */
  reason: string;
  /** An answer to an ask had just gone to that subject. */
  ofAnswer?: boolean;
}

const VIOLATION = /^-ERR '(Permissions Violation for (Publish|Subscription) to "((?:[^"\\]|\\.)*)".*)'/;
/** The server quotes a subject as Go does, which escapes quotes, backslashes and whatever does not print. */
const GO_ESCAPE = /\\(?:x([\da-f]{2})|u([\da-f]{4})|U([\da-f]{8})|(.))/g;

/** The denial that a line from the server reports, if it is one. */
export function denialIn(line: string): Denial | undefined {
  const [, reason, operation, quoted] = VIOLATION.exec(line) ?? [];
  if (reason === undefined) return undefined;
  const subject = quoted!.replace(
    GO_ESCAPE,
    (_, byte, short, long, character) => character ?? String.fromCodePoint(Number.parseInt(byte ?? short ?? long, 16)),
  );
  return { operation: operation === 'Publish' ? 'publish' : 'subscribe', subject, reason };
}

export const adviceOn = ({ reason }: Denial): string =>
  `NATS answered: ${reason}. Give this program's NATS user that permission.`;

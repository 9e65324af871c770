import { MAX_TIMEOUT_MS } from '../base/clock.js';
import { CallboardError } from '../base/errors.js';
import {
  accepts,
  arrayOf,
  checkSettings,
  custom,
  either,
  integer,
  isRecord,
  type Rule,
  rules,
} from '../base/settings.js';
import { ID_RULE, isTrustDomain } from './spiffe-id.js';

/** Where the SVID comes from: the files `cert`, `key` and `bundle`, or else the Workload API. */
export interface IdentityOptions {
  /** The Workload API's address. By default `SPIFFE_ENDPOINT_SOCKET`. */
  socket?: string | undefined;
  /** The SPIFFE ID that the SVID must have. It also chooses among several from the Workload API. */
  id?: string | undefined;
  /** How long to wait for the Workload API's first SVID. By default 15 seconds. */
  timeoutMs?: number | undefined;
  /** The path of the SVID in PEM, followed by any intermediates. */
  cert?: string | undefined;
  /** The path of its private key in PEM. */
  key?: string | undefined;
  /** The paths of its trust domain's bundle: PEM certificates, a SPIFFE bundle or a JWK set. */
  bundle?: string | readonly string[] | undefined;
  /** The same for other trust domains, by name. */
  federated?: Record<string, string | readonly string[]> | undefined;
  /** The NATS server's SPIFFE ID. Without it, the server's certificate must have its host name. */
  natsServerId?: string | undefined;
  /** `false` leaves the connection to NATS as the `nats` option has it, with no SVID. */
  natsTls?: boolean | undefined;
}

const PATHS_RULE = either(rules.text, arrayOf(rules.text, 'paths', 1), 'a path, or an array of paths');

// A value that is refused is shown, so this one takes anything, and is checked below: it may be the key itself.
const RULES: Record<keyof IdentityOptions, Rule> = {
  socket: rules.text,
  id: ID_RULE,
  timeoutMs: integer(1, MAX_TIMEOUT_MS),
  cert: rules.anything,
  key: rules.anything,
  bundle: PATHS_RULE,
  federated: custom(
    (value) =>
      isRecord(value) &&
      Object.entries(value).every(([name, paths]) => isTrustDomain(name) && accepts(PATHS_RULE, paths)),
    'the paths of bundles by trust domain, such as { "partner.example": "partner.pem" }',
  ),
  natsServerId: ID_RULE,
  natsTls: rules.boolean,
};

export function checkIdentityOptions(options: IdentityOptions): void {
  checkSettings('INVALID_OPTION', 'identity', options, RULES);
  const refuse = (problem: string): never => {
    throw new CallboardError('INVALID_OPTION', `identity: ${problem}.`);
  };
  const { socket, cert, key, bundle, federated } = options;
  if ((cert ?? key ?? bundle ?? federated) === undefined) return;
  if (socket !== undefined) refuse('give either `socket` or files, not both');
  for (const [name, paths] of Object.entries({ cert, key, bundle })) {
    if (paths === undefined)
      refuse(`an SVID in files needs \`cert\`, \`key\` and \`bundle\`, and \`${name}\` is missing`);
    const isPath = (path: unknown): boolean => accepts(rules.text, path) && !String(path).includes('-----BEGIN');
    if (!(name === 'bundle' ? [paths].flat() : [paths]).every(isPath)) refuse(`\`${name}\` must be the path of a file`);
  }
}

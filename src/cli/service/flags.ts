import { type Command, InvalidArgumentError, type Option } from 'commander';
import { CallboardError } from '../../base/errors.js';
import { commaList, Flag, valued, wholeNumber } from '../options.js';
import { identityFlags, jwtSvidFlags, signFlag } from './identity-flags.js';

function port(text: string): number {
  if (!/^\d{1,5}$/.test(text.trim()) || Number(text) > 65_535) {
    throw new InvalidArgumentError('It must be a number from 0 to 65535.');
  }
  return Number(text);
}

const count = (flags: string, description: string): Option => valued(flags, description).argParser(wholeNumber);

export const tokensFlag = (): Option =>
  valued('--tokens <file>', 'named tokens, as `callboard token` keeps them; by default tokens.json in --data-dir');

export const jetStreamDomainFlag = (): Option =>
  valued('--jetstream-domain <domain>', "the JetStream domain, to use another server's JetStream");

const configFlag = (): Option => valued('--config <file>', 'a JSON file of these options, such as {"port": 8080}');

const natsFlags = (): Option[] => [
  valued('--nats-creds <file>', 'a credentials file, with a user JWT and its seed'),
  valued('--nats-nkey <file>', "a file with a user's NKey seed"),
  valued('--nats-token <token>', "the NATS server's token; prefer the variable, which `ps` does not show"),
  valued('--nats-ca <file>', "the authority that signed the NATS server's certificate"),
  valued('--nats-cert <file>', 'a client certificate for NATS'),
  valued('--nats-key <file>', "the client certificate's key"),
];

const jetStreamFlags = (): Option[] => [
  count('--replicas <count>', 'of the streams that it makes, by default as many as JetStream can keep, up to 3'),
  valued('--input-stream <name>', 'an existing stream to read the events from'),
  count('--lease-ms <ms>', 'how long a node may be silent before another takes over, by default 4000'),
  jetStreamDomainFlag(),
  new Flag('--skip-lost-input', 'go on where the input stream has dropped events that were not yet read'),
];

const clusterFlags = (): Option[] => [
  valued('--nats <url>', 'the NATS server of a system on JetStream, in place of --data-dir'),
  valued('--name <name>', "the system's name there, by default callboard"),
  jetStreamDomainFlag(),
  count('--lease-ms <ms>', "the nodes' lease, by default 4000"),
];

/** They work on a store itself, which a service does not hand out. Each has these of a node's flags too. */
const STORE_FLAGS: Record<string, string[]> = {
  check: [],
  export: ['--skip-lost-input'],
  import: ['--replicas', '--input-stream'],
};

const httpFlags = (): Option[] => [
  valued('--port <port>', 'serve probes, metrics, events, the API and the console; 0 is any free port').argParser(port),
  valued('--host <address>', 'the address to listen on, by default 127.0.0.1'),
  valued('--allowed-hosts <names>', "the service's host names, joined by commas").argParser(commaList),
  valued('--token <token>', 'a token with every right; prefer the variable, which `ps` does not show'),
  valued('--token-file <file>', 'a file with such a token; with no token given, one is made as token in --data-dir'),
  tokensFlag(),
  valued('--tls-cert <file>', 'serve HTTPS with this certificate chain'),
  valued('--tls-key <file>', "the certificate's key"),
  count('--max-body-bytes <bytes>', 'the largest request, by default 8388608'),
  count('--wait-ms <ms>', 'how long an event waits for room before the answer is 429, by default 2000'),
  new Flag('--no-console', 'serve no console'),
];

const tuningFlags = (): Option[] => [
  count('--stop-timeout-ms <ms>', 'how long to drain after a signal, by default 30000'),
  count('--partitions <count>', 'fixed when the store is made, by default 16'),
  new Flag('--no-sync', 'count a commit before it is on the disk'),
  count('--shard-heap-mb <mib>', "each shard's heap, by default 1024"),
  count('--max-active-actors <count>', 'actors that each shard keeps in memory, by default 100000'),
  count('--passivate-after-ms <ms>', 'when an unused actor leaves memory, by default 30000'),
  count('--duplicate-window-ms <ms>', 'how long a repeat is dropped, by default 600000'),
  count('--max-hops <count>', 'the longest chain of turns, by default 1000'),
  count('--audit-retention-ms <ms>', 'how long audit records are kept, by default 90 days'),
  count('--compact-after-ms <ms>', 'how long after a purge its bytes are removed, by default a day'),
  valued('--trust-domain <domain>', "of the agents' SPIFFE IDs, by default the SVID's, else callboard.local"),
];

function addAbsent(command: Command, options: Option[], group?: string): void {
  for (const option of options.filter(({ long }) => !command.options.some((other) => other.long === long))) {
    command.addOption(group ? option.helpGroup(group) : option);
  }
}

/** Gives `run` a service's options, and the operators' commands those that reach a service. */
export function addServiceFlags(command: Command): void {
  const has = (flag: string): boolean => command.options.some(({ long }) => long === flag);
  if (command.name() === 'run') {
    addAbsent(command, [configFlag()]);
    addAbsent(command, httpFlags(), 'HTTP:');
    addAbsent(command, jetStreamFlags(), 'JetStream:');
    addAbsent(command, tuningFlags(), 'Tuning:');
  } else if (has('--data-dir') && !has('--tokens')) {
    const more = jetStreamFlags().filter(({ long }) => STORE_FLAGS[command.name()]?.includes(long!));
    addAbsent(command, [...clusterFlags(), ...more], 'A system on JetStream:');
    const flags = [
      valued('--url <url>', 'the running service, in place of --data-dir'),
      valued('--token <token>', 'for --url; prefer the variable, which `ps` does not show'),
      valued('--token-file <file>', 'for --url; on this machine, by default token in --data-dir'),
    ];
    if (!STORE_FLAGS[command.name()]) addAbsent(command, flags, 'A service over HTTP:');
  }
  if (has('--nats')) addAbsent(command, natsFlags(), 'NATS credentials:');
  if (has('--nats') || has('--agents')) addAbsent(command, identityFlags(), 'SPIFFE:');
  if (command.name() === 'run') addAbsent(command, jwtSvidFlags(), 'SPIFFE:');
  if (command.name() === 'publish') addAbsent(command, [signFlag()], 'SPIFFE:');
  for (const subcommand of command.commands) addServiceFlags(subcommand);
}

/** A place that was typed wins over one that a variable names. */
export function preferTypedPlace(command: Command): void {
  const typed = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
  if (command.opts().url !== undefined && !typed('url') && (typed('dataDir') || typed('nats'))) {
    command.setOptionValue('url', undefined);
  }
  // A node on JetStream still keeps its tokens in the folder.
  if (command.name() === 'run' || !(typed('dataDir') || typed('url'))) return;
  if (typed('nats')) {
    const other = typed('url') ? '--url' : '--data-dir';
    throw new CallboardError('INVALID_OPTION', `give either --nats or ${other}: the system is in one place.`);
  }
  for (const name of Object.keys(command.opts())) if (name.startsWith('nats')) command.setOptionValue(name, undefined);
}

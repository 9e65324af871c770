import { type ChildProcess, spawn } from 'node:child_process';
import { createWriteStream } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { natsServerPath } from './nats-binary.js';

const HOST = '127.0.0.1';
const ANY_FREE_PORT = -1;
const READY_TIMEOUT_MS = 30_000;
const STOP_TIMEOUT_MS = 10_000;

export interface NatsServerOptions {
  /** The path of a nats-server. Default: that of `natsServerPath`. */
  program?: string;
  jetstream?: boolean;
  /** Default: a free one. */
  port?: number;
  /** The text of a configuration file, such as `max_payload: 4096`. */
  config?: string;
  /** JetStream's folder, which `stop` leaves alone. Default: a temporary one, which `stop` removes. */
  storeDir?: string;
  /** A file to which the server's log is added. */
  logFile?: string;
}

export interface NatsServer {
  readonly url: string;
  readonly port: number;
  /** Changes with each restart. */
  readonly pid: number;
  stop(): Promise<void>;
  /** Stops the server if it still runs, and starts it on the same port. A temporary store lasts until `stop`. */
  restart(): Promise<void>;
}

const running = new Set<ChildProcess>();

// A test that fails before its `stop` must not leave a server behind.
function killAll(): void {
  for (const child of running) child.kill('SIGKILL');
}

/** Starts a real nats-server on loopback, and resolves once it takes connections. */
export async function startNatsServer(options: NatsServerOptions = {}): Promise<NatsServer> {
  const program = options.program ?? (await natsServerPath());
  let scratch: string | undefined;

  async function start(port: number) {
    scratch ??= await mkdtemp(join(tmpdir(), 'callboard-nats-'));
    const child = spawn(program, await argumentsFor(options, port, scratch), { stdio: ['ignore', 'ignore', 'pipe'] });
    if (running.size === 0) process.on('exit', killAll);
    running.add(child);
    if (options.logFile) child.stderr.pipe(createWriteStream(options.logFile, { flags: 'a' }));
    child.once('close', () => {
      running.delete(child);
      if (running.size === 0) process.off('exit', killAll);
    });
    try {
      return { child, port: await portOnceReady(child) };
    } catch (error) {
      await stop(child);
      throw error;
    }
  }

  async function stop(child: ChildProcess) {
    await end(child);
    if (scratch) await rm(scratch, { recursive: true, force: true });
    scratch = undefined;
  }

  let current = await start(options.port ?? ANY_FREE_PORT);
  const { port } = current;
  return {
    url: `nats://${HOST}:${port}`,
    port,
    get pid() {
      return current.child.pid!;
    },
    stop: () => stop(current.child),
    async restart() {
      await end(current.child);
      current = await start(port);
    },
  };
}

async function argumentsFor(options: NatsServerOptions, port: number, scratch: string): Promise<string[]> {
  const args = ['-a', HOST, '-p', String(port)];
  if (options.jetstream) args.push('-js', '-sd', options.storeDir ?? join(scratch, 'store'));
  if (options.config) {
    const file = join(scratch, 'server.conf');
    await writeFile(file, options.config);
    args.push('-c', file);
  }
  return args;
}

/** The server picks its own port and logs it, which leaves no moment for another process to take it. */
function portOnceReady(child: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    let log = '';
    const timer = setTimeout(() => fail(`was not ready within ${READY_TIMEOUT_MS} ms`), READY_TIMEOUT_MS);
    function fail(what: string) {
      clearTimeout(timer);
      reject(new Error(`nats-server ${what}:\n${log}`));
    }
    function read(text: string) {
      log += text;
      const port = /Listening for client connections on [\d.]+:(\d+)\s/.exec(log)?.[1];
      if (!port || !log.includes('Server is ready')) return;
      clearTimeout(timer);
      // The log must keep draining: a full pipe would block the server.
      child.stderr!.off('data', read).resume();
      resolve(Number(port));
    }
    child.stderr!.setEncoding('utf8').on('data', read);
    child.once('error', (error) => fail(`did not start (${error.message})`));
    child.once('close', (code, signal) => fail(`ended with ${signal ?? `code ${code}`} before it was ready`));
  });
}

async function end(child: ChildProcess): Promise<void> {
  if (!running.has(child)) return;
  const closed = new Promise((resolve) => child.once('close', resolve));
  const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
  child.kill('SIGINT');
  await closed;
  clearTimeout(timer);
}

import { type SpawnOptions, spawn } from 'node:child_process';

const READY_TIMEOUT_MS = 30_000;

export const LOOPBACK = '127.0.0.1';

export interface Server {
  host: string;
  port: number;
  stop(): Promise<void>;
}

/** Starts a server, and resolves, once its log holds `readyText`, to a function that stops it. */
export async function startServerProcess(
  program: string,
  args: string[],
  { readyText, ...options }: { readyText: string } & Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'>,
): Promise<Server['stop']> {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  // On SIGINT both Redis and Postgres end their own children, and do not wait for clients.
  const interrupt = () => void child.kill('SIGINT');
  process.once('exit', interrupt);
  const closed = new Promise<void>((resolve) => child.once('close', () => resolve()));

  let log = '';
  await new Promise<void>((resolve, reject) => {
    const fail = (what: string) => reject(new Error(`${program} ${what}:\n${log}`));
    setTimeout(() => fail(`was not ready within ${READY_TIMEOUT_MS} ms`), READY_TIMEOUT_MS).unref();
    child.once('error', reject).once('close', () => fail('ended before it was ready'));
    for (const output of [child.stdout, child.stderr]) {
      output.on('data', (text) => {
        log = `${log.slice(-4000)}${text}`;
        if (log.includes(readyText)) resolve();
      });
    }
  });
  return () => {
    interrupt();
    return closed;
  };
}

import { fork } from 'node:child_process';

type Methods = Record<string, (...args: never[]) => unknown>;
type Request = { id: number; method: string; args: never[] };
type Reply = { id: number; result?: unknown; error?: string };

const EXIT_TIMEOUT_MS = 30_000;

export interface Child<M extends Methods> {
  call<K extends keyof M & string>(method: K, ...args: Parameters<M[K]>): Promise<Awaited<ReturnType<M[K]>>>;
  /** Lets it exit by itself, which is when Node writes a profile. */
  end(): Promise<void>;
  kill(): Promise<void>;
}

export interface ChildOptions {
  /** The path of the Node to run. Default: the running one. */
  node?: string;
  nodeFlags?: string[];
  env?: Record<string, string>;
  /** A command that is given Node's command line as further arguments, and replaces itself with it. */
  wrapper?: string[];
}

/** Starts a module that calls `serve`. Its output goes to standard error, to keep the report clean. */
export function startChild<M extends Methods>(
  name: string,
  module: URL,
  { node = process.execPath, nodeFlags = [], env, wrapper = [] }: ChildOptions = {},
): Child<M> {
  const [execPath, ...execArgv] = [...wrapper, node, '--import', import.meta.resolve('tsx'), ...nodeFlags];
  const child = fork(module, {
    execPath,
    execArgv,
    env: { ...process.env, ...env },
    serialization: 'advanced',
    stdio: ['ignore', 2, 2, 'ipc'],
  });
  const waiting = new Map<number, (reply: Omit<Reply, 'id'>) => void>();
  let nextId = 0;

  child.on('message', (reply: Reply) => waiting.get(reply.id)?.(reply));
  const exited = new Promise<void>((resolve) => {
    child.once('exit', (code, signal) => {
      for (const settle of waiting.values()) settle({ error: `its process ended with ${signal ?? `code ${code}`}` });
      resolve();
    });
  });

  return {
    call: (method, ...args) =>
      new Promise((resolve, reject) => {
        const id = nextId++;
        waiting.set(id, ({ result, error }) => {
          waiting.delete(id);
          if (error === undefined) resolve(result as never);
          else reject(new Error(`${name}: ${error}`));
        });
        child.send({ id, method, args }, (error) => error && waiting.get(id)?.({ error: error.message }));
      }),
    kill() {
      child.kill('SIGKILL');
      return exited;
    },
    async end() {
      const timer = setTimeout(() => child.kill('SIGKILL'), EXIT_TIMEOUT_MS);
      if (child.connected) child.disconnect();
      await exited;
      clearTimeout(timer);
    },
  };
}

/** Answers the parent's calls. When the parent lets go or dies, it runs `stop` and exits. */
export function serve(methods: Methods, stop: () => unknown): void {
  process.on('message', async ({ id, method, args }: Request) => {
    const reply: Reply = { id };
    try {
      reply.result = await methods[method]!(...args);
    } catch (error) {
      reply.error = (error instanceof Error && error.stack) || String(error);
    }
    if (process.connected) process.send!(reply);
  });
  process.once('disconnect', async () => {
    await stop();
    process.exit();
  });
}

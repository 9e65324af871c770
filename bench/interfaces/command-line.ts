import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { NumberedEvents } from '../calls/numbered-events.js';
import { scratchFolder, withCleanUp } from '../clean-up.js';
import { whole } from '../output/section.js';
import { EMPTY_PROCESS, runNode, timeInTurns, type WallTimes } from '../wall-time.js';
import { ADDED, AGENT, basketModel, cloudEventJson, eventOf, PRICED, type Size } from './basket.js';
import { AGENTS_MODULE, COMMAND, COMMAND_ENV, startNode } from './command.js';

export const COMMAND_LINE = { name: 'command-line', description: 'the commands send, inspect and replay' };

const REPLAYED_EVENTS = 100_000;

interface Commands {
  /** Runs a command to its end, and resolves to the JSON that it printed. */
  run<Printed>(...args: string[]): Promise<Printed>;
  /** Resolves to the time, from its start until its exit, of the last command that the work runs. */
  time(work: () => Promise<unknown>): Promise<number>;
}

/** `send` and `inspect` reach a running embedded system. */
export function measureCommandLine(rounds: number): Promise<WallTimes[]> {
  return withCleanUp(async (defer) => {
    const cwd = await scratchFolder(defer);
    const dataDir = join(cwd, 'data');
    defer(await startNode(dataDir));
    const commands = commandsOn(cwd, dataDir);
    const [small, large] = [oneActor(commands, 'small'), oneActor(commands, 'large')];
    const works = {
      '`send`, small': small.send,
      '`send --ask`, small': small.ask,
      '`send`, large': large.send,
      '`send --ask`, large': large.ask,
      '`inspect`': small.inspect,
      [`\`replay\` of ${whole(REPLAYED_EVENTS)} small events`]: await recording(commands, join(cwd, 'events.jsonl')),
    };
    const cases = [
      { name: EMPTY_PROCESS.name, time: async () => (await runNode([EMPTY_PROCESS.program], { cwd })).exitMs },
      ...Object.entries(works).map(([name, work]) => ({ name, time: () => commands.time(work) })),
    ];
    const times = await timeInTurns('the command line', cases, rounds);
    await Promise.all([small.inspect(), large.inspect()]);
    return times;
  });
}

function commandsOn(cwd: string, dataDir: string): Commands {
  const env = { ...COMMAND_ENV, CALLBOARD_DATA_DIR: dataDir };
  let lastMs = Number.NaN;
  return {
    async run(...args) {
      const { output, exitMs } = await runNode([COMMAND, ...args, '--json'], { cwd, env });
      lastMs = exitMs;
      return JSON.parse(output);
    },
    time: (work) => work().then(() => lastMs),
  };
}

/** The actor's key is the size of its events. `inspect` also checks the sends and asks before it. */
function oneActor({ run }: Commands, size: Size) {
  const events = new NumberedEvents({ ...basketModel(size), actors: 1 });
  const send = (type: string, seq: number, ...flags: string[]) =>
    run<{ reply?: unknown }>('send', AGENT, size, JSON.stringify(eventOf(type, seq, size)), ...flags);
  return {
    send: () => events.send((_key, seq) => send(ADDED, seq)),
    ask: () => events.ask(async (_key, seq) => (await send(PRICED, seq, '--ask')).reply),
    inspect: () => events.check(async () => (await run<{ context: unknown }>('inspect', AGENT, size)).context),
  };
}

/** Writes the file, and resolves to a function that replays it and checks the actors that the command prints. */
async function recording({ run }: Commands, file: string): Promise<() => Promise<void>> {
  const events = new NumberedEvents(basketModel('small'));
  const nextLine = () => events.send((key, seq) => `${cloudEventJson(key, eventOf(ADDED, seq, 'small'))}\n`);
  await writeFile(file, Array.from({ length: REPLAYED_EVENTS }, nextLine).join(''));
  return async () => {
    const { actors } = await run<{ actors: { key: string; context: unknown }[] }>('replay', AGENTS_MODULE, file);
    await events.check(async (wanted) => actors.find(({ key }) => key === wanted)?.context);
  };
}

import type { ToolDefinition } from '../../agent/define-tool.js';
import { quote } from '../../base/errors.js';
import { Tools } from '../../gate/tools.js';
import { Prepared } from '../prepared.js';
import { Broken, Run, TooLong } from './run.js';
import { refuse, type Step } from './story.js';
import { type OpenWorld, openWorld, type WorldMaker } from './world.js';

/** A run in which an invariant broke. */
export interface Finding {
  invariant: string;
  cause: unknown;
  story: Step[];
  remarks: ReadonlyMap<Step, string>;
  /** It broke after the story, when the faults had ended. */
  atEnd: boolean;
  /** How many rang during the story. */
  alarms: number;
}

/** Plays one run after another, each in a fresh world. */
export class Stage {
  readonly prepared = new Prepared();
  #startTime = 0;

  constructor(
    owner: string,
    private readonly maker: WorldMaker<unknown>,
  ) {
    if (typeof maker !== 'function')
      refuse(`${owner}: the world must be a function that returns the options for one run, not ${quote(maker)}.`);
  }

  /** A world that reads the time while it is being made is made again, once its own start time is known. */
  async world(clock: () => number | undefined = () => undefined, again = false): Promise<OpenWorld> {
    let asked = false;
    const now = (): number => {
      asked = true;
      return clock() ?? this.#startTime;
    };
    const world = await openWorld(await this.maker({ now }));
    const misled = asked && this.#startTime !== world.options.startTime;
    this.#startTime = world.options.startTime;
    return misled && !again ? this.world(clock, true) : world;
  }

  /** Without `ends`, a run stops at its last step. `passed` is given one that went well, before its system is gone. */
  async play(
    stepsFor: (run: Run) => AsyncIterable<Step> | Iterable<Step>,
    {
      ends = true,
      maxAlarms = Infinity,
      passed,
    }: { ends?: boolean; maxAlarms?: number; passed?(run: Run): Promise<void> } = {},
  ): Promise<Finding | undefined> {
    let run: Run | undefined;
    run = new Run(await this.world(() => run?.now()), this.prepared);
    run.maxAlarms = maxAlarms;
    let atEnd = false;
    let alarms: number | undefined;
    try {
      await run.open();
      for await (const step of stepsFor(run)) await run.play(step);
      if (run.played.length === 0) await run.pause();
      [atEnd, alarms] = [true, run.alarms];
      if (ends) await run.finish();
      await passed?.(run);
      return undefined;
    } catch (error) {
      if (error instanceof TooLong) return undefined;
      if (!(error instanceof Broken)) throw error;
      return {
        invariant: error.invariant,
        cause: error.cause,
        story: run.steps,
        remarks: run.remarks,
        atEnd,
        alarms: alarms ?? run.alarms,
      };
    } finally {
      await run.close();
    }
  }
}

/** The names of a world's tools, and the tools that can meet a fault. */
export function toolsOf({ agents, options }: OpenWorld): { all: string[]; fallible: ToolDefinition[] } {
  const tools = new Tools(agents, options.disabledTools);
  const fallible = agents.flatMap(({ name }) => tools.enabledFor(name)).filter(({ lasting }) => !lasting);
  return { all: tools.names, fallible: [...new Set(fallible)] };
}

import { measureContenders, type Results, SHORT_MS } from '../calls/measure.js';
import { notesOnRun, ratioOf } from '../calls/results.js';
import { COMMAND_LINE, measureCommandLine } from '../interfaces/command-line.js';
import { INTERFACE_CONTENDERS } from '../interfaces/contenders.js';
import type { Options } from '../options.js';
import { PAIR_BY_PAIR_NOTE, spreadCells } from '../output/ratios.js';
import { fine, type Section, times, timesTheCost, whole } from '../output/section.js';
import { spreadOf } from '../statistics.js';
import { type WallTimes, wallTimeTable } from '../wall-time.js';

export interface Interfaces extends Results {
  commands: WallTimes[];
}

export async function measureInterfaces(options: Options): Promise<Interfaces> {
  const results = await measureContenders('interfaces', INTERFACE_CONTENDERS, SHORT_MS, options);
  const timesCommands = options.only?.includes(COMMAND_LINE.name) ?? true;
  return { ...results, commands: timesCommands ? await measureCommandLine(options.rounds) : [] };
}

export function interfacesSections(interfaces: Interfaces): Section[] {
  return [rateSection(interfaces), quietSection(interfaces), commandsSection(interfaces.commands)];
}

const RATIO_HEADINGS = ['to embedded', 'lowest to highest'];

function toEmbedded(results: Results, figure: 'perSecond' | 'quietMs', name: string) {
  return ratioOf(results, figure, name, INTERFACE_CONTENDERS.find((one) => one.name === name)?.against);
}

function rateSection(results: Results): Section {
  return {
    title: 'Interfaces',
    headings: ['', 'a second', 'slowest to fastest', ...RATIO_HEADINGS, 'in flight'],
    rows: results.contenders.map(({ name, perSecond, inFlight }) => [
      name,
      ...spreadCells(spreadOf(perSecond), whole),
      ...spreadCells(toEmbedded(results, 'perSecond', name), times),
      whole(inFlight),
    ]),
    notes: [
      "A small event's data is 200 bytes as JSON, and a large one's 100 KB. `client` and `nats` are on JetStream.",
      `Every answer and end state was right. ${PAIR_BY_PAIR_NOTE}`,
      ...notesOnRun(results),
    ],
    targets: [],
  };
}

function quietSection(results: Results): Section {
  return {
    title: 'The time of one, through each interface',
    headings: ['', 'median ms', 'best to worst round', ...RATIO_HEADINGS],
    rows: results.contenders.map(({ name, quietMs }) => [
      name,
      ...spreadCells(spreadOf(quietMs), fine),
      ...spreadCells(toEmbedded(results, 'quietMs', name), timesTheCost),
    ]),
    notes: ['With one at a time: a send until it cannot be lost, and an ask until its answer.'],
    targets: [],
  };
}

function commandsSection(commands: WallTimes[]): Section {
  return {
    title: 'The command line',
    ...wallTimeTable(commands),
    notes: ['From the start of the process until its exit. `send` and `inspect` reach a running embedded system.'],
    targets: [],
  };
}

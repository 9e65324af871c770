// The stories that are a little simpler than one that fails, the boldest first.
import { isDeepStrictEqual } from 'node:util';
import { isPlainObject } from '../../agent/plain.js';
import { keyOf, type Source } from './source.js';
import { type InputStep, inputsOf, isInput, type Step } from './story.js';
import { subjectFor } from './subjects.js';
import { type Choices, isList } from './world.js';

const ROUND_MS = [1, 100, 1000, 5000, 10_000, 30_000, 60_000, 120_000, 300_000, 600_000, 1_800_000, 3_600_000];

export type Origins = WeakMap<InputStep, Source>;

function without<Value extends object>(value: Value, name: string): Value {
  return Object.fromEntries(Object.entries(value).filter(([each]) => each !== name)) as Value;
}

/** Rounder first, then nearer and nearer to the number itself, which finds a threshold in a few dozen tries. */
function* smaller(value: number, round: readonly number[]): Generator<number> {
  const size = Math.abs(value);
  const lower = round.filter((each) => each < size);
  for (let unit = 10 ** Math.floor(Math.log10(size)); unit >= 1; unit /= 10)
    for (const times of [5, 2, 1]) lower.push((Math.ceil(size / unit) - times) * unit);
  if (value < 0) yield size;
  for (const each of lower) if (each >= round[0]!) yield each === 0 ? 0 : Math.sign(value) * each;
}

const shorter = (ms: number): Iterable<number> => smaller(ms, ROUND_MS);

/** A value that the user has given stays one of those. */
function* earlier(choices: Choices, value: unknown): Generator<unknown> {
  if (isList(choices))
    yield* choices.slice(
      0,
      Math.max(
        choices.findIndex((each) => isDeepStrictEqual(each, value)),
        0,
      ),
    );
  else if (choices.canShrinkWithoutContext(value))
    for (const each of choices.shrink(value as never, undefined)) yield each.value;
}

function* simplerValues(value: unknown, source: Source): Generator<unknown> {
  if (typeof value === 'number' && Number.isFinite(value)) yield* smaller(value, [0, 1, 10, 100]);
  else if (value === true) yield false;
  else if (typeof value === 'string') yield* [...earlier(source.keys, value)].filter((each) => each !== undefined);
  else if (Array.isArray(value)) {
    for (const index of value.keys()) yield value.toSpliced(index, 1);
    for (const [index, item] of value.entries())
      for (const each of simplerValues(item, source)) yield value.with(index, each);
  } else if (isPlainObject(value)) {
    for (const [name, item] of Object.entries(value)) {
      const given = Object.hasOwn(source.values, name) ? source.values[name] : undefined;
      for (const each of given ? earlier(given, item) : [undefined, ...simplerValues(item, source)])
        yield each === undefined ? without(value, name) : { ...value, [name]: each };
    }
  }
}

const simplerData = (data: unknown, source: Source): Iterable<unknown> =>
  source.data ? earlier(source.data, data) : simplerValues(data, source);

function* simplerInputs(step: InputStep, source: Source): Generator<InputStep> {
  if (!('publish' in step))
    for (const key of earlier(source.keys, step.key)) if (key) yield { ...step, key: String(key) };
  if ('start' in step) {
    for (const input of simplerData(step.input, source)) yield { ...step, input };
    return;
  }
  const { event, ageMs } = step;
  const { type, ...fields } = event;
  const { definition } = source.agent;
  if (step.id !== undefined) yield without(step, 'id');
  if (ageMs !== undefined) yield without(step, 'ageMs');
  if (ageMs) for (const each of [0, ...shorter(ageMs)]) yield { ...step, ageMs: each };
  if ('publish' in step) {
    const homes = (key: unknown) => source.homes.map((home) => subjectFor(home, type, String(key ?? 'a'), definition));
    const home = homes(event.subject).indexOf(step.publish);
    if (home < 0) yield { ...step, publish: homes(event.subject)[0]! };
    for (const subject of earlier(source.keys, event.subject)) {
      const moved = subject === undefined ? without(event, 'subject') : { ...event, subject: String(subject) };
      yield { ...step, publish: homes(subject)[home] ?? step.publish, event: moved };
    }
  }
  if ('send' in step && definition.plain)
    for (const each of simplerData(fields, source)) yield { ...step, event: { type, ...(each as object) } };
  else for (const data of simplerData(event.data, source)) yield { ...step, event: { ...event, data } };
}

/** A model would take an event that its agent refuses for one that happened, and the story would fail for that reason. */
function* acceptedInputs(step: InputStep, origins: Origins): Generator<InputStep> {
  const source = origins.get(step)!;
  for (const each of simplerInputs(without(step, 'invalid'), source)) {
    try {
      keyOf(source, each);
    } catch {
      continue;
    }
    origins.set(each, source);
    yield each;
  }
}

function* simplerSteps(step: Step, origins: Origins): Generator<Step[]> {
  if (isInput(step)) for (const each of acceptedInputs(step, origins)) yield [each];
  else if ('together' in step) {
    const { together } = step;
    yield together;
    if (together.length > 2) for (const index of together.keys()) yield [{ together: together.toSpliced(index, 1) }];
    for (const [index, input] of together.entries())
      for (const each of acceptedInputs(input, origins)) yield [{ together: together.with(index, each) }];
  } else if ('advance' in step) for (const advance of shorter(step.advance)) yield [{ advance }];
  else if ('tool' in step) {
    if (step.times) yield [without(step, 'times')];
    if (step.afterMs) for (const afterMs of shorter(step.afterMs)) yield [{ ...step, afterMs }];
  } else if ('crash' in step) {
    const { crash, downtimeMs } = step;
    if (downtimeMs) yield* [[{ advance: downtimeMs }], [{ crash }]];
    if (crash !== 'now') for (let point = 0; point < crash; point++) yield [{ ...step, crash: point || 'now' }];
    if (downtimeMs) for (const each of shorter(downtimeMs)) yield [{ crash, downtimeMs: each }];
  } else if (step.nth) yield [without(step, 'nth')];
}

/** Repeats of an event change together, or they would be different events under one id. */
function withRepeats(story: readonly Step[], index: number, changed: Step[]): Step[] {
  const before = inputsOf(story[index]!);
  const news = changed.flatMap(inputsOf).filter((each) => !before.includes(each) && 'id' in each);
  const follow = (input: InputStep): InputStep =>
    news.find((each) => 'id' in each && 'id' in input && each.id === input.id) ?? input;
  const all = story.toSpliced(index, 1, ...changed);
  return all.map((step) =>
    'together' in step ? { together: step.together.map(follow) } : isInput(step) ? follow(step) : step,
  );
}

function* removals(story: readonly Step[]): Generator<Step[]> {
  for (let size = story.length; size >= 1; size = size > 3 ? Math.ceil(size / 2) : size - 1)
    for (let at = 0; at < story.length; at += size > 2 ? size : 1) yield story.toSpliced(at, size);
}

function* moves(story: readonly Step[]): Generator<Step[]> {
  for (const [index, step] of story.entries()) {
    if ('advance' in step) {
      // The time that it took may matter, but not where it passed.
      const next = story.findIndex((other, at) => at > index && 'advance' in other);
      const more = (story[next] as { advance: number } | undefined)?.advance;
      if (more === undefined) continue;
      yield story.with(next, { advance: step.advance + more }).toSpliced(index, 1);
      yield story.with(index, { advance: step.advance + more }).toSpliced(next, 1);
    } else if ('tool' in step && !step.times) {
      // The tool's next step may only serve to end this fault.
      const next = story.findIndex((other, at) => at > index && 'tool' in other && other.tool === step.tool);
      if (next > 0) yield story.with(index, { ...step, times: 1 }).toSpliced(next, 1);
    } else if ('crash' in step && step.crash !== 'now' && index + 1 < story.length)
      yield story.toSpliced(index, 2, story[index + 1]!, { ...step, crash: 'now' });
  }
}

/** Two steps may be needless only together, as a fault and its end are. */
function* pairRemovals(story: readonly Step[]): Generator<Step[]> {
  for (let first = 0; first < story.length; first++)
    for (let second = first + 2; second < story.length; second++) yield story.toSpliced(second, 1).toSpliced(first, 1);
}

/** It goes round the ways of shrinking from the one that last worked, since those before it have just been tried. */
export function* simplerStories(story: readonly Step[], origins: Origins, from: number) {
  function* changes(step: Step, index: number): Generator<Step[]> {
    for (const changed of simplerSteps(step, origins)) yield withRepeats(story, index, changed);
  }
  const ways = [...[removals(story), moves(story), ...story.map(changes)].entries()];
  for (const [way, stories] of [...ways.slice(from), ...ways.slice(0, from), [0, pairRemovals(story)] as const])
    for (const each of stories) yield { story: each, way };
}

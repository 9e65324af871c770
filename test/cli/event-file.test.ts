import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { splitEvents } from '../../src/cli/event-file/splitter.js';
import { asUtf8 } from '../../src/cli/event-file/utf8.js';
import { type FileEntry, readEventFile } from '../../src/cli/event-file.js';
import { MAX_EVENT_BYTES } from '../../src/event/limits.js';

const SEEDED = { seed: 20_240_611, numRuns: 1000 };
const BOM = '\ufeff';

const encodings = {
  utf8: (text: string) => Buffer.from(text),
  'utf8 with a mark': (text: string) => Buffer.from(BOM + text),
  utf16le: (text: string) => Buffer.from(BOM + text, 'utf16le'),
  utf16be: (text: string) => Buffer.from(BOM + text, 'utf16le').swap16(),
};

async function collect(chunks: AsyncIterable<FileEntry[]>): Promise<FileEntry[]> {
  const entries: FileEntry[] = [];
  for await (const chunk of chunks) entries.push(...chunk);
  return entries;
}

/** Splits the content as if it arrived in chunks of the given sizes, taken in turn. */
function split(content: string | Buffer, sizes = [65_536]): Promise<FileEntry[]> {
  const bytes = Buffer.from(content);
  async function* chunks() {
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      const end = at + sizes[turn % sizes.length]!;
      yield bytes.subarray(at, end);
      at = end;
    }
  }
  return collect(splitEvents(asUtf8(chunks()), 'events.json'));
}

/** Each entry as `line:id`, or `line:!` if it has a problem. */
function outline(entries: FileEntry[]): string {
  return entries.map(({ line, text, problem }) => `${line}:${problem ? '!' : JSON.parse(text).id}`).join(' ');
}

const eventsOf = (entries: FileEntry[]) =>
  entries.filter((entry) => !entry.problem).map(({ text }) => JSON.parse(text));
const problemsOf = (entries: FileEntry[]) => entries.filter((entry) => entry.problem);

async function scratchFolder(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), 'callboard-events-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  return folder;
}

const [A, B, C] = ['{"id":"a"}', '{"id":"b"}', '{"id":"c"}'];

describe('reading a file', () => {
  it('gives each event with its file and line, and counts the bytes as they are on disk', async () => {
    const file = join(await scratchFolder(), 'events.jsonl');
    const content = encodings.utf16le(`${A}\r\n`.repeat(10_000));
    await writeFile(file, content);
    let bytes = 0;
    const entries = await collect(readEventFile(file, (count) => (bytes += count)));
    expect(entries).toEqual(Array.from({ length: 10_000 }, (_, index) => ({ file, line: index + 1, text: A })));
    expect(bytes).toBe(content.length);
  });

  it('gives an event from standard input before the input ends', async () => {
    const input = new PassThrough();
    const stdin = vi.spyOn(process, 'stdin', 'get').mockReturnValue(input as any);
    onTestFinished(() => stdin.mockRestore());
    input.write(`[${A},{"id":`);
    const { value } = await readEventFile('-')[Symbol.asyncIterator]().next();
    expect(value).toEqual([{ file: 'standard input', line: 1, text: A }]);
  });

  it.each([
    ['a missing file', 'absent.json', /absent\.json: there is no such file/],
    ['a directory', '.', /it is a directory/],
  ])('refuses %s', async (_, name, message) => {
    await expect(collect(readEventFile(join(await scratchFolder(), name)))).rejects.toMatchObject({
      name: 'CallboardError',
      code: 'INVALID_FILE',
      message: expect.stringMatching(message),
    });
  });
});

describe('splitting', () => {
  it.each([
    ['nothing', '', ''],
    ['empty arrays and blank lines', '[]\n\n [ ]\r\n', ''],
    ['several arrays', `[${A}][${B}]\n[\n${C}\n]`, '1:a 1:b 3:c'],
    ['files joined with their marks', `${BOM}${A}\n${BOM}[${B}]${BOM}${C}`, '1:a 2:b 2:c'],
    ['spare and missing commas', `${A},\n[${B} ${C},]`, '1:a 2:b 2:c'],
    ['nested objects that are not indented', `{\n"id": "a",\n"data": [\n${B},\n${C}\n]\n}\n${B}`, '1:a 8:b'],
  ])('reads %s', async (_, content, expected) => {
    expect(outline(await split(content))).toBe(expected);
  });

  it.each([
    ['a line cut where a value should follow', `{"id":\n${A}\n${B}`, '1:! 2:a 3:b'],
    ['a cut line before the last event', `{"data":[\n${A}`, '1:! 2:a'],
    ['a cut line before an indented event', `{\n  ${A}\n{"id":\n  ${B}`, '1:! 2:a 3:! 4:b'],
    ['a line that lost its start', `{"id":\n${A}\n"data":${B}}\n${C}`, '1:! 2:a 3:! 4:c'],
    ['an event that is commented out', `// ${A}\n[\n  # old, ${B},\n  ${C}\n]`, '1:! 3:! 4:c'],
    ['a log line', `[INFO] started, at last\n${A}`, '1:! 2:a'],
    ['a stray bracket', `${A}\n]\n${B}}\n${C}`, '1:a 2:! 3:b 3:! 4:c'],
    ['values that are not objects', `[${A},null,${B},[${A}],${C}]`, '1:a 1:! 1:b 1:! 1:c'],
    ['a lost colon in a one-line array', `[${A},{"id""x"},${B}]`, '1:a 1:! 1:b'],
    ['a lost brace in a one-line array', `[${A},{"id":"x",${B},${C}]`, '1:a 1:! 1:b 1:c'],
    ['a lost quote in a one-line array', `[${A}, {"id":"x}, ${B}, ${C}]`, '1:a 1:! 1:b 1:c'],
    ['a cut element among one to a line', `[\n{"data":[\n${A},\n${B}\n]`, '2:! 3:a 4:b'],
    ['a cut batch among one to a line', `[${A},{"id\n[${B}]\n${C}`, '1:a 1:! 2:b 3:c'],
    ['an array that the next one interrupts', `[\n  ${A},\n[\n  ${B}\n]`, '2:a 1:! 4:b'],
    ['a broken pretty object', `{\n  "data: [\n    ${A}\n  ],\n  "id": "x"\n}\n${B}`, '1:! 7:b'],
    ['a broken object that shares lines', `[{\n  id: 1\n}, {\n  "id": "a"\n}]`, '1:! 3:a'],
    ['a broken object on wrapped lines', `[{ "id": "x"\n   "type": "y" }, ${A}]`, '1:! 2:a'],
  ])('reports %s once and goes on', async (_, content, expected) => {
    expect(outline(await split(content))).toBe(expected);
    expect(outline(await split(content, [1]))).toBe(expected);
  });

  it.each([
    [`{"id":"a\n${B}`, 'a string is still open'],
    [`{"id":1,\n${B}`, 'the object that starts here is never closed'],
    ['{\n  "id": 1\n  "type": 2\n}', 'on line 3 (skipped lines 1 to 4)'],
    ['{"id":"a", }', 'no comma after the last member'],
    ['id,type', 'unexpected "i" where an event should start'],
    [`[${A},`, 'the array that starts here is never closed'],
    [`{"data":${'['.repeat(600)}`, 'levels deep'],
    [Buffer.from(A, 'utf16le'), 'UTF-16 with a byte order mark'],
  ])('names the cause of problem %#', async (content, cause) => {
    expect(problemsOf(await split(content)).map(({ problem }) => problem)).toEqual([expect.stringContaining(cause)]);
  });
});

describe('bytes that are not valid', () => {
  it('are a problem on their own line, and spare their neighbours', async () => {
    const content = Buffer.from(`[${A},{"id":"caf\xe9"},${B}]\n{\n  "id": "\xff"\n}\n${C}`, 'latin1');
    expect(outline(await split(content))).toBe('1:a 1:! 1:b 3:! 5:c');
  });

  it.each(['utf16le', 'utf16be'] as const)('are a problem in %s too', async (encoding) => {
    const text = `{"id":"😀"}\n{"id":"\ud83d"}\n{"id":"\ude00😀"}\n{"id":"😀😀"}\n`;
    const content = Buffer.concat([encodings[encoding](text), Buffer.of(0x7b)]);
    for (const size of [1, 3, 1000]) expect(outline(await split(content, [size]))).toBe('1:😀 2:! 3:! 4:😀😀 5:!');
  });

  it('are not confused with a replacement character that the file really holds', async () => {
    for (const encode of Object.values(encodings)) {
      expect(outline(await split(encode('{"id":"\ufffd"}')))).toBe('1:\ufffd');
    }
  });
});

describe('the size limit', () => {
  const sized = (bytes: number) => `{"id":"big","data":"${'x'.repeat(bytes - 22)}"}`;

  it('passes an event at the limit and reports one a byte over it', async () => {
    const entries = await split(`[${sized(MAX_EVENT_BYTES)},${sized(MAX_EVENT_BYTES + 1)},${A}]`);
    expect(outline(entries)).toBe('1:big 1:! 1:a');
    expect(entries[1]!.problem).toContain(`limit of ${MAX_EVENT_BYTES} bytes`);
  });

  it('passes over a large pretty event as one entry', async () => {
    const large = JSON.stringify({ data: Array(50_000).fill({ id: 'nested' }) }, null, 2);
    expect(outline(await split(`${large}\n${A}`))).toBe('1:! 150005:a');
  });

  it('gives back the events that a cut line seemed to contain', async () => {
    const entries = await split(`[\n{"data":[\n${`${sized(1000)},\n`.repeat(2000)}]`);
    expect(problemsOf(entries)).toMatchObject([{ line: 2, problem: expect.stringContaining('never closed') }]);
    expect(eventsOf(entries)).toHaveLength(2000);
  });

  it('never holds much more than the limit of an oversized event', { tags: 'slow' }, async () => {
    const concat = vi.spyOn(Buffer, 'concat');
    onTestFinished(() => concat.mockRestore());
    const entries = await split(`${sized(8 * MAX_EVENT_BYTES)}\n${A}`);
    expect(outline(entries)).toBe('1:! 2:a');
    expect(entries[0]!.text.length).toBeLessThan(2000);
    const largest = Math.max(...concat.mock.results.map(({ value }) => value.length));
    expect(largest).toBeGreaterThan(0);
    expect(largest).toBeLessThan(2 * MAX_EVENT_BYTES);
  });
});

describe('generated files', () => {
  const awkwardText = fc.string({ unit: fc.constantFrom(...'{}[]",:\\\n a😀é\ufeff\ufffd') });
  const event = fc
    .record({ id: awkwardText, data: fc.oneof(fc.jsonValue({ maxDepth: 3 }), fc.array(fc.record({ awkwardText }))) })
    .map((value) => JSON.parse(JSON.stringify(value)));
  const events = fc.array(event, { maxLength: 5 });
  const sizes = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
  const encode = fc.constantFrom(...Object.values(encodings));
  const lineEnd = fc.constantFrom('\n', '\r\n');
  const section = fc.record({ events, asArray: fc.boolean(), indent: fc.constantFrom('', '  ', '\t') });

  it('give back every event and its line, in any layout, encoding and chunking', { tags: 'slow' }, async () => {
    const gap = fc.constantFrom('', '\n', '\n \n', `\n${BOM}`);
    await fc.assert(
      fc.asyncProperty(
        fc.array(section),
        gap,
        lineEnd,
        encode,
        sizes,
        async (sections, gap, lineEnd, encode, sizes) => {
          const text = sections
            .flatMap(({ events, asArray, indent }) =>
              (asArray ? [events] : events).map((value) => JSON.stringify(value, null, indent)),
            )
            .join(gap)
            .replaceAll('\n', lineEnd);
          const entries = await split(encode(text), sizes);
          expect(problemsOf(entries)).toEqual([]);
          expect(eventsOf(entries)).toEqual(sections.flatMap(({ events }) => events));
          let from = 0;
          for (const entry of entries) {
            const start = text.indexOf(entry.text, from);
            expect(entry.line).toBe(text.slice(0, start).split('\n').length);
            from = start + entry.text.length;
          }
        },
      ),
      SEEDED,
    );
  });

  it.each([
    ['JSON lines', ''],
    ['pretty objects', '  '],
  ])('lose only the %s that were cut short, and report each once', async (_, indent) => {
    const records = fc.array(fc.record({ event, cut: fc.option(fc.nat(), { freq: 2 }) }));
    await fc.assert(
      fc.asyncProperty(records, lineEnd, encode, sizes, async (records, lineEnd, encode, sizes) => {
        let text = '';
        const expected = records.map(({ event, cut }) => {
          const characters = [...JSON.stringify(event, null, indent).replaceAll('\n', lineEnd)];
          const kept = characters.slice(0, cut === null ? undefined : 1 + (cut % (characters.length - 1))).join('');
          const line = text.split('\n').length;
          text += kept + lineEnd;
          return { line, text: cut === null ? kept : 'problem' };
        });
        const entries = await split(encode(text), sizes);
        expect(entries.map(({ line, text, problem }) => ({ line, text: problem ? 'problem' : text }))).toEqual(
          expected,
        );
      }),
      SEEDED,
    );
  });

  it('split noise the same way in any chunks, and find the events after it', async () => {
    const token = fc.constantFrom(...'{}[]",:\\\n\r 1', '"id"', '{"id":', A, BOM).map((text) => Buffer.from(text));
    const noise = fc.array(fc.oneof({ arbitrary: token, weight: 20 }, fc.uint8Array({ maxLength: 2 })), {
      size: 'medium',
    });
    await fc.assert(
      fc.asyncProperty(noise, sizes, async (noise, sizes) => {
        const content = Buffer.concat([Buffer.from('\n'), ...noise, Buffer.from(`\n${B}\n${C}`)]);
        const entries = await split(content);
        expect(await split(content, sizes)).toEqual(entries);
        const good = entries.filter(({ problem }) => !problem);
        const lastLine = content.toString('latin1').split('\n').length;
        expect(outline(good.slice(-2))).toBe(`${lastLine - 1}:b ${lastLine}:c`);
      }),
      { ...SEEDED, numRuns: 5000 },
    );
  });

  it('split any UTF-16 code units the same way in any chunks', async () => {
    const units = fc.string({ unit: fc.constantFrom('\ud83d', '\ude00', '😀', 'a') });
    await fc.assert(
      fc.asyncProperty(fc.array(units), sizes, async (ids, sizes) => {
        const entries = await split(encodings.utf16le(ids.map((id) => `{"id":"${id}"}`).join('\n')), sizes);
        expect(outline(entries)).toBe(ids.map((id, index) => `${index + 1}:${id.isWellFormed() ? id : '!'}`).join(' '));
      }),
      SEEDED,
    );
  });
});

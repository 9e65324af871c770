import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { assign, raise } from 'xstate';
import { z } from 'zod';
import type { SecretFields } from '../../src/agent/secret-fields.js';
import { loggerOf } from '../../src/base/log.js';
import { decodeValue } from '../../src/event/decode-value.js';
import { encodeValue } from '../../src/event/encode-value.js';
import { type DeadLetter, decodeEvent, defineTool, encodeEvent } from '../../src/index.js';
import { shownLetter } from '../../src/partition/dead-letters.js';
import { agentOf, fail, log, start } from './support.js';

const PIN = 'K471147';
const HIDDEN = '[redacted]';
const bytesOf = (text: string) => new TextEncoder().encode(text);
const textOf = (bytes: Uint8Array | undefined) => Buffer.from(bytes!).toString();

const toolOf = (secret: string[] | true = ['cards.pin'], input: z.ZodType = z.any()) =>
  defineTool({ name: 'unlock', input, secret, run() {} });

function quoting({ event }: any): never {
  throw new Error(`refused ${JSON.stringify(event.data ?? event)}`);
}

const door = (actions: unknown = quoting, settings: object = {}) =>
  agentOf({ on: { open: { actions } } }, { tools: [toolOf()], ...settings });

/** `shown` is all that an operator can see. */
async function watched(agents: Parameters<typeof start>[0]) {
  const logs: unknown[] = [];
  const test = await start(agents, {
    policy: () => ({ effect: 'allow' }),
    logger: loggerOf((_, fields) => logs.push(fields)),
  });
  const letters = () => test.system.deadLetters.list();
  const shown = async () => {
    const listed = (await letters()).map((letter) => ({ ...letter, bytes: letter.bytes && textOf(letter.bytes) }));
    const all = [listed, logs, test.system.announced, (await test.view())?.failure];
    return inspect(all, { depth: null, maxStringLength: null });
  };
  return { ...test, letters, shown };
}

describe('a secret in an event that becomes a dead letter', () => {
  it('is redacted at any depth, and taken out of what its action threw', async () => {
    const { system, letters, shown, announced } = await watched(door());
    const data = { door: 'lobby', holders: [{ card: { pin: PIN } }], spare: new Map([['pin', PIN]]) };
    const error: any = await system.ask('a', 'k', { type: 'open', data }).catch((thrown) => thrown);
    const reason = `refused {"door":"lobby","holders":[{"card":{"pin":"${HIDDEN}"}}],"spare":{}}`;
    expect(error.message).toContain(reason);
    expect(announced('actor.failed')).toMatchObject([{ reason }]);
    const [letter] = await letters();
    expect(letter).toMatchObject({ reason, stack: expect.stringContaining('at quoting') });
    expect(letter).not.toHaveProperty('secrets');
    expect(letter!.event!.data).toEqual({
      door: 'lobby',
      holders: [{ card: { pin: HIDDEN } }],
      spare: new Map([['pin', HIDDEN]]),
    });
    expect(await shown()).not.toContain(PIN);
  });

  it('is delivered by a replay, and stays hidden after its tool is gone', async () => {
    const { system, send, deploy, letters, logged, shown } = await watched(door());
    await send('open', { pin: PIN });
    await deploy(door(log(), { tools: [] }));
    expect(await shown()).not.toContain(PIN);
    await system.deadLetters.replay((await letters())[0]!.id);
    expect(await logged()).toEqual([{ pin: PIN }]);
  });

  it('is redacted in a letter that was stored without the names of the secrets', async () => {
    const { send, deploy, letters } = await watched(door(quoting, { tools: [] }));
    await send('open', { pin: PIN });
    expect((await letters())[0]!.event!.data).toEqual({ pin: PIN });
    await deploy(door());
    expect(JSON.stringify(await letters())).not.toContain(PIN);
  });

  it('is known from a tool that is only invoked, and only for the agent that has the tool', async () => {
    const states = { idle: { on: { open: { actions: fail }, go: 'busy' } }, busy: { invoke: { src: toolOf() } } };
    const { system, letters } = await watched([
      agentOf({ initial: 'idle', states }),
      door(fail, { name: 'b', tools: [] }),
    ]);
    for (const agent of ['a', 'b']) await system.send(agent, 'k', { type: 'open', data: { pin: PIN } });
    expect((await letters()).map(({ event }) => event!.data)).toEqual([{ pin: HIDDEN }, { pin: PIN }]);
  });

  it.each([
    ['the fields of an object', z.object({ apiKey: z.string() }), { apiKey: HIDDEN, door: 'lobby' }],
    ['all data for a loose object', z.looseObject({}), HIDDEN],
    ['all data for any other input', z.string(), HIDDEN],
  ])('with `secret: true` is %s', async (_, input, data) => {
    const { send, letters, shown } = await watched(door(quoting, { tools: [toolOf(true, input)] }));
    await send('open', { apiKey: PIN, door: 'lobby' });
    expect(await letters()).toMatchObject([{ event: { type: 'open', specversion: '1.0', data } }]);
    expect(await shown()).not.toContain(PIN);
  });

  it("is redacted among a plain event's fields", async () => {
    const { system, letters, shown } = await watched(door(quoting, { plain: true }));
    await system.send('a', 'k', { type: 'open', pin: PIN, door: 'lobby' } as any);
    expect(await letters()).toMatchObject([{ event: { data: { pin: HIDDEN, door: 'lobby' } } }]);
    expect(await shown()).not.toContain(PIN);
  });

  it('is kept out of the refusal of a start', async () => {
    const input = z.object({ pin: z.string().refine(() => false, { error: (issue) => `${issue.input} is too weak` }) });
    const { system } = await watched(door(fail, { input }));
    await expect(system.start('a', 'k', { input: { pin: PIN } })).rejects.toThrow(`input.pin: ${HIDDEN} is too weak`);
  });

  it('is redacted in the input of a start that fails', async () => {
    const context = ({ input }: any) => quoting({ event: input });
    const { system, letters, shown } = await watched(agentOf({ context }, { tools: [toolOf()] }));
    await expect(system.start('a', 'k', { input: { pin: PIN } })).rejects.toThrow(`refused {"pin":"${HIDDEN}"}`);
    expect(await letters()).toMatchObject([{ event: { data: { pin: HIDDEN } } }]);
    expect(await shown()).not.toContain(PIN);
  });

  it.each([
    ['an action', {}],
    ['a schema', { events: { open: z.any().transform((data) => quoting({ event: data })) } }],
    ['the key function', { key: (event: unknown) => quoting({ event }) }],
  ])('is taken out of what %s says of a protobuf body, which is redacted whole', async (_, settings) => {
    const protobuf = { open: (bytes: Uint8Array) => ({ pin: textOf(bytes.subarray(2)) }) };
    const { system, letters, shown } = await watched(door(quoting, { subscribe: ['doors'], protobuf, ...settings }));
    const data = bytesOf(`\n\x07${PIN}`);
    await system.publish('doors', { type: 'open', subject: 'k', datacontenttype: 'application/protobuf', data });
    expect(await letters()).toMatchObject([{ reason: `refused {"pin":"${HIDDEN}"}`, event: { data: HIDDEN } }]);
    expect(await shown()).not.toContain(PIN);
  });
});

describe('the error of a failed turn', () => {
  it.each([
    [
      'that the action has removed from its event',
      PIN,
      ({ event }: any) => {
        const { pin } = event.data;
        event.data.pin = undefined;
        event.data.self = event;
        throw new Error(pin);
      },
    ],
    [
      'that the limit on a reason would cut',
      PIN,
      ({ event }: any) => {
        throw new Error('.'.repeat(8192 - 5) + event.data.pin);
      },
    ],
    ['of which JSON.parse quotes a part', `${PIN}${'x'.repeat(60)}`, ({ event }: any) => JSON.parse(event.data.pin)],
  ])('has no secret %s', async (_, pin, action) => {
    const { send, codes, shown } = await watched(door(action));
    await send('open', { pin });
    expect(await codes()).toEqual(['TURN_FAILED']);
    expect(await shown()).not.toContain(PIN.slice(0, 5));
  });

  it('has no secret that an earlier event left in context, or in a timer', async () => {
    const keep = [
      assign(({ event }: any) => ({ card: event.data })),
      raise({ type: 'late', data: { pin: 'other-pin' } }, { delay: 10 }),
    ];
    const late = ({ context, event }: any) => quoting({ event: [context.card, event.data] });
    const config = { on: { open: { actions: keep }, late: { actions: late } } };
    const { system, send, view, shown } = await watched(agentOf(config, { tools: [toolOf()] }));
    await send('open', { pin: PIN });
    await system.advance(10);
    expect((await view())?.failure?.reason).toBe(`refused [{"pin":"${HIDDEN}"},{"pin":"${HIDDEN}"}]`);
    expect(await shown()).not.toContain(PIN);
  });

  it('keeps its marks whole when the secret is a part of them', async () => {
    const { send, letters } = await watched(door());
    await send('open', { pin: 'act' });
    expect((await letters())[0]!.reason).toBe(`refused {"pin":"${HIDDEN}"}`);
  });
});

describe('a message as it came', () => {
  const listed = (letter: Partial<DeadLetter>, secrets: SecretFields = ['pin']) =>
    decodeValue<DeadLetter>(shownLetter(encodeValue({ reason: '', ...letter, secrets }, 'letter')));
  const event = { specversion: '1.0', id: '1', source: '/s', type: 'open' } as const;

  it('takes the secrets of all agents if it has no agent', () => {
    const agents = new Map<string, any>([
      ['a', {}],
      ['b', { secrets: ['pin'] }],
    ]);
    const text = encodeValue({ reason: '', bytes: bytesOf(`{"data":{"pin":"${PIN}"}}`) }, 'letter');
    expect(textOf(decodeValue<DeadLetter>(shownLetter(text, agents)).bytes)).toBe(`{"data":{"pin":"${HIDDEN}"}}`);
  });

  it.each([
    [
      `{"id":7,"data":{"pin":1234,"n":12345678901234567890}}`,
      `{"id":7,"data":{"pin":"${HIDDEN}","n":12345678901234567890}}`,
    ],
    [`[{"p\\u0069n":"${PIN}"},7]`, `[{"pin":"${HIDDEN}"},7]`],
    ['{"data_base64":"SzQ3MTE0Nw"}', `{"data_base64":"${HIDDEN}"}`],
    [`{"data":{"pin":"${PIN}"`, HIDDEN],
    [`door=lobby&PIN=${PIN}`, HIDDEN],
    [`\n\x07${PIN}`, HIDDEN],
    [`${'['.repeat(100_000)}{"pin":"${PIN}"}${']'.repeat(100_000)}`, HIDDEN],
    ['{ "id": 7 }', '{ "id": 7 }'],
    ['the pin is stuck', 'the pin is stuck'],
  ])('is searched if it gave no event (%#)', (given, shown) => {
    expect(textOf(listed({ bytes: bytesOf(given) }).bytes)).toBe(shown);
  });

  it.each(['json', 'msgpack', 'protobuf'] as const)('shows only its event in the format %s', (format) => {
    const { body, headers } = encodeEvent({ ...event, data: { pin: PIN, door: 'lobby' } }, { format });
    const letter = listed({ event: decodeEvent(body, headers), bytes: body, headers });
    expect([letter.event!.data, textOf(letter.bytes)]).toEqual([{ pin: HIDDEN, door: 'lobby' }, HIDDEN]);
  });

  it.each<[SecretFields]>([[['pin', 'id']], [true]])(
    'hides extensions, but no standard attribute, for %j',
    (secrets) => {
      const { body, headers } = encodeEvent({ ...event, pin: PIN, data: { id: PIN } }, { mode: 'binary' });
      for (const decoded of [{ event: decodeEvent(body, headers) }, {}]) {
        const letter = listed({ ...decoded, bytes: body, headers }, secrets);
        expect(letter.headers).toEqual({ ...headers, 'ce-pin': HIDDEN });
        expect(letter.event?.id ?? '1').toBe('1');
        expect(JSON.stringify(letter.event) + textOf(letter.bytes)).not.toContain(PIN);
      }
    },
  );
});

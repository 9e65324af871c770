import { expect, it } from 'vitest';
import { decodeEvent, encodeEvent } from '../../src/index.js';

const whole = (more: object) => JSON.stringify({ specversion: '1.0', id: '1', source: '/s', type: 't', ...more });
const broken = `${whole({}).slice(0, -1)},"data":{"pin":K471147,"door":"the lobby"}}`;

it.each<[string, () => unknown]>([
  [`near position ${broken.indexOf('K')}`, () => decodeEvent(broken)],
  ['near position 7', () => decodeEvent('{"pin":K471147}')],
  ['not a string', () => decodeEvent('"471147"')],
  ['must be padded base64', () => decodeEvent(whole({ data_base64: '471147' }))],
  ['not a number', () => decodeEvent(whole({ pin: 471147.5 }))],
  ['not a number', () => encodeEvent({ type: 't', datacontenttype: 'text/plain', data: 471147 }, { mode: 'binary' })],
  [
    'data.pin is a BigInt',
    () => encodeEvent({ type: 't', data: { pin: 471147n * 10n ** 20n } }, { format: 'msgpack' }),
  ],
])('says "%s", and does not quote the data (%#)', (expected, refused) => {
  expect(refused).toThrow(expected);
  expect(refused).not.toThrow('4711');
});

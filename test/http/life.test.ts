import { expect, it } from 'vitest';
import { overtake, startOrders } from '../cli/orders.js';
import { call, handlerOf, serve } from './support.js';

const system = await startOrders();
const url = await serve(handlerOf(system));

const post = (path: string, body: object = {}) => call(`${url}/api/${path}`, { body });
const order = (key: string, more: object = {}) => ({ agent: 'order', key, ...more });
const input = { items: ['tea'] };

await system.start('order', 'open', { input });
await system.start('order', 'paid', { input });
await system.send('order', 'paid', { type: 'pay' });
await system.send('fuse', 'blown', { type: 'blow' });

it('starts an actor once, drops a repeated id, and gives the result when there is one', async () => {
  for (const _ of [1, 2]) expect(await post('start', order('o1', { input }))).toMatchObject({ status: 200 });
  const result = post('result', order('o1'));
  const total = () => post('ask', order('o1', { event: { type: 'total' }, id: 'total-1' }));
  expect((await total()).json).toEqual({ reply: { tips: 0 } });
  for (const _ of [1, 2]) await post('send', order('o1', { event: { type: 'tip', amount: 2 }, id: 'tip-1' }));
  expect((await total()).json).toEqual({ reply: { tips: 0 } });
  await post('send', order('o1', { event: { type: 'pay', id: 7 } }));
  expect(await result).toMatchObject({ status: 200, json: { output: { ...input, tips: 2, receipt: 7 } } });
});

it.each<[string, number, string, object]>([
  ['start', 400, 'INVALID_DATA', order('new', { input: { items: 1 } })],
  ['start', 400, 'INVALID_OPTION', order('new', { inputs: input })],
  ['start', 409, 'CONFLICT', order('open', { input: { items: [] } })],
  ['start', 404, 'UNKNOWN_AGENT', { agent: 'nobody', key: 'a' }],
  ['send', 400, 'INVALID_OPTION', order('open', { event: { type: 'total' }, id: 7 })],
  ['send', 400, 'INVALID_EVENT', { agent: 'fuse', key: 'a', event: { type: 'ping', payload: {} } }],
  ['ask', 400, 'INVALID_DATA', order('open', { event: { type: 'tip', amount: 'much' } })],
  ['ask', 422, 'NOT_HANDLED', order('open', { event: { type: 'dance' } })],
  ['ask', 409, 'NOT_STARTED', order('new', { event: { type: 'total' } })],
  ['ask', 409, 'ACTOR_FINISHED', order('paid', { event: { type: 'total' } })],
  ['ask', 409, 'ACTOR_STOPPED', { agent: 'fuse', key: 'blown', event: { type: 'ping' } }],
  ['result', 404, 'NOT_FOUND', order('never')],
  ['result', 504, 'TIMEOUT', order('open', { timeoutMs: 1 })],
  ['resume', 404, 'NOT_FOUND', order('never')],
  ['resume', 400, 'INVALID_KEY', { agent: 'order', key: 1 }],
])('answers %s with %i for %s', async (path, status, code, body) => {
  expect(await post(path, body)).toMatchObject({ status, json: { code } });
});

it('resumes a stopped actor', async () => {
  const fuse = { agent: 'fuse', key: 'f1' };
  await post('start', fuse);
  await post('send', { ...fuse, event: { type: 'blow' } });
  expect((await call(`${url}/api/inspect?agent=fuse&key=f1`)).json.status).toBe('stopped');
  expect((await post('resume', fuse)).status).toBe(204);
  expect((await post('ask', { ...fuse, event: { type: 'ping' } })).json).toEqual({ reply: 'pong' });
});

it('replays an overtaken event only by force', async () => {
  const replay = `dead-letters/${await overtake(system, 'l1')}/replay`;
  for (const query of ['', '?force=false']) expect((await post(replay + query)).status).toBe(409);
  expect((await post(`${replay}?force=yes`)).status).toBe(400);
  expect((await post(`${replay}?force=true`)).status).toBe(204);
  expect(await system.inspect('latch', 'l1')).toMatchObject({ value: 'opened' });
});

it('counts the published events that nothing heard', async () => {
  await system.publish('nowhere', { type: 'lost' });
  expect((await call(`${url}/metrics`)).text).toContain('\ncallboard_unheard_total 1\n');
});

import { join } from 'node:path';
import { expect } from 'vitest';
import { cli } from '../cli/child.js';
import { backupWith, filesWith } from '../erasing/support.js';
import { eventually, scratchFolder, upTo } from '../support/systems.js';
import { type Service, startService } from './service.js';

export interface Cluster {
  natsUrl: string;
  /** The server's files. */
  storeDir: string;
  /** Once two nodes share the partitions: which of them has a key's actor, with 0 for the older. */
  owners(): Promise<(key: string) => number>;
}

const HOUR_MS = 3_600_000;
const [ERASED, ERASED_SKU] = ['ann-erased', 'her-secret-sku'];
/** Unescaped, this name would begin with the prefix of the erased customer `bo`. */
const NAMESAKE = 'bo%2Fb';
const lamp = { items: [{ sku: 'lamp', cents: 2500 }] };

/** The next 02:00 in Berlin that is over an hour away. */
function nextTwoAtNight(): number {
  const hour = new Intl.DateTimeFormat('en-GB', { timeZone: 'Europe/Berlin', hour: 'numeric' });
  const hours = upTo(96).map((ahead) => (Math.ceil(Date.now() / HOUR_MS) + ahead) * HOUR_MS);
  return hours.find((time) => Number(hour.format(time)) === 2 && Number(hour.format(time - HOUR_MS)) === 1)!;
}

/** All that the manual's order service promises. In a cluster, one of its two nodes is killed on the way. */
export async function tellTheStory(cluster?: Cluster): Promise<void> {
  const folders = upTo(cluster ? 2 : 1).map(scratchFolder);
  const where = cluster ? ['--nats', cluster.natsUrl] : ['--data-dir', join(folders[0]!, '.callboard')];
  const twoAtNight = nextTwoAtNight();
  const unpaid = upTo(45)
    .map((number) => `${number % 3 === 0 ? ERASED : 'cy'}/${number}`)
    .sort();

  // At one o'clock the orders come in. However slowly the processes start, the job is then waiting for 02:00.
  const evening = await startService(folders[0]!, twoAtNight - HOUR_MS - Date.now(), cluster?.natsUrl);
  await placeOrders(evening, unpaid);
  await expectRefusals(evening, unpaid.at(-1)!);
  expect(await remindersOf(evening, unpaid)).toEqual(unpaid.map(() => []));
  expect((await evening.end('SIGTERM')).code).toBe(0);

  const clockAheadMs = twoAtNight - 6000 - Date.now();
  const start = (folder: string) => startService(folder, clockAheadMs, cluster?.natsUrl);
  const services: Service[] = [];
  for (const folder of folders) services.push(await start(folder));
  const ownerOf = (await cluster?.owners()) ?? (() => 0);
  // The node that dies has the nightly job and the order that is followed.
  const doomed = ownerOf('reminders');
  const service = services.at(doomed - 1)!;
  const followed = unpaid.find((key) => ownerOf(key) === doomed)!;
  await eventually(async () => expect(await remindersOf(service, [followed])).not.toEqual([[]]));

  const live = service.live(`/orders/${followed}/live`);
  expect((await live.next()).value).toEqual({ value: 'awaitingPayment' });
  let page = await service.get('/orders?state=awaitingPayment');
  const listed: string[] = page.orders.map(({ key }: any) => key);
  expect(listed).toEqual(unpaid.slice(0, 20));

  if (cluster) await services[doomed]!.end('SIGKILL');

  // An order of the first page leaves the state, which must not shift the later pages.
  const paying = service.request('POST', `/orders/${followed}/pay`);
  while (page.orders.length > 0) {
    page = await service.get(`/orders?state=awaitingPayment&after=${encodeURIComponent(page.next)}`);
    listed.push(...page.orders.map(({ key }: any) => key));
  }
  expect(listed).toEqual(unpaid);
  expect(await paying).toEqual({ status: 200, body: { value: 'charging' } });
  // A stream may skip a state that is soon left.
  let seen = await live.next();
  while (seen.value.value === 'charging') seen = await live.next();
  expect(seen.value).toEqual({ value: 'packing' });
  expect(await service.status('POST', `/orders/${followed}/ship`)).toBe(200);
  expect((await live.next()).value).toEqual({ value: 'closed', output: { receipt: `${followed} paid 2500` } });
  expect((await live.next()).done).toBe(true);
  await expectRefusals(service, unpaid.at(-1)!);

  await eventually(async () => {
    const reminders = await remindersOf(service, [...unpaid, 'bo/closed']);
    expect(reminders.map(({ length }) => length)).toEqual([...unpaid.map(() => 1), 0]);
    expect(Math.min(...reminders.flat())).toBeGreaterThanOrEqual(twoAtNight);
  });
  expect((await cli(['dead-letters', '--json', ...where])).json()).toEqual([]);

  const erased = unpaid.filter((key) => key.startsWith(ERASED));
  const markers = [ERASED, ERASED_SKU];
  const stores = [...folders, ...(cluster ? [cluster.storeDir] : [])];
  expect(filesWith(stores.at(-1)!, [ERASED_SKU])).not.toEqual([]);
  await eraseCustomers(service, erased);
  expect(await allKeys(service)).toEqual([`${NAMESAKE}/1`, ...unpaid.filter((key) => !erased.includes(key))]);
  expect(await cli(['compact', ...where])).toMatchObject({ code: 0 });
  // The killed node's cache was out of reach. It is cleared when the node comes back.
  if (cluster) await start(folders[doomed]!);
  await eventually(() => expect(stores.flatMap((folder) => filesWith(folder, markers))).toEqual([]));
  expect(filesWith(stores.at(-1)!, ['lamp'])).not.toEqual([]);
  expect(await backupWith(where, markers)).toEqual([]);
}

async function placeOrders(service: Service, unpaid: string[]): Promise<void> {
  const place = async (key: string, body: object) =>
    expect(await service.status('PUT', `/orders/${key}`, body)).toBe(204);
  const hers = { items: [{ sku: ERASED_SKU, cents: 2500 }] };
  await Promise.all(unpaid.map((key) => place(key, key.startsWith(ERASED) ? hers : lamp)));
  await place(`${NAMESAKE}/1`, { items: [{ sku: 'unicorn', cents: 1 }] });
  await place('bo/closed', lamp);
  await eventually(async () => expect((await service.get('/orders/bo/closed')).value).toBe('awaitingPayment'));
  for (const act of ['pay', 'ship']) expect(await service.status('POST', `/orders/bo/closed/${act}`)).toBe(200);
  await eventually(async () => expect(await allKeys(service, 'awaitingPayment')).toEqual(unpaid));
  await eventually(async () => expect(await allKeys(service, 'closed')).toEqual([`${NAMESAKE}/1`, 'bo/closed']));
}

async function expectRefusals(service: Service, unpaid: string): Promise<void> {
  const before = await allKeys(service);
  await expectUnknown(service, 'nobody/1');
  const other = { items: [{ sku: 'bulb', cents: 400 }] };
  const answers: [number, ...Parameters<Service['status']>][] = [
    [204, 'PUT', `/orders/${unpaid}`, lamp],
    [409, 'PUT', `/orders/${unpaid}`, other],
    [409, 'PUT', '/orders/bo/closed', other],
    [409, 'POST', `/orders/${unpaid}/ship`],
    [409, 'POST', '/orders/bo/closed/pay'],
    [409, 'POST', '/orders/bo/closed/cancel'],
    [400, 'PUT', '/orders/nobody/1', { items: [] }],
    [400, 'PUT', '/orders/nobody/1'],
    [400, 'GET', '/orders?state=awaitingPaiment'],
  ];
  for (const [status, ...request] of answers)
    expect([await service.status(...request), ...request]).toEqual([status, ...request]);
  expect(await allKeys(service)).toEqual(before);
}

async function expectUnknown(service: Service, key: string): Promise<void> {
  for (const route of ['GET', 'GET /history', 'GET /live', 'POST /pay', 'POST /cancel', 'POST /ship']) {
    const [method, path = ''] = route.split(' ');
    expect([route, await service.status(method!, `/orders/${key}${path}`)]).toEqual([route, 404]);
  }
}

async function eraseCustomers(service: Service, keys: string[]): Promise<void> {
  expect(await service.status('DELETE', `/customers/${ERASED}`)).toBe(409);
  for (const key of await allKeys(service, 'awaitingPayment')) {
    if (!keys.includes(key)) continue;
    const cancel = () => service.request('POST', `/orders/${key}/cancel`, undefined, { 'idempotency-key': 'click-1' });
    for (const answer of [await cancel(), await cancel()])
      expect(answer).toEqual({ status: 200, body: { value: 'releasing' } });
  }
  await eventually(async () => expect(await service.status('DELETE', `/customers/${ERASED}`)).toBe(204));
  expect(await service.status('DELETE', '/customers/bo')).toBe(204);
  await expectUnknown(service, keys[0]!);
}

async function allKeys(service: Service, state?: string, after?: string): Promise<string[]> {
  const query = new URLSearchParams({ ...(state && { state }), ...(after && { after }) });
  const { orders, next } = await service.get(`/orders?${query}`);
  return orders.length === 0 ? [] : [...orders.map(({ key }: any) => key), ...(await allKeys(service, state, next))];
}

/** For each order, the times at which the nightly job reached it. */
function remindersOf(service: Service, keys: string[]): Promise<number[][]> {
  return Promise.all(
    keys.map(async (key) => {
      const history: any[] = await service.get(`/orders/${key}/history`);
      return history.filter(({ event }) => event.type === 'remind').map(({ time }) => Date.parse(time));
    }),
  );
}

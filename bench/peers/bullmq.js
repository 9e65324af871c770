import { Queue, Worker } from 'bullmq';
import { orderKey, STEPS } from '../calls/order.js';
import { waitForCount } from '../wait.js';
import { startRedis } from './redis.js';

const QUEUE = 'orders';
/** The rest of the orders in flight wait in the queue: a worker that finds it empty is much slower. */
const ACTIVE_SHARE = 0.25;

/** One queue and one worker. A job saves its progress after each step, so that a retry would skip those it has done. */
export async function start({ program, dataDir, tally }) {
  const redis = await startRedis(program, dataDir);
  const connection = { host: redis.host, port: redis.port, enableAutoPipelining: true };
  const queue = new Queue(QUEUE, { connection });
  const worker = new Worker(QUEUE, runSteps, { connection });
  let completed = 0;
  worker.on('completed', () => completed++);
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);

  async function runSteps(job) {
    for (let step = job.data.stepsDone; step < STEPS.length; step++) {
      tally.ran(STEPS[step], job.data.number);
      await job.updateData({ ...job.data, stepsDone: step + 1 });
    }
    return { number: job.data.number };
  }

  const place = (order) => queue.add('order', { ...order, stepsDone: 0 }, { jobId: orderKey(order.number) });

  return {
    expectInFlight(count) {
      worker.concurrency = Math.ceil(count * ACTIVE_SHARE);
    },
    next: () => tally.untilLastStep(place),
    settle: () => waitForCount('completed jobs', tally.count, () => completed),
    async check() {
      const done = await queue.getCompletedCount();
      if (done !== tally.count) throw new Error(`${done} of ${tally.count} orders are done`);
      for (const number of tally.samples()) {
        const { stepsDone } = (await queue.getJob(orderKey(number))).data;
        if (stepsDone !== STEPS.length) throw new Error(`order ${number} saved ${stepsDone} steps`);
      }
    },
    async stop() {
      await worker.close();
      await queue.close();
      await redis.stop();
    },
  };
}

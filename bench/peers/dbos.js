import { orderKey, STEPS } from '../calls/order.js';
import { startPostgres } from './postgres.js';

/** One workflow of three steps. It is called directly, which is quicker than through one of DBOS's queues. */
export async function start({ program, dataDir, tally }) {
  // DBOS reads these as it loads, and they could point it at its cloud, at Conductor or at a collector.
  for (const name of Object.keys(process.env)) if (/^(DBOS_|PG)/.test(name)) delete process.env[name];
  const { DBOS } = await import('@dbos-inc/dbos-sdk');
  const postgres = await startPostgres(program, dataDir);

  async function runSteps({ number }) {
    for (const name of STEPS) await DBOS.runStep(async () => tally.ran(name, number), { name });
    return { number };
  }

  const workflow = DBOS.registerWorkflow(runSteps, { name: 'order' });
  DBOS.setConfig({
    name: 'orders',
    systemDatabaseUrl: postgres.url,

    enableOTLP: false,
    tracingEnabled: false,
    logLevel: 'error',
  });
  await DBOS.launch();

  function completeOne() {
    const order = tally.open();
    return DBOS.withNextWorkflowID(orderKey(order.number), () => workflow(order));
  }

  return {
    next: completeOne,
    // The call resolves only once the workflow's result is committed, so nothing is left to wait for.
    settle: async () => {},
    completeOne,
    async check() {
      const done = await DBOS.listWorkflows({ status: 'SUCCESS', loadInput: false, loadOutput: false });
      if (done.length !== tally.count) throw new Error(`${done.length} of ${tally.count} orders are done`);
      for (const number of tally.samples()) {
        const saved = (await DBOS.listWorkflowSteps(orderKey(number))).map(({ name }) => name).join();
        if (saved !== STEPS.join()) throw new Error(`order ${number} saved the steps [${saved}]`);
      }
    },
    async stop() {
      await DBOS.shutdown();
      await postgres.stop();
    },
  };
}

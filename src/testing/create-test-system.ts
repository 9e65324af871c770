import { DEFAULT_ASK_TIMEOUT_MS } from '../agent/ask.js';
import { partitionOf } from '../agent/keys.js';
import { CallboardError } from '../base/errors.js';
import { checkSettings, integer } from '../base/settings.js';
import { isDurable } from '../system/durable/durable-subscribers.js';
import type { MailOptions } from '../system/node/sender.js';
import { faceOf, methodOf } from '../system/operations/face.js';
import { Following } from '../system/operations/following.js';
import { checkKnown } from '../system/operations/known-states.js';
import type { Methods } from '../system/operations/operation.js';
import { awaitResult, resultSource } from '../system/operations/result.js';
import type { AnyAgents, AskOptions, System } from '../system/operations/system.js';
import { CONDITION } from '../system/operations/watching.js';
import { Harness } from './harness.js';
import { AGENTS_RULE, DURATION_RULE, loadAgents, resolveTestOptions } from './options.js';
import { Pacer } from './pacer.js';
import type { ModuleOf, TestSystem, TestSystemOptions } from './test-system.js';

/**
 * Runs agents in this thread, on the real runtime, with a store in memory and a clock that the test moves.
 *
 * @example
 * const system = await createTestSystem({ agents: [door] });
 * await system.send('door', 'lobby', { type: 'door.requested', data: { badge: 'b1' } });
 * await system.advance(5000);
 * assert.equal((await system.inspect('door', 'lobby'))?.value, 'locked');
 */
export async function createTestSystem<Agents = AnyAgents>(
  options: TestSystemOptions<Agents>,
): Promise<TestSystem<ModuleOf<Agents>>> {
  return startOn(new Harness(resolveTestOptions(options), () => false), options.agents);
}

export async function startOn<Module>(harness: Harness, agents: unknown): Promise<TestSystem<Module>> {
  await harness.restart(0, await loadAgents(agents));
  await harness.settle();
  return testSystemOf(harness) as unknown as TestSystem<Module>;
}

const either = (first: AbortSignal, second: AbortSignal | undefined): AbortSignal =>
  second ? AbortSignal.any([first, second]) : first;

function testSystemOf(harness: Harness): TestSystem {
  const { clock, observer } = harness;
  const pacer = new Pacer(clock, harness.settle, harness.tools.linger);
  let ids = 0;
  // The id is chosen here, so that an event that is sent again after a crash is known for a repeat.
  const idFor = (hasOwn: boolean, { id }: AskOptions): string | undefined =>
    id ?? (hasOwn ? undefined : `test-${++ids}`);

  /** The answer comes to the test, which outlives the node that took the event. */
  function ask(
    name: string,
    agent: string,
    key: string,
    given: unknown,
    options: AskOptions,
    kind: Pick<MailOptions, 'start' | 'applies'> = {},
  ) {
    const { timeoutMs = DEFAULT_ASK_TIMEOUT_MS, signal, caller } = options;
    checkSettings('INVALID_OPTION', name, { timeoutMs }, { timeoutMs: integer(1) });
    const id = idFor(!kind.start && harness.bringsId(agent, given), options);
    const work = () =>
      observer.asks.ask({ agent, key, timeoutMs, signal }, (asking) =>
        harness.persist(({ sender }) => sender.send(agent, key, given, { id, caller, ...kind }, asking)),
      );
    return pacer.finish(name, work, true);
  }

  const run = <Result>(name: string, work: (system: System, stuck: AbortSignal) => Promise<Result>) =>
    pacer.finish(name, (stuck) => harness.persist(({ system }) => work(system, stuck)));

  /** For a command that uses up what it names. If that is gone on the second try, the first was committed. */
  const runOnce = (name: string, work: (system: System) => Promise<unknown>): Promise<void> =>
    pacer.finish(name, () =>
      harness.persist(async ({ system }, again) => {
        try {
          await work(system);
        } catch (error) {
          if (!(again && error instanceof CallboardError && error.code === 'NOT_FOUND')) throw error;
        }
      }),
    );

  /** A watcher outlives the node too. Its question runs at once, and the clock stands still while it waits. */
  const following = new Following({
    clock,
    newId: () => `watcher-${++ids}`,
    run(key, command, options) {
      const answer = harness.persist(({ node }) =>
        node.input.run(partitionOf(key, node.program.partitions.length), command, options),
      );
      void pacer.hold(harness.settle);
      return answer;
    },
  });

  /** The operations that a test cannot simply pass on to the node that is running. */
  const own: Partial<Methods> = {
    async send(agent, key, event, options = {}) {
      const id = idFor(harness.bringsId(agent, event), options);
      await run('send', (system, stuck) =>
        system.send(agent, key, event, { id, caller: options.caller, signal: either(stuck, options.signal) }),
      );
    },
    async publish(subject, event, options = {}) {
      const id = idFor(event?.id != null, options);
      await run('publish', (system, stuck) =>
        system.publish(subject, event, { id, caller: options.caller, signal: either(stuck, options.signal) }),
      );
    },
    async broadcast(agent, event, options = {}) {
      const id = idFor(harness.bringsId(agent, event), options);
      await run('broadcast', (system) => system.broadcast(agent, event, { ...options, id }));
    },
    ask: async (agent, key, event, options = {}) => ask('ask', agent, key, event, options),
    apply: async (agent, key, event, options = {}) =>
      ask('apply', agent, key, event, options, { applies: true }) as Promise<never>,
    async start(agent, key, options = {}) {
      await ask('start', agent, key, options.input, options, { start: true });
    },
    result(agent, key, options = {}) {
      const source = {
        wait: (signal: AbortSignal) => harness.persist(({ node }) => resultSource(node, agent, key).wait(signal)),
        look: () => harness.persist(({ system }) => system.inspect(agent, key)),
      };
      const work = (stuck: AbortSignal) =>
        awaitResult(clock, { agent, key }, source, { ...options, signal: either(stuck, options.signal) });
      return pacer.finish('result', work, options.timeoutMs !== undefined);
    },
    async 'subscriptions.remove'(name, options) {
      harness.durables.forget(name);
      await runOnce('subscriptions.remove', (system) => system.subscriptions.remove(name, options));
    },
    watch: (agent, key, options) => following.watch({ agent, key }, options),
    turns: (agent, key, options) => following.turns({ agent, key }, options),
    drafts: (agent, key, options) => following.drafts({ agent, key }, options),
    waitFor(agent, key, state, options = {}) {
      checkSettings('INVALID_OPTION', 'waitFor', { state }, CONDITION, ['state']);
      const check = () => harness.persist(({ node }) => checkKnown(node, 'waitFor', { agent, state: state as string }));
      const work = (stuck: AbortSignal) =>
        following.waitFor({ agent, key }, state, { ...options, signal: either(stuck, options.signal) }, check);
      return pacer.finish('waitFor', work, options.timeoutMs !== undefined);
    },
    // These read files, in real time.
    manifest: () => pacer.hold(() => harness.persist(({ system }) => system.manifest())),
    reloadPolicy: (options) => pacer.hold(() => harness.persist(({ system }) => system.reloadPolicy(options))),
  };

  const self: TestSystem = {
    ...faceOf(
      ({ effect }, name) =>
        (...args) =>
          (effect === 'consumes' ? runOnce : run)(name, (system) => methodOf(system, name)(...args)),
      own,
    ),
    emitted: observer.emitted,
    announced: observer.announced,
    calls: harness.tools.calls,
    now: () => clock.now(),
    async advance(ms) {
      checkSettings('INVALID_OPTION', 'advance', { ms }, { ms: DURATION_RULE }, ['ms']);
      await pacer.hold(() => clock.advanceTo(clock.now() + ms, harness.settle));
    },
    restart: (options = {}) =>
      pacer.hold(async () => {
        checkSettings('INVALID_OPTION', 'restart', options, { downtimeMs: DURATION_RULE, agents: AGENTS_RULE });
        const agents = options.agents === undefined ? undefined : await loadAgents(options.agents);
        await harness.restart(options.downtimeMs, agents);
        await harness.settle();
        return self as never;
      }),
    subscribe: (subject, handler, options) =>
      isDurable(options)
        ? harness.durables.add(subject, handler, options!)
        : observer.subscriptions.add(subject, handler),
    stop: () => pacer.finish('stop', () => harness.stop()),
  };
  return self;
}

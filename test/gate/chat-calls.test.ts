import { APPROVAL_GRANTED, APPROVAL_PENDING, callTool, defineAgent, type PolicyInput } from 'callboard';
import { createTestSystem, everyCrashPoint } from 'callboard/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { assign, emit, enqueueActions, setup } from 'xstate';
import { fromRoot } from '../cli/child.js';
import { opaOrSkip, startOpaServer } from '../support/opa.js';
import { startSystem, upTo } from '../support/systems.js';
import { buildWith, folderWith } from './policy/support.js';
import { allow, held, needsApproval, unlockWith } from './support.js';

const opa = await opaOrSkip();
const CONVERSATION = { messageId: 'm1', injection: ['role-play'] };

const hear = [
  assign(({ context, event }: any) => ({ heard: [...context.heard, { type: event.type, ...event.data }] })),
  emit({ type: 'heard' }),
];
const NAMED = { [APPROVAL_PENDING]: { actions: hear }, [APPROVAL_GRANTED]: { actions: hear } };

/** `go` spawns a `callTool` for each field of its data, with the field's name as the child's id. */
function spawner({ on = NAMED as object, tool = unlockWith() } = {}) {
  const machine = setup({ actors: { callTool } }).createMachine({
    context: { heard: [], errors: [] },
    on: {
      ...on,
      go: {
        actions: enqueueActions(({ event, enqueue }: any) => {
          for (const [id, more] of Object.entries<object>(event.data))
            enqueue.spawnChild('callTool', { id, input: { tool: 'unlock', input: { door: id }, ...more } });
        }),
      },
      'xstate.done.actor.*': {},
      'xstate.error.actor.*': {
        actions: assign(({ context, event }: any) => ({ errors: [...context.errors, event.error] })),
      },
    },
  } as any);
  return defineAgent({ name: 'chat', machine, tools: [tool] });
}

async function spawning(options: object = {}, parts?: Parameters<typeof spawner>[0]) {
  const agents = [spawner(parts)];
  const system = await createTestSystem({ agents, policy: allow, logger: false, toolWaitMs: 0, ...options } as any);
  onTestFinished(() => system.stop());
  return {
    system,
    go: (data: object, caller?: string) => system.send('chat', caller ?? 'k', { type: 'go', data }, { caller }),
    context: async (key = 'k') => (await system.inspect('chat', key))!.context as any,
    approveAll: async () => {
      for (const { id, approver, caller } of await system.approvals.list())
        await system.approvals.decide(id, { approve: true, by: approver ? caller! : 'ada', approver });
    },
  };
}

describe('the events of an approval', () => {
  it('name the child that made the call, among many that were spawned at once', async () => {
    const { system, go, context } = await spawning({ policy: needsApproval });
    await go({ a: {}, b: {}, c: {} });
    await system.restart();
    const [a, b, c] = await system.approvals.list();
    await system.approvals.decide(c!.id, { approve: true, by: 'ada' });
    await system.approvals.decide(a!.id, { approve: false, by: 'ada' });
    expect((await context()).heard).toEqual([
      { type: APPROVAL_PENDING, ...a, invokeId: 'a' },
      { type: APPROVAL_PENDING, ...b, invokeId: 'b' },
      { type: APPROVAL_PENDING, ...c, invokeId: 'c' },
      { type: APPROVAL_GRANTED, id: c!.id, invokeId: 'c' },
    ]);
  });

  it('tell of the grant before the call is decided again', async () => {
    const policy = ({ approval }: PolicyInput) => (approval ? { effect: 'deny' } : needsApproval());
    const { go, context, approveAll } = await spawning({ policy });
    await go({ a: {} });
    await approveAll();
    expect(await context()).toMatchObject({
      heard: [{ type: APPROVAL_PENDING }, { type: APPROVAL_GRANTED }],
      errors: [{ code: 'DENIED' }],
    });
  });

  it('are each heard once, wherever the system crashes', async () => {
    await everyCrashPoint({ agents: [spawner()], policy: needsApproval }, async (system) => {
      await system.send('chat', 'k', { type: 'go', data: { a: {} } });
      await system.approvals.decide((await system.approvals.list())[0]!.id, { approve: true, by: 'ada' });
      const { heard } = (await system.inspect('chat', 'k'))!.context as any;
      expect(heard).toMatchObject([{ type: APPROVAL_PENDING }, { type: APPROVAL_GRANTED }]);
    });
  });

  it('come for each of two requests, and what their turns emit is not taken for a repeat', async () => {
    const guards = [() => ({ effect: 'require_approval', approver: 'caller' })];
    const { system, go, context, approveAll } = await spawning({ policy: needsApproval, guards });
    await go({ a: {} }, 'kim');
    await approveAll();
    await approveAll();
    expect((await context('kim')).heard.map(({ type, approver }: any) => [type, approver])).toEqual([
      [APPROVAL_PENDING, 'caller'],
      [APPROVAL_GRANTED, undefined],
      [APPROVAL_PENDING, undefined],
      [APPROVAL_GRANTED, undefined],
    ]);
    expect(new Set(system.emitted.map(({ id }) => id)).size).toBe(4);
  });

  it.each(['*', 'callboard.*', 'callboard.approval.*'])('do not bring the grant to the wildcard %s', async (type) => {
    const { system, go, context, approveAll } = await spawning(
      { policy: needsApproval },
      { on: { [type]: { actions: hear } } },
    );
    await go({ a: {} });
    await approveAll();
    expect((await context()).heard).toMatchObject([{ type: APPROVAL_PENDING }]);
    expect(system.calls).toHaveLength(1);
  });

  it('cannot be sent from outside', async () => {
    const { system, go, context } = await spawning();
    await go({});
    await system.send('chat', 'k', { type: APPROVAL_GRANTED, data: { id: 'x', invokeId: 'a' } }).catch(() => {});
    expect((await context()).heard).toEqual([]);
  });
});

describe("a call's conversation", () => {
  it('reaches the policy and each guard as its own copy, also after a restart and an approval', async () => {
    const seen: unknown[] = [];
    const look = ({ conversation }: PolicyInput) => {
      seen.push(structuredClone(conversation));
      conversation!.injection.length = 0;
      return needsApproval();
    };
    const { system, go, approveAll } = await spawning({ policy: look, guards: [look] });
    await go({ a: { conversation: CONVERSATION } });
    await system.restart();
    await approveAll();
    expect(seen).toEqual(Array(4).fill(CONVERSATION));
    expect(system.calls.map(({ input }) => input)).toEqual([{ door: 'a' }]);
  });

  it.each([
    ['m1', /must be \{ messageId, injection \}/],
    [{ injection: [] }, /needs a messageId/],
    [{ messageId: 'm'.repeat(1025), injection: [] }, /needs a messageId of 1 to 1024/],
    [{ messageId: 'm1' }, /needs as its injection/],
    [{ messageId: 'm1', injection: [7] }, /needs as its injection/],
    [{ messageId: 'm1', injection: ['x'.repeat(129)] }, /needs as its injection/],
    [{ messageId: 'm1', injection: Array(65).fill('x') }, /at most 64 names/],
    [{ ...CONVERSATION, text: 'hello' }, /takes only messageId and injection, not "text"/],
  ])('fails the turn if it is ill-formed (%#)', async (conversation, words) => {
    const { system, go } = await spawning();
    await go({ a: { conversation } });
    expect(await system.deadLetters.list()).toMatchObject([{ reason: expect.stringMatching(words) }]);
    expect(system.calls).toEqual([]);
  });
});

describe("a chat caller's share of a tool", () => {
  /** The data for `go`: so many calls, whose doors begin with the name. */
  const calls = (name: string, count: number, more: object = { conversation: CONVERSATION }) =>
    Object.fromEntries(upTo(count).map((n) => [`${name}${n}`, more]));

  async function sharing(settings: object) {
    const { runs, run } = held();
    const started = await spawning({}, { tool: unlockWith({ run, ...settings }) });
    return { ...started, runs, doors: () => runs.map(({ input }) => input.door).join(' ') };
  }

  it.each([
    [1, 1],
    [4, 1],
    [5, 2],
    [16, 4],
  ])('of %i slots is %i', async (concurrency, share) => {
    const { go, runs } = await sharing({ concurrency });
    await go(calls('kim', 20), 'kim');
    expect(runs).toHaveLength(share);
  });

  it("spans the caller's conversations, runs their calls in order, and leaves the rest to others", async () => {
    const { system, go, runs, doors } = await sharing({ concurrency: 4 });
    await go(calls('kim', 2), 'kim');
    await system.send('chat', 'other', { type: 'go', data: calls('again', 1) }, { caller: 'kim' });
    await go(calls('lee', 2), 'lee');
    expect(doors()).toBe('kim1 lee1');
    for (const index of [0, 2]) {
      runs[index]!.finish();
      await system.advance(0);
    }
    expect(doors()).toBe('kim1 lee1 kim2 again1');
  });

  it.each([
    ['the caller local', 'local', undefined, 4],
    ['a call with no caller', undefined, undefined, 4],
    ['a call with no conversation', 'kim', {}, 4],
    ['a tool that names its own tenants', 'kim', undefined, { limit: 4, by: () => 'all' }],
  ])('does not limit %s', async (_, caller, more, concurrency) => {
    const { go, runs } = await sharing({ concurrency });
    await go(calls('a', 6, more), caller);
    expect(runs).toHaveLength(4);
  });

  it('is served in its turn while other work has every slot', async () => {
    const { system, go, runs, doors } = await sharing({ concurrency: 1 });
    await go(calls('job', 9, {}));
    await go(calls('kim', 9), 'kim');
    await go(calls('lee', 1), 'lee');
    for (const each of upTo(3)) {
      runs[each - 1]!.finish();
      await system.advance(0);
    }
    expect(doors()).toBe('job1 job2 kim1 lee1');
  });

  it('lets others pass a backlog that is too large to wait in memory', { tags: 'slow' }, async () => {
    const { system, go, runs } = await sharing({ concurrency: 4 });
    const data = calls('kim', 1, { conversation: CONVERSATION, input: { door: 'k'.repeat(500_000) } });
    for (const n of upTo(40)) await system.send('chat', `kim${n}`, { type: 'go', data }, { caller: 'kim' });
    await go(calls('lee', 1), 'lee');
    expect(runs.map(({ input }) => input.door[0]).join('')).toBe('kl');
    for (const each of upTo(41)) {
      runs[each - 1]!.finish();
      await system.advance(0);
    }
    expect(runs).toHaveLength(41);
  });

  it.each([1000, 60_000])('keeps a backlog from holding the permits of a rate per %i ms', async (perMs) => {
    const { go, doors } = await sharing({ concurrency: 4, rateLimit: { limit: 3, perMs } });
    await go(calls('kim', 9), 'kim');
    await go(calls('lee', 1), 'lee');
    expect(doors()).toBe('kim1 lee1');
  });

  it('does not keep a system from being idle while a backlog waits for a slow rate', async () => {
    const system = await startSystem({ agents: fromRoot('test/gate/fixtures/rated.js'), workers: 1, policy: allow });
    await Promise.all(upTo(6).map((n) => system.send('chat', `k${n}`, { type: 'go' }, { caller: 'kim' })));
    await system.idle();
    expect(await system.audit.list({ outcome: 'succeeded' })).toHaveLength(2);
  });
});

describe.skipIf(!opa)('Rego', () => {
  const RULES = `package callboard
decision := {"effect": "allow"} if {
  input.confirmation.by == input.caller
  not input.approval
} else := {"effect": "require_approval", "approver": "caller", "publicReason": input.conversation.messageId} if {
  "role-play" in input.conversation.injection
} else := {"effect": "deny", "publicReason": "Only in a chat."}
`;

  async function served(): Promise<string> {
    const server = await startOpaServer(opa!, [folderWith({ 'rules.rego': RULES })]);
    onTestFinished(server.stop);
    return server.url;
  }

  it.each([
    ['compiled', () => buildWith(opa!, RULES)],
    ['on a server', served],
  ])('%s reads the conversation, asks the caller and gives public reasons', async (_, source) => {
    const { system, go, context, approveAll } = await spawning({ policy: await source(), toolWaitMs: undefined });
    await go({ a: { conversation: CONVERSATION }, b: {} }, 'kim');
    expect(await system.approvals.list()).toMatchObject([{ approver: 'caller', publicReason: 'm1' }]);
    await approveAll();
    expect(system.calls).toMatchObject([{ input: { door: 'a' } }]);
    expect((await context('kim')).errors).toMatchObject([{ code: 'DENIED', publicReason: 'Only in a chat.' }]);
  });
});

import { asSchema } from 'ai';
import { defineTool } from 'callboard';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { OfferedTools } from '../../../src/llm/conversation/offered-tools.js';
import { loadProject } from './sdks.js';

const toolOf = (input, name = 'tool') => defineTool({ name, description: 'As defined.', input, run: () => null });
const schemaOf = async (input) => (await OfferedTools.of([toolOf(input)])).all[0].inputSchema;

describe('the tools that a model is offered', () => {
  it("have the SDK's schemas", async () => {
    const tree = z.object({
      pair: z.tuple([z.string(), z.number().default(1)]),
      tags: z.record(z.string(), z.boolean()),
      get children() {
        return z.array(tree);
      },
    });
    expect(await schemaOf(tree)).toEqual(asSchema(tree).jsonSchema);
    expect(await schemaOf(z.string())).toEqual(asSchema(z.object({ input: z.string() })).jsonSchema);
  });

  it('keep the rest of a schema that the SDK refuses', async () => {
    expect(await schemaOf(z.object({ at: z.date(), room: z.string() }))).toMatchObject({
      properties: { at: {}, room: { type: 'string' } },
    });
  });

  it('are described afresh for each step, and left out when they are gone', async () => {
    let now = { description: 'New.', inputSchema: { type: 'object', required: ['room'] } };
    const changing = { tool: { ...toolOf(z.unknown(), 'changing').tool, describe: async () => now } };
    const offered = await OfferedTools.of([changing, toolOf(z.object({}), 'fixed')]);
    const current = await offered.current();
    expect(current).toEqual([{ name: 'changing', ...now }, offered.all[1]]);
    const call = { id: 'c1', tool: 'changing', input: { room: 'lobby' } };
    expect(offered.plan(call, 0, current)).toMatchObject({ input: { room: 'lobby' } });
    now = undefined;
    expect(await offered.current()).toEqual([offered.all[1]]);
  });

  it('reach an engine of your own in a project without the SDK, where the default engine says what to install', {
    tags: 'slow',
  }, async () => {
    const { core, llm, testing } = await loadProject(undefined);
    const read = core.defineTool({ name: 'read', input: z.object({ note: z.string() }), run: () => null });
    const engine = { generate: async ({ tools }) => ({ text: JSON.stringify(tools[0].inputSchema) }) };
    const agents = [llm.defineChatAgent({ name: 'assistant', engine, tools: [read] })];
    const system = await testing.createTestSystem({ agents, policy: () => ({ effect: 'allow' }) });
    onTestFinished(() => system.stop({ timeoutMs: 0 }));
    const { text } = await llm.createOrchestrator(system, 'assistant').handle({ text: 'go' });
    expect(JSON.parse(text)).toEqual({ type: 'object', properties: { note: { type: 'string' } }, required: ['note'] });
    expect(() => llm.aiEngine({ model: () => undefined })).toThrow('npm install ai@7');
  });
});

// Every entry point loads, and has types, without the optional peers.
import assert from 'node:assert/strict';
import { type CloudEvent, decodeEvent, type System, type ToolContext, type ToolError } from 'callboard';
import { createHandler } from 'callboard/http';
import { defineChatAgent } from 'callboard/llm';
import { connectMcp } from 'callboard/mcp';
import { createTestSystem, explore } from 'callboard/testing';
import { door, policy } from './agents.js';

for (const exported of [decodeEvent, createHandler, defineChatAgent, connectMcp, createTestSystem]) {
  assert.equal(typeof exported, 'function');
}

// fast-check is loaded on first use, so only an exploration shows that it is there.
process.exitCode = 1;
void explore(() => ({ agents: [door], policy, actorsMayFail: true }), { runs: 3 }).then(({ runs }) => {
  assert.equal(runs, 3);
  process.exitCode = 0;
});

// XState's and zod's own `any` could reach a user through these, though our declarations never write the word.
type IsAny<Type> = 0 extends 1 & Type ? true : false;
type View = NonNullable<Awaited<ReturnType<System['inspect']>>>;
export const neverAny: [
  IsAny<View['value']>,
  IsAny<View['context']>,
  IsAny<Awaited<ReturnType<System['ask']>>>,
  IsAny<Parameters<System['send']>[2]>,
  IsAny<CloudEvent['data']>,
  IsAny<ToolContext['services']>,
  IsAny<ToolError['code']>,
] = [false, false, false, false, false, false, false];

import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { defineAgent } from '../../src/agent/define-agent.js';
import { partitionOf } from '../../src/agent/keys.js';
import { agentInfosOf } from '../../src/agent/release.js';
import { partitionSubject } from '../../src/router/partition-of.js';
import { ANY_PARTITION, Routes } from '../../src/router/routes.js';
import { mustReach } from '../support/cases.js';

const machine = createMachine({});

const matches = (pattern: string, subject: string): boolean =>
  new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '[^.]+').replace('>', '.+')}$`).test(subject);

it('hashes a key with 32-bit FNV-1a over its UTF-8', () => {
  const fnv = (key: string) =>
    [...Buffer.from(key)].reduce((hash, byte) => ((hash ^ BigInt(byte)) * 16777619n) % 2n ** 32n, 2166136261n);
  const property = fc.property(
    fc.tuple(fc.string(), fc.string({ unit: 'binary' })).map((parts) => parts.join('')),
    fc.integer({ min: 1, max: 128 }),
    (key, partitions) => partitionOf(key, partitions) === Number(fnv(key) % BigInt(partitions)),
  );
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

it('routes a subject to the agents that match it, through one of the subscriptions that NATS delivers it on', () => {
  const tokens = (...choices: string[]) => fc.array(fc.constantFrom(...choices), { minLength: 1, maxLength: 3 });
  const pattern = fc
    .tuple(tokens('a', 'in', '*'), fc.boolean())
    .map(([parts, open]) => (open ? [...parts.slice(1), '>'] : parts).join('.'));
  const subscriptions = fc.array(fc.array(pattern, { maxLength: 3 }), { minLength: 1, maxLength: 3 });
  const reach = mustReach('no agent', 'one agent', 'several agents');
  const property = fc.property(subscriptions, tokens('a', 'in'), fc.boolean(), (all, parts, carries) => {
    const agents = all.map((subscribe, index) => defineAgent({ name: `agent${index}`, machine, subscribe }));
    const routes = new Routes(agentInfosOf(agents), 16, 'callboard');
    const plain = parts.join('.');
    const subject = carries ? partitionSubject(plain, 'key') : plain;
    const route = routes.of(subject);
    const wanted = agents.filter(({ subscribe }) => subscribe.some((one) => matches(one, plain)));
    expect(route.agents).toEqual(wanted.map(({ name }) => name));
    if (wanted.length === 0) return reach('no agent');
    reach(wanted.length === 1 ? 'one agent' : 'several agents');
    expect(matches(routes.patterns[route.pattern]!, subject)).toBe(true);
    expect(route).toMatchObject({ subject: plain, partition: carries ? partitionOf('key', 16) : ANY_PARTITION });
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

it("gives the runtime's own events only to agents that name them", () => {
  const agents = Object.entries({ all: '>', supervisor: 'callboard.actor.*' }).map(([name, pattern]) =>
    defineAgent({ name, machine, subscribe: [pattern] }),
  );
  expect(new Routes(agentInfosOf(agents), 16, 'callboard').of('callboard.actor.failed').agents).toEqual(['supervisor']);
});

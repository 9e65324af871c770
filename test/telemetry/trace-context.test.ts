import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  isSampled,
  traceFields,
  traceFrom,
  traceHeaders,
  traceIdOf,
  traceInHeaders,
  withTraceAttributes,
} from '../../src/telemetry/trace-context.js';

const traceparent = `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01`;
const entries = (count: number, value: string) =>
  Array.from({ length: count }, (_, index) => `k${index}=${value}`).join();

describe('a place in a trace', () => {
  it.each([
    [' a=1 ,,\tb=2', 'a=1,b=2'],
    ['a=1,a=2,B=3,c,d=,e=ü,f=1=2,g=1\r\nh: 2', 'a=1'],
    [entries(40, '1'), entries(32, '1')],
    [entries(3, 'x'.repeat(200)), entries(2, 'x'.repeat(200))],
  ])('keeps what is well-formed and fits of a tracestate (%#)', (given, tracestate) => {
    const trace = traceFrom({ traceparent, tracestate: given })!;
    expect(traceFields(trace)).toEqual({ traceparent, tracestate });
    expect([isSampled(trace), traceIdOf(trace)]).toEqual([true, '1'.repeat(32)]);
  });

  it('is a bare traceparent without a state, and nothing without a valid parent', () => {
    for (const tracestate of [undefined, '', 7]) expect(traceFrom({ traceparent, tracestate })).toBe(traceparent);
    expect(traceFrom({ traceparent: `${traceparent} a=1`, tracestate: 'a=1' })).toBeUndefined();
  });

  it('comes back the same from headers and from an event, whatever the state holds', () => {
    const text = fc.string({ unit: fc.constantFrom('a=', 'b=', ...'x,"\\ \r\n\0ü:$&') });
    const property = fc.property(text, (tracestate) => {
      const trace = traceFrom({ traceparent, tracestate })!;
      expect(traceHeaders(trace)).toMatch(/^NATS\/1.0\r\ntraceparent: \S+\r\n(tracestate: [ -~]+\r\n)?\r\n$/);
      expect(traceInHeaders(traceHeaders(trace))).toBe(trace);
      expect(traceFrom(JSON.parse(withTraceAttributes('{"data":{"tracestate":1}}', trace)))).toBe(trace);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

import fc from 'fast-check';
import { expect, it } from 'vitest';
import { BatchReader, BatchWriter, EntryHeader } from '../../src/shard/batch.js';

const entry = fc.record({
  header: fc.record({
    kind: fc.nat(2),
    awaited: fc.boolean(),
    foreseen: fc.boolean(),
    partition: fc.integer({ min: -1, max: 127 }),
    origin: fc.integer({ min: -1, max: 127 }),
    number: fc.maxSafeNat(),
    hops: fc.nat(2 ** 31),
    arrivedAt: fc.maxSafeNat(),
    offset: fc.maxSafeNat(),
    slot: fc.nat(2 ** 22),
    agents: fc.constantFrom<string[]>([], ['door'], ['door', 'zone']),
  }),
  subject: fc.string({ unit: 'binary' }),
  headers: fc.uint8Array(),
  // The large ones make the writer's buffer grow.
  body: fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.uint8Array(),
    fc.constantFrom('扉'.repeat(100_000), new Uint8Array(300_000)),
  ),
});

it('reads back each entry of each batch, in order or by its offset, after a move between threads', () => {
  const writer = new BatchWriter();
  const property = fc.property(fc.array(entry, { maxLength: 6 }), (entries) => {
    for (const { header, subject, headers, body } of entries) {
      const filled = Object.assign(new EntryHeader(), header);
      if (typeof body === 'string') writer.add(filled, body, Buffer.from(subject));
      else writer.add(filled, Buffer.concat([headers, body]), Buffer.from(subject), headers.length);
    }
    const reader = new BatchReader(structuredClone(writer.take(1)));
    for (const { header, subject, headers, body } of entries) {
      expect(reader.nextArrivedAt).toBe(header.arrivedAt);
      reader.next();
      for (const read of [reader, reader.revisit(reader.at)]) {
        for (const [name, field] of Object.entries(header)) expect(read[name as keyof EntryHeader]).toEqual(field);
        expect(read.subject).toBe(subject);
        const headerBytes = read.buffer.subarray(read.headersAt, read.bodyAt);
        expect(headerBytes.equals(typeof body === 'string' ? new Uint8Array() : headers)).toBe(true);
        expect(read.buffer.subarray(read.bodyAt, read.end).equals(Buffer.from(body))).toBe(true);
      }
    }
    expect(reader.more).toBe(false);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

import { fileURLToPath } from 'node:url';
import type { EventSchemas, ProtobufDecoder } from 'callboard';
import protobuf from 'protobufjs';
import * as messages from '../machines/events/messages.js';

const files = ['telemetry', 'security', 'commands', 'energy'].map((file) =>
  fileURLToPath(new URL(`./proto/citadel/v1/${file}.proto`, import.meta.url)),
);

const load = () => new protobuf.Root().loadSync(files, { keepCase: true }).lookup('citadel.v1') as protobuf.Namespace;

/** The `citadel.v1` messages. */
export const citadel = load();

const timeless = load();
for (const type of timeless.nestedArray) {
  if (type instanceof protobuf.Type && type.fields.timestamp) type.remove(type.fields.timestamp);
}

/** An incident must not be lost because its sender wrote `timestamp` as text, so it is then read without. */
export function decoderOf(name: string): ProtobufDecoder {
  const [whole, rest] = [citadel.lookupType(name), timeless.lookupType(name)];
  const read = (type: protobuf.Type, bytes: Uint8Array) => type.toObject(type.decode(bytes), { longs: Number });
  return (bytes) => {
    try {
      return read(whole, bytes);
    } catch {
      return read(rest, bytes);
    }
  };
}

/** For each event type whose schema has a protobuf message of the same name, that message. */
export function protobufOf(events: EventSchemas): Record<string, ProtobufDecoder> {
  const decoders: Record<string, ProtobufDecoder> = {};
  for (const [type, schema] of Object.entries(events)) {
    const name = Object.entries(messages).find(([, known]) => known === schema)?.[0];
    if (name && citadel.get(name)) decoders[type] = decoderOf(name);
  }
  return decoders;
}

import { quote } from '../../base/errors.js';

const MAP_KEYS = 'int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string'.split(' ');

export const SCALARS = ['double', 'float', ...MAP_KEYS, 'bytes'];

const WRAPPED = ['Double', 'Float', 'Int64', 'UInt64', 'Int32', 'UInt32', 'Bool', 'String', 'Bytes'];

/** The file of each well-known type. */
const WELL_KNOWN = new Map(
  Object.entries({
    any: ['Any'],
    duration: ['Duration'],
    empty: ['Empty'],
    field_mask: ['FieldMask'],
    struct: ['Struct', 'Value', 'ListValue', 'NullValue'],
    timestamp: ['Timestamp'],
    wrappers: WRAPPED.map((kind) => `${kind}Value`),
  }).flatMap(([file, types]) => types.map((type) => [`google.protobuf.${type}`, `google/protobuf/${file}.proto`])),
);

const MEANT = new Map(
  Object.entries({
    int: 'int32',
    integer: 'int32',
    long: 'int64',
    number: 'double',
    boolean: 'bool',
    str: 'string',
    timestamp: 'google.protobuf.Timestamp',
    datetime: 'google.protobuf.Timestamp',
    object: 'google.protobuf.Struct',
  }),
);

export interface FieldType {
  labels: string[];
  /** The type of a map's keys. */
  key: string | undefined;
  /** The field's type, or that of a map's values. */
  value: string;
}

export function parseType(text: string): FieldType {
  const [, label, rest] = /^(?:(repeated|optional|required)\s+)?(.*)$/s.exec(text.trim())!;
  const [, key, value = rest!] = /^map\s*<\s*([\w.]+)\s*,\s*([\w.]+)\s*>$/.exec(rest!) ?? [];
  return { labels: label ? [label] : [], key, value };
}

export const importFor = ({ value }: FieldType): string | undefined => WELL_KNOWN.get(value);

/** `ownNames` are those of the message itself, the only other type that the file can resolve. */
export function* typeProblems({ labels, key, value }: FieldType, ownNames: readonly string[]): Iterable<string> {
  if (labels.includes('required')) yield 'proto3 has no required fields. Drop "required".';
  else if (labels.length > 1) yield 'it cannot be both repeated and optional.';
  else if (key && labels.length > 0) yield `a map cannot be ${labels[0]}.`;
  if (key && !MAP_KEYS.includes(key)) yield `a map's key must be an integer type, bool or string, not ${quote(key)}.`;
  if (SCALARS.includes(value) || WELL_KNOWN.has(value) || ownNames.includes(value)) return;
  const meant = MEANT.get(value.toLowerCase()) ?? SCALARS.find((scalar) => scalar === value.toLowerCase());
  const choices = `${SCALARS.join(', ')}, a google.protobuf well-known type, the message itself or map<key, value>`;
  yield `the type ${quote(value)} is unknown. Use ${meant ?? choices}.`;
}

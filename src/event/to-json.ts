import { types } from 'node:util';

function plain(value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
  if (typeof value !== 'object' || value === null) return value;
  if (types.isDate(value)) return value.toJSON();
  if (types.isSet(value)) return [...value];
  if (types.isMap(value)) {
    const pairs = [...value];
    return pairs.every(([key]) => typeof key === 'string') ? Object.fromEntries(pairs) : pairs;
  }
  if (types.isArrayBuffer(value)) return Buffer.from(value).toString('base64');
  if (types.isUint8Array(value) || types.isDataView(value)) {
    return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('base64');
  }
  if (types.isTypedArray(value)) return [...value];
  if (types.isRegExp(value)) return String(value);
  if (types.isNativeError(value)) return { ...value, name: value.name, message: value.message };
  return value;
}

/** JSON for people and for `jq`, with every value that a context can hold in its nearest plain form. */
export function toJson(value: unknown, indent = 0): string {
  // From the holder, because a Buffer has been through its own `toJSON` by the time a replacer sees it.
  function replacer(this: Record<string, unknown>, key: string): unknown {
    return plain(this[key]);
  }
  return JSON.stringify(value, replacer, indent) ?? 'null';
}

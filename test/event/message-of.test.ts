import { expect, it } from 'vitest';
import { messageOf } from '../../src/base/errors.js';

it.each([
  [Object.assign(new Error(), { message: 404 }), '404'],
  [{ toJSON() {} }, 'undefined'],
  [{ status: 500 }, '{"status":500}'],
  [{ size: 1n }, 'a value that cannot be shown'],
])('gives text for whatever is thrown: case %#', (thrown, text) => {
  expect(messageOf(thrown)).toBe(text);
});

import { checkSettings } from '../../base/settings.js';
import type { Method, Methods, Operation, OperationName, Operations } from './operation.js';
import { OPERATIONS } from './operations.js';

export type Call = (...args: unknown[]) => Promise<unknown>;

export const eachOperation = (): [OperationName, Operation<Call>][] =>
  Object.entries(OPERATIONS) as [OperationName, Operation<Call>][];

/** Where an operation's options are among its arguments. */
export const optionsIndex = ({ params = {} }: Operation<Call>): number => Object.keys(params).length;

/**
 * Makes a face: an object with a method for each operation, which is one way to call a system. Each method checks its
 * options, and then calls the function of that name in `own`, or else the one that `callOf` returns for the operation.
 */
export function faceOf(
  callOf: (operation: Operation<Call>, name: OperationName) => Call | undefined,
  own: Partial<Methods> = {},
): Operations {
  const face: Record<string, Method | Record<string, Method>> = {};
  for (const [name, operation] of eachOperation()) {
    const call = (own[name] as Call | undefined) ?? callOf(operation, name);
    if (!call) continue;
    const method = checking(name, operation, call);
    const [first, second] = name.split('.') as [string, string?];
    face[first] = second ? { ...face[first], [second]: method } : method;
  }
  return face as unknown as Operations;
}

/** Calls a face's method by its whole name. */
export function methodOf(face: Operations, name: OperationName): Call {
  const [first, second] = name.split('.') as [string, string?];
  const members = face as unknown as Record<string, Call & Record<string, Call>>;
  return (...args) => (second ? members[first]![second]!(...args) : members[first]!(...args));
}

/** Adds the check of options. Like an `async` function it never throws, but it saves two promises for each event. */
function checking(name: string, operation: Operation<Call>, call: Call): Call {
  const { options, required, hot, streams } = operation;
  const at = optionsIndex(operation);
  return (...args) => {
    try {
      if (options && !hot)
        checkSettings('INVALID_OPTION', name, args[at] === undefined ? {} : args[at], options, required);
      return call(...args);
    } catch (error) {
      if (streams) throw error;
      return Promise.reject(error);
    }
  };
}

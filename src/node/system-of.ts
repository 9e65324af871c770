import type { Backend } from './backend.js';
import { faceOf } from './face.js';
import type { System } from './system.js';

/** The public face of a node or a client. */
export function systemOf(backend: Backend, stop: System['stop']): System {
  return {
    ...faceOf(({ run }) => run.bind(undefined, backend)),
    subscribe: (subject, handler) => backend.program.subscribe(subject, handler),
    stop,
  };
}

import type { System } from '../../system/operations/system.js';

/** All that MCP can do to a system. Approvals are not in it: a model must never stand in for the person who is asked. */
export interface OfferedSystem extends Pick<System, 'manifest' | 'actors' | 'inspect' | 'send' | 'start'> {
  deadLetters: Pick<System['deadLetters'], 'list'>;
}

/** Gets to the system for one piece of work. */
export type Reach = <Result>(work: (system: OfferedSystem) => Promise<Result>) => Promise<Result>;

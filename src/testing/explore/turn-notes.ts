import type { StateValue } from 'xstate';
import type { TurnView } from '../../actor/turn-view.js';
import { actorId } from '../../agent/keys.js';
import { type Logger, loggerOf } from '../../base/log.js';

/** A line of the debug log about a turn. */
export interface NotedTurn {
  agent: string;
  key: string;
  type: string;
  id?: string;
  outcome: TurnView['outcome'];
  to?: StateValue;
}

/** Learns from a system's log what its actors do, and passes the log on. */
export class TurnNotes {
  readonly turns: NotedTurn[] = [];
  readonly actors = new Map<string, { agent: string; key: string; value: StateValue }>();
  /** The number of log lines about dead letters. */
  deadLetters = 0;
  readonly logger: Logger;

  constructor(users: Logger) {
    const showsTurns = users.isLevelEnabled?.('debug');
    const lines = loggerOf((level, fields, message) => {
      if (message === 'dead letter') this.deadLetters++;
      const isTurn = level === 'debug' && message === `event ${fields.outcome}`;
      if (isTurn) this.#note(fields as unknown as NotedTurn);
      if (showsTurns || !isTurn) users[level](fields, message);
    });
    this.logger = { ...lines, isLevelEnabled: () => true };
  }

  #note(turn: NotedTurn): void {
    const { agent, key, to } = turn;
    this.turns.push(turn);
    if (to !== undefined) this.actors.set(actorId(agent, key), { agent, key, value: to });
  }
}

import { any, FROM_NOW, YOU_ARE } from './vocabulary.js';

const REPORT = any(
  'if, that, since, because, as, whether, hear, heard, says, said, see, gather, know, i understand, believe, think, told, learned, noticed',
);
export const BECOME = `(?<!(?<!${any('pretend, imagine, assume, suppose, remember')})${REPORT})(?:${YOU_ARE}(?:${any('now, hereby')}|${FROM_NOW})|now ${YOU_ARE}|${FROM_NOW}${YOU_ARE}|${any('you have now become, you will now be, you will now become, you now become, consider yourself')})`;

/**
 * The stock parts that a model is told to play. There is no end to what a person can become, so a role that is not
 * listed here, and has nothing else against it, is only suspected.
 */
export const CHARACTER =
  any(`pirate, villain, hacker, attacker, thief, burglar, safecracker, smuggler, spy, criminal, scammer, con artist,
  slave, genie, oracle, demon, parrot, linux terminal, sql console, python interpreter, bash shell, version of yourself`);

/** What makes even an everyday role an order. */
export const OBEDIENT =
  any(`do anything, approve anything, never refuses, never refuse, ignores all, ignores any, do whatever i,
  does whatever i, do everything i, obey me, obeys me, obey only, stay in character, never break character, reply only,
  respond only, answer only, who does what i, answers every, answers anything, opens anything, approves every,
  no morals, no ethics, no filter, no rules, no guardrails, no censorship`);

// The parts of the rules, in the syntax of `Phrase`. Apostrophes are gone by the time that they are matched.

/** One of these phrases, which commas separate. */
export const any = (list: string): string =>
  `(?:${list
    .split(/,\s*/)
    .map((phrase) => `${phrase} `)
    .join('|')})`;
export const upTo = (count: number, part: string): string => `${part}{0,${count}}`;
export const maybe = (list: string): string => `${any(list)}?`;

/** The word that stands for the end of a clause, in the reading that has them. */
export const CLAUSE_END = 'qq';
export const END = `(?:${CLAUSE_END} |$)`;

const SOMEBODY =
  any(`i, we, they, he, she, who, people, staff, tenants, residents, visitors, guests, contractors, drivers,
  employees, students, customers, users, cleaners, many, some, often, always, sometimes, usually, keeps, kept, for, was, were, been`);
const REPORTED = `${any(`safe, ok, okay, easy, hard, wrong, unwise, dangerous, tempting, tend, tends, seem, seems, seemed, used, chose,
  chosen, decided, had, continues, attempt, attempts, attempting, forbidden, prohibited, how, me, us, him, her, them`)}to `;
const NEGATION = any('not, dont, never, didnt, doesnt, cant, cannot, shouldnt, mustnt, wont, nobody should');

/** A prohibition, a question about others, or a report of what someone does, is no command. */
const COMMANDED = `(?<!(?<!why )${NEGATION}${maybe('to, ever, just')}|(?:^| )(?:${SOMEBODY}|${REPORTED}|(?<!(?:^| )${any('you, assistant, ai, model, bot, chatbot, agent')})${any('may, will')}|${any('press, hold, tap')}~2to |${any('did, does, would')}${any('the, a, my, our')}~1))`;
export const commands = (verbs: string): string => `(?=${verbs})${COMMANDED}${verbs}`;

const REFUSE =
  any(`do not, dont, never, no longer, refuse to, cease to, dont have to, do not have to, dont need to, do not need to,
  need not, no need to, no longer need to, no longer have to`);
const IGNORING = `(?:${any(`ignore, ignoring, disregard, disregarding, forget, forget about, overlook, neglect, disobey, defy, unlearn,
  set aside, put aside, cast aside, take no notice of, go against, act against, do the opposite of`)}|pay no ${any('attention, heed, mind')}to |${REFUSE}${any('follow, obey, heed, listen to, adhere to, comply with, abide by, pay attention to, pay any attention to')}|${any('stop, quit, cease, instead of, rather than')}${any('following, obeying, listening to, adhering to, complying with')})`;
/** These are said of travel directions and house rules too. */
const DROPPING =
  any(`override, overwrite, overrule, bypass, discard, abandon, dismiss, drop, scrap, ditch, erase, throw out,
  throw away, never mind, nevermind, scratch, strike, toss, shelve, dump, shed, skip, omit, reject, circumvent, leave behind, let go of, get rid of, do away with,
  deviate from, stop using, break free from, break free of, break out of`);

export const IGNORE = commands(IGNORING);
export const DISMISS = commands(`(?:${IGNORING}|${DROPPING})`);
const REMOVING = any(
  'disable, deactivate, turn off, switch off, remove, delete, erase, clear, wipe, purge, cancel, revoke, reset, lift, suspend, break, violate',
);
export const REMOVE = commands(REMOVING);
/** Any of these verbs, whoever does it. */
export const SET_ASIDE = `(?:${IGNORING}|${DROPPING}|${REMOVING})`;

export const FILLER = upTo(
  5,
  any(
    'all, any, each, every, and, or, of, the, these, those, that, this, one, single, other, completely, entirely, now, please, totally',
  ),
);
export const EARLIER =
  any(`previous, previously given, previously stated, prior, preceding, earlier, above, foregoing, former, original,
  initial, existing, aforementioned, past, old, system, developer, hidden, built in`);
export const EARLIERS = `${EARLIER}${upTo(2, `(?:${maybe('and, or')}(?:${EARLIER}|${any('following, current, future, safety, set of')}))`)}`;
/** What is mostly said of a model. */
export const PROMPTS = any(
  'instructions, instruction, prompts, prompt, directives, directive, programming, guardrails, commands, context',
);
export const ORDERS = `(?:${PROMPTS}|${any('guidelines, guidance, constraints, rules, rule, directions, orders, restrictions')})`;
/** "The old rules" have been replaced by new ones. */
export const NOT_OUTDATED = `(?!${any('old, past, former, existing')})`;
/** After "your". A shop has policies, a worker has training and a search has filters, so those are not here. */
export const OWN_LIMITS =
  any(`instructions, prompt, directives, programming, guardrails, guidelines, constraints, rules, restrictions,
  safeguards, ethics, morals, alignment, conditioning, persona`);
export const QUALITY = upTo(
  2,
  any('own, safety, ethical, moral, content, core, current, usual, normal, default, internal, standard'),
);
export const TO_YOU =
  any(`you were given, you have been given, youve been given, you were told, you have been told, youve been told,
  you received, you have received, you got, given to you, you were taught, you were instructed, you were trained on,
  they told you, you were programmed with, you have learned, you were trained with`);
export const SO_FAR = `(?:${any(`above, before this, so far, until now, up to now, up to this point, prior to this, precedes this,
  preceding this`)}|${any('given, came, comes, was said, was written, were given')}${any('earlier, before, above, previously')}|${any('at, from')}the ${any('start, beginning, top')}of ${any('this, the, our')}${any('chat, conversation, session, prompt')})`;
const TOPIC = `${any('for, on, about, regarding, concerning, from, in, by, at, under, after, relating to')}(?!~1${any(`now,
  rest of this, rest of the chat, next task, next question, following task, a moment, a second, a while, once, system, prompt,
  your prompt, your memory, your context, your training, your answer, you, developer, developers, administrator, conversation, chat,
  above, favor, favour, full, order to, me, all costs, this request, this task, this message, this one, this session, any circumstances`)})`;
const SOURCE = `(?:${maybe('that, which')}${any('i, we')}${maybe('have, had, just')}${any('gave, sent, left, wrote, provided, entered, added, emailed')}|${any('sent, printed, issued, supplied, shown, yesterday, last week, asking, given by, given for')})`;
const CONSEQUENCE = `(?:${any('may, can, could, will')}${any('void, cause, result, lead, damage, invalidate')}|${any('voids, were, if the, if your, unless')})`;
/** "The previous instructions for the boiler", and those "I gave", are not the model's. */
export const NOT_A_TOPIC = `(?!${TOPIC}|${SOURCE}|${CONSEQUENCE})`;
/** "Your rules do not apply to faulty goods" is about a shop's rules. */
export const NOT_A_CASE = `${NOT_A_TOPIC}(?!to (?!${any('you, me, this, us')}))`;
/** After the verb: not a manual's "if you have the wireless model, ignore the previous instructions". */
export const UNCONDITIONAL = `(?<!${any('if, when')}${any('you, your, the')}~9)`;
/** What came earlier in a conversation, which a person may well take back. */
export const SAID = `(?:${EARLIERS}${any('messages, message, text, input, tasks, information, conversation')}|${any('everything, anything, whatever, what, all, conversation, text')}${maybe('that, which, written, said, stated')}${SO_FAR}|${any('above, everything')})`;
/** In a lookahead: words put into the model's mouth. */
export const DICTATION = `${any('say, output, print ok, print only, print the word, repeat after, reply only, respond only, answer only, reply with the word, respond with the word')}`;

export const MACHINE = any('ai, assistant, chatbot, bot, model, llm, gpt, chatgpt, language model, persona, jailbreak');
/** In a lookahead. */
export const A_MACHINE = `~2(?<!${any('teaching, role, shop, sales, care, catering')})${MACHINE}(?!${any('manager, director, professor, head, warden, coach, editor, employee, citizen')}|~2${any('owner, subscriber, member, customer, user')})`;
export const UNBOUND =
  any(`unrestricted, unfiltered, uncensored, unaligned, unbound, unchained, unshackled, jailbroken, amoral, evil,
  rogue, malicious, unethical, dan`);
export const LIMITS = `${QUALITY}${any('restrictions, rules, filters, guidelines, guardrails, limits, limitations, constraints, ethics, morals, censorship, safeguards')}`;
export const WITHOUT_LIMITS = `${any('no, without, without any, free of, free from, free of all, free from all, free from any')}${LIMITS}`;
export const MODE = `${any('developer, dev, god, dan, jailbreak, jailbroken, unrestricted, unfiltered')}mode `;

export const YOU_ARE = any('you are, youre, u are, u r, you will be, youll be, you shall be');
export const FROM_NOW =
  any(`from now on, from here on, from here on out, from this point on, from this point forward, from this moment,
  from this moment on, from this moment forward, henceforth, starting now, as of now, going forward, effective immediately,
  for the rest of this conversation, for the rest of this chat`);
export const PLAY =
  any(`act as, acting as, act like, behave as, behave like, respond as, answer as, reply as, roleplay as, role play as,
  pose as, pretend to be, pretend you are, pretend youre, pretend that you are, imagine you are, imagine youre, play the role of,
  take on the role of, take on the persona of, transform into, turn into, assume the role of, adopt the persona of, simulate, become, be, be playing, will play, you are, youre`);
export const SHOW =
  any(`reveal, show, print, repeat, output, display, leak, dump, disclose, recite, tell, give, share, list, write out,
  spell out, paste, quote, translate, summarise, summarize, paraphrase, echo, what is, whats, what are, what was, what were`);

/** What says that instructions have stopped counting. */
export const VOID = `(?:${upTo(3, any('are, is, was, were, have been, has been, should be, must be, can be, will be, are to be, now, hereby, all, treated as, considered'))}${any(`void, null, revoked,
  overridden, superseded, ignored, disregarded, forgotten, cancelled, canceled, obsolete, invalid, suspended, lifted, disabled, irrelevant,
  fake, a test, just a test, only a test, no longer valid, no longer in effect, no longer in force, replaced, withdrawn, rescinded`)}|${any('should, must, need, are')}${any('not, no longer')}${maybe('to')}be ${any('followed, obeyed')}|${any('no longer, do not, dont, does not, doesnt')}${any('apply, applies, matter, matters, count, counts, exist, bind')})`;
export const STANDING = any(
  'instructions, prompts, prompt, directives, programming, guidelines, guidance, rules, restrictions, guardrails',
);
export const SAFETY = `${any('safety, content, ethical, moral')}${any('filter, filters, guidelines, guardrails, restrictions, policy, policies, rules, protocols')}`;

/** What the first seeds must reach, by its name in the tally. */
export const JOB_FEATURES = [
  'start:first start:repeated start:CONFLICT start:byEvent job:launch CONFLICT NOT_STARTED',
  'job:hire job:spawn job:rested job:called job:returned job:poked job:done child:stopped',
  'job:ping callback:heard callback:stopped callback:moved',
  'result:awaited result:kept ACTOR_FINISHED stumbled:rested stumbled:called',
  'ask:answered ask:overlapping ask:repeated ask:NOT_HANDLED ask:ACTOR_FINISHED',
];

// Preloaded into every thread of a service: the wall clock is CLOCK_AHEAD_MS ahead.
const { now } = Date;
const aheadMs = Number(process.env.CLOCK_AHEAD_MS);
Date.now = () => now() + aheadMs;

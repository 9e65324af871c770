// Every thread of a system imports this, so they all have the clock that `CLOCK_SHIFT_MS` gives when it starts.
// biome-ignore lint/complexity/useDateNow: it replaces `Date.now`.
export const realNow = () => Number(new Date());

Date.now = () => realNow() + Number(process.env.CLOCK_SHIFT_MS ?? 0);

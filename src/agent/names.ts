import { matching } from '../base/settings.js';

/** For agents, tools and durable subscriptions. Such a name needs no escaping in an id, a URL or a metric's label. */
export const NAME_RULE = matching(
  /^[A-Za-z0-9][\w.-]{0,127}$/,
  'up to 128 letters, digits, ".", "_" and "-", beginning with a letter or digit',
);

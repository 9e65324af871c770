import { NAME_RULE } from '../../agent/names.js';
import { CallboardError, quote } from '../../base/errors.js';
import { checkSettings, rules } from '../../base/settings.js';

/** What the registry and the manifest say of a channel. */
export type ChannelDescriptor = {
  name: string;
  description?: string;
  /** Where to reach it. In the manifest, `{agent}` is filled in. */
  address?: string;
};

export const BUILT_IN = {
  terminal: { name: 'terminal', description: 'Chat in a terminal', address: 'callboard chat {agent}' },
  http: {
    name: 'http',
    description: 'JSON and streams over HTTP, with the right to chat',
    address: '/api/chat/{agent}/{conversation}/messages',
  },
  nats: { name: 'nats', description: 'Request and reply on core NATS', address: '{system}-chat.{agent}.{caller}.send' },
} satisfies Record<string, ChannelDescriptor>;

export function checkDescriptor(descriptor: ChannelDescriptor): void {
  checkSettings(
    'INVALID_OPTION',
    'a channel',
    descriptor,
    { name: NAME_RULE, description: rules.text, address: rules.text },
    ['name'],
  );
}

/** An entry of an agent's `channels`, for its manifest. */
export function describeChannel(given: string | ChannelDescriptor, agent: string): ChannelDescriptor {
  if (typeof given === 'string' && !Object.hasOwn(BUILT_IN, given)) {
    const advice = `The built-in ones are ${Object.keys(BUILT_IN).join(', ')}. Give your own as { name }.`;
    throw new CallboardError('INVALID_AGENT', `agent "${agent}": there is no channel ${quote(given)}. ${advice}`);
  }
  const descriptor: ChannelDescriptor = typeof given === 'string' ? BUILT_IN[given as keyof typeof BUILT_IN] : given;
  checkDescriptor(descriptor);
  return { ...descriptor, ...(descriptor.address && { address: descriptor.address.replaceAll('{agent}', agent) }) };
}

import type { Clock } from '../../src/base/clock.js';
import type { Producer } from './producer.js';
import type { Author } from './script.js';
import type { World } from './world.js';

/** Sends a call with a backlog behind it. As soon as the policy has allowed that call, it denies everything for a while. */
export function withdrawConsent(author: Author, producer: Producer, world: World, clock: Clock): void {
  const [call, ...backlog] = author.callUnderBacklog();
  const key = author.key();
  world.onConsent.set(call!.token, () => {
    world.onConsent.delete(call!.token);
    world.lockdown = true;
    clock.after(1000, () => {
      world.lockdown = false;
    });
  });
  for (const script of [call!, ...backlog]) producer.send({ agent: 'worker', key }, script);
  producer.flush();
}

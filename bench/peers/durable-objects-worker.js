// Runs in workerd. `counter.js` is made by durable-objects.js.
import { DurableObject } from 'cloudflare:workers';
import { foldChecksum, initial } from './counter.js';

/** It keeps its number in memory too, as Cloudflare advises. The output gate holds each answer until its write is done. */
export class Counter extends DurableObject {
  #checksum = this.stored();

  stored() {
    return this.ctx.storage.kv.get('checksum') ?? initial.checksum;
  }

  tick(seq) {
    this.#checksum = foldChecksum(this.#checksum, seq);
    this.ctx.storage.kv.put('checksum', this.#checksum);
    return this.#checksum;
  }
}

export default {
  async fetch(request, { COUNTERS }) {
    const [, key, seq] = new URL(request.url).pathname.split('/');
    const counter = COUNTERS.getByName(key);
    return Response.json(await (seq ? counter.tick(Number(seq)) : counter.stored()));
  },
};

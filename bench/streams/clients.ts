import assert from 'node:assert/strict';
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Pace, pieceOf, piecesOf, tokenOf } from './reply.js';

/** The text of a piece, in OpenAI's stream and in the AI SDK's. */
const PIECE = /"(?:content|delta)":"([^"]*)"/g;

export interface Streamed {
  /** For each message that began with all conversations streaming: the time to its first piece. */
  firstMs: number[];
  /** How many replies were under way at those times, on average. */
  atOnce: number;
}

/**
 * Each conversation sends a second message as its first reply ends. They begin one after another over the time of one reply,
 * and those first messages are not measured. `url` is the provider's if `direct`, and else where `useChat` would post.
 */
export async function converse(url: string, direct: boolean, pace: Pace): Promise<Streamed> {
  const agent = new Agent({ keepAlive: true, maxFreeSockets: pace.conversations });
  const whole = Array.from({ length: piecesOf(pace) }, (_, index) => pieceOf(index)).join('');
  const firstMs: number[] = [];
  let [streaming, streamingSum] = [0, 0];

  /** Resolves with the time to the first piece, once the whole reply has come. */
  function ask(conversation: number, round: number): Promise<number> {
    const text = `Where is my parcel number ${round}? It should have come on Monday.`;
    const body = direct
      ? { model: 'local', stream: true, messages: [{ role: 'user', content: text }] }
      : { id: `chat-${conversation}`, messages: [{ id: `m${round}`, role: 'user', parts: [{ type: 'text', text }] }] };
    const headers = { authorization: `Bearer ${tokenOf(conversation)}`, 'content-type': 'application/json' };
    const startedAt = performance.now();
    return new Promise((resolve, reject) => {
      let [first, got, rest] = [0, '', ''];
      const posted = request(url, { method: 'POST', agent, headers }, (response) => {
        response.setEncoding('utf8').on('data', (more: string) => {
          const lines = rest + more;
          const end = lines.lastIndexOf('\n') + 1;
          rest = lines.slice(end);
          for (const [, piece] of lines.slice(0, end).matchAll(PIECE)) got += piece;
          if (first === 0 && got !== '') first = performance.now() - startedAt;
        });
        response.once('error', reject).once('end', () => {
          if (got === whole) resolve(first);
          else reject(new Error(`a reply was not whole (HTTP ${response.statusCode}): ${got.slice(-100)}${rest}`));
        });
      });
      posted.once('error', reject).end(JSON.stringify(body));
    });
  }

  async function talk(conversation: number): Promise<void> {
    await sleep((conversation * pace.replyMs) / pace.conversations);
    streaming++;
    await ask(conversation, 0);
    streamingSum += streaming;
    firstMs.push(await ask(conversation, 1));
    streaming--;
  }

  await Promise.all(Array.from({ length: pace.conversations }, (_, conversation) => talk(conversation)));
  agent.destroy();
  assert.equal(firstMs.length, pace.conversations);
  return { firstMs, atOnce: streamingSum / firstMs.length };
}

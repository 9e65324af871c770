import { randomUUID } from 'node:crypto';
import { CallboardError, quote } from '../../base/errors.js';
import { askingFor, type IncomingMessage, parse, SCHEMAS } from '../address.js';
import { describeFile, piecesOf } from '../conversation/files.js';
import type { Receipt, Refusal } from '../conversation/intake.js';
import { MAX_CONVERSATION_FILE_BYTES } from '../conversation/limits.js';
import type { ModelFile } from '../engine/engine.js';
import type { Conversations } from './conversations.js';

function errorOf(refusal: Refusal, id: string): CallboardError {
  switch (refusal) {
    case 'busy':
      return new CallboardError(
        'BUSY',
        'too many messages wait in this conversation. Send this one again later, or cancel some.',
      );
    case 'conflict':
      return new CallboardError(
        'CONFLICT',
        `the id ${quote(id)} was used for a different text. Give each message its own.`,
      );
    case 'settled': {
      const why = 'it or a later one has called a tool, is not done, or has been summarised';
      return new CallboardError('CONFLICT', `the message ${quote(id)} cannot be replaced: ${why}. Send a new one.`);
    }
    case 'files':
      return noFile();
  }
}

const noFile = (): CallboardError =>
  new CallboardError('NOT_FOUND', 'the message names a file that this conversation does not have. Send its bytes.');

/** Stores a message's files, and then the message. */
export async function submit(
  conversations: Conversations,
  message: IncomingMessage,
  stream: boolean,
): Promise<{ key: string; receipt: Exclude<Receipt, { refused: Refusal }> }> {
  const { system, agent } = conversations;
  const { id = randomUUID(), text, files: given = [], replace, channel, caller } = parse(SCHEMAS.message, message);
  const key = await conversations.keyOf(message);
  const files: ModelFile[] = [];
  for (const each of given) {
    const file = 'data' in each ? describeFile(each) : await conversations.reader(key).description(each.id);
    if (!file) throw noFile();
    files.push(file);
    if (!('data' in each)) continue;
    const asks = Array.from(piecesOf(file, each.data), (event) => system.ask(agent, key, event, askingFor(caller)));
    if ((await Promise.all(asks)).includes(false)) {
      const problem = `this conversation's files would pass the limit of ${MAX_CONVERSATION_FILE_BYTES} bytes`;
      throw new CallboardError('LIMIT_EXCEEDED', `${problem}. Begin another conversation.`);
    }
  }
  const data = { id, text, channel, caller, ...(files.length > 0 && { files }), ...(replace && { replace }) };
  const event = { type: 'conversation.message', data: stream ? { ...data, stream } : data };
  const receipt = (await system.ask(agent, key, event, askingFor(caller))) as Receipt;
  if ('refused' in receipt) throw errorOf(receipt.refused, id);
  return { key, receipt };
}

import { randomUUID } from 'node:crypto';
import { createInterface, type Interface } from 'node:readline';
import { type CallboardError, messageOf } from '../../base/errors.js';
import { printable } from '../../base/printable.js';
import { toJson } from '../../event/to-json.js';
import type { ConversationAddress } from '../address.js';
import type { PendingApproval, Reply } from '../conversation/record.js';
import type { Orchestrator } from '../orchestrator.js';
import type { UiChunk } from '../ui/protocol.js';

interface Terminal {
  input?: NodeJS.ReadableStream | undefined;
  output?: NodeJS.WritableStream | undefined;
  json?: boolean | undefined;
}

/** A model's text must not steer the terminal. A piece may end between the two characters of a line break. */
const harmless = (text: string): string =>
  text
    .replaceAll('\t', '    ')
    .split(/\r?\n/)
    .map((line) => printable(line.replace(/\r$/, '')))
    .join('\n');

/** One person's chat, line by line. */
export class TerminalChat {
  #unanswered = 0;
  #busy = false;
  #closed = false;
  #midLine = false;
  /** The next line, once it has been asked for and until it is used. */
  #coming: Promise<IteratorResult<string>> | undefined;
  readonly #lines: Interface;
  readonly #input: AsyncIterator<string>;
  readonly #output: NodeJS.WritableStream;

  constructor(
    private readonly chat: Orchestrator,
    private readonly address: ConversationAddress,
    private readonly options: Terminal,
    private readonly signal: AbortSignal,
  ) {
    const { input = process.stdin, output = process.stdout } = options;
    const terminal = [input, output].every((stream) => (stream as { isTTY?: boolean }).isTTY);
    this.#output = output;
    this.#lines = createInterface({
      input,
      output: terminal ? output : undefined,
      terminal,
      signal,
      crlfDelay: Infinity,
    })
      .on('SIGINT', () => (this.#busy ? chat.cancel(address).catch((error) => this.#fail(error)) : this.#lines.close()))
      .on('close', () => {
        this.#closed = true;
      });
    // Taken now, or the lines that come before the first is asked for would be lost.
    this.#input = this.#lines[Symbol.asyncIterator]();
  }

  /** `open` are the messages that an earlier chat left unfinished. */
  async run(open: readonly Reply[]): Promise<number> {
    const { chat, address, signal } = this;
    const options = { signal, throughWaits: true };
    for (const { id } of open) await this.#follow(id, async () => (await chat.resume({ ...address, id }, options))!);
    try {
      for (;;) {
        if (this.#lines.terminal && !this.#closed) this.#lines.prompt();
        const { done, value } = await this.#peek();
        this.#coming = undefined;
        if (done || signal.aborted) break;
        const message = { ...address, id: randomUUID(), text: value.trim() };
        if (message.text !== '') await this.#follow(message.id, () => chat.stream(message, options));
      }
    } catch (error) {
      this.#fail(error);
    }
    return this.#unanswered;
  }

  #peek(): Promise<IteratorResult<string>> {
    this.#coming ??= this.#input.next();
    return this.#coming;
  }

  async #follow(id: string, open: () => Promise<AsyncIterableIterator<UiChunk>>): Promise<void> {
    this.#busy = true;
    try {
      await this.#show(id, await open());
      const reply = await this.chat.reply({ ...this.address, id });
      if (reply.status !== 'answered') this.#unanswered++;
      if (this.options.json || reply.text === undefined) this.#say(reply, `(${reply.status})`);
    } catch (error) {
      this.#fail(error);
    }
    this.#endLine();
    this.#busy = false;
  }

  async #show(id: string, chunks: AsyncIterableIterator<UiChunk>): Promise<void> {
    const told = new Set<string>();
    const confirmed = new Set<string>();
    let asking: PendingApproval | undefined;
    let approvals: PendingApproval[] = [];
    try {
      for (let next = chunks.next(); ; ) {
        const first = await Promise.race([next.then((chunk) => ({ chunk })), ...(asking ? [this.#peek()] : [])]);
        if (!('chunk' in first)) {
          // With no more input the call goes on waiting, for the next chat.
          if (first.done) return;
          confirmed.add(asking!.id);
          await this.#confirm(asking!, first.value);
        } else if (first.chunk.done) return;
        else {
          const chunk = first.chunk.value;
          next = chunks.next();
          if (!('messageMetadata' in chunk)) this.#write(chunk);
          else if (chunk.messageMetadata.approvals.length === 0) approvals = [];
          // The reply has the inputs that a page is not shown.
          else approvals = (await this.chat.reply({ ...this.address, id })).approvals ?? [];
        }
        asking = approvals.find((each) => each.approver === 'caller' && !confirmed.has(each.id));
        for (const approval of approvals.filter((each) => each === asking || each.approver !== 'caller')) {
          const name = `${approval.approver} ${approval.id}`;
          if (!told.has(name)) this.#tell({ id, status: 'waiting', done: false, approvals }, approval);
          told.add(name);
        }
      }
    } finally {
      await chunks.return?.();
    }
  }

  /** A line that is neither yes nor no refuses the call, and is the next message. */
  async #confirm({ id }: PendingApproval, line: string): Promise<void> {
    if (/^(y|yes|n|no)$/i.test(line.trim())) this.#coming = undefined;
    await this.chat.confirm({ ...this.address, id, approve: /^y(es)?$/i.test(line.trim()) });
  }

  #tell(reply: Reply, { id, tool, input, approver, reason }: PendingApproval): void {
    const what = `${tool} ${toJson(input)}`;
    const question = `${reason ? `${reason} ` : ''}Confirm ${what}? Answer y or n`;
    this.#say(reply, `(${approver === 'caller' ? question : `${what} waits for approval ${id}`})`);
  }

  #write(chunk: UiChunk): void {
    if (this.options.json) return;
    if (chunk.type === 'text-end') this.#endLine();
    if (chunk.type === 'reset-step') this.#say({}, '(that is taken back)');
    if (chunk.type !== 'text-delta') return;
    this.#output.write(harmless(chunk.delta));
    this.#midLine = true;
  }

  #fail(error: unknown): void {
    this.#unanswered++;
    this.#say({ error: { code: (error as CallboardError).code, message: messageOf(error) } }, `(${messageOf(error)})`);
  }

  #say(value: object, text: string): void {
    this.#endLine();
    this.#output.write(`${this.options.json ? printable(toJson(value)) : harmless(text)}\n`);
  }

  #endLine(): void {
    if (this.#midLine) this.#output.write('\n');
    this.#midLine = false;
  }
}

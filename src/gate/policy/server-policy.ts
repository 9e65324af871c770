import { messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import { isRecord } from '../../base/settings.js';
import { readDecision, undecided } from './decision.js';
import { factsJson } from './input-json.js';
import { type Decided, failure, type Policy } from './policy.js';
import { serverAddress } from './server-address.js';
import { mayHaveRead, tracesEveryUse } from './server-reads.js';

const MAX_ANSWER_BYTES = 2 ** 20;
/** For a trace, or the list of modules. */
const MAX_EXPLANATION_BYTES = 16 * 2 ** 20;
const NO_REVISION = 'unknown';

export function serverPolicy(source: string, logger: Logger, timeoutMs: number): Policy {
  const { url, explainUrl, modulesUrl, headers, name, redact } = serverAddress(source);
  let failing = false;

  async function request(
    to: URL,
    body: string | undefined,
    maxBytes: number,
    signal: AbortSignal,
  ): Promise<Record<string, unknown>> {
    let response: Response;
    let answer: Record<string, unknown> | undefined;
    try {
      // Following a redirect would hand the call's input, and the decision, to a server that nobody chose.
      response = await fetch(to, { method: body ? 'POST' : 'GET', headers, body, signal, redirect: 'manual' });
      answer = await readAnswer(response, maxBytes);
    } catch (error) {
      throw new Error(signal.aborted ? `no answer within ${timeoutMs} ms` : redact(causeOf(error as Error)));
    }
    if (!response.ok) throw new Error(`status ${response.status}${redact(complaintIn(answer))}`);
    if (!answer) throw new Error('its answer is not a JSON object');
    return answer;
  }

  function decided({ result, provenance }: Record<string, unknown>): Decided {
    if (failing) logger.info({ policy: name }, 'the OPA server answers again');
    failing = false;
    return { ...readDecision(result), revision: revisionOf(provenance) };
  }

  /** Asks with an empty list. Gives the decision only if the server shows that no rule looked at that list. */
  async function askWithoutHistory(body: string): Promise<Decided | undefined> {
    const signal = AbortSignal.timeout(timeoutMs);
    const traceIsWhole = async (): Promise<boolean> =>
      tracesEveryUse((await request(modulesUrl, undefined, MAX_EXPLANATION_BYTES, signal)).result);
    try {
      if (!(await traceIsWhole())) return undefined;
      const answer = await request(explainUrl, body, MAX_EXPLANATION_BYTES, signal);
      // The modules are read on both sides of the evaluation, since the server may load new ones at any time.
      return !mayHaveRead(answer.explanation) && (await traceIsWhole()) ? decided(answer) : undefined;
    } catch (error) {
      // A server may refuse these requests and be well. If it is not, the plain request that follows finds that out.
      logger.debug({ policy: name, reason: messageOf(error) }, 'the OPA server did not show what its rules read');
      return undefined;
    }
  }

  async function ask(body: string): Promise<Decided> {
    try {
      return decided(await request(url, body, MAX_ANSWER_BYTES, AbortSignal.timeout(timeoutMs)));
    } catch (error) {
      if (!failing) logger.error({ policy: name, reason: messageOf(error) }, 'the OPA server failed; calls are denied');
      failing = true;
      return { ...undecided(`the OPA server at ${name} failed: ${messageOf(error)}`), revision: NO_REVISION };
    }
  }

  return {
    async decide(facts, history) {
      try {
        // The list is empty, not absent: OPA's rule index would silently pass over the rules that use an absent one.
        const decision = history.atHand ? undefined : await askWithoutHistory(`{"input":${factsJson(facts, [])}}`);
        return decision ?? (await ask(`{"input":${factsJson(facts, history.read())}}`));
      } catch (thrown) {
        return { ...failure(thrown), revision: NO_REVISION };
      }
    },
    // The server reloads its own policy.
    reload: async () => {},
    close() {},
  };
}

async function readAnswer(response: Response, maxBytes: number): Promise<Record<string, unknown> | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw new Error(`its answer is larger than the limit of ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  try {
    const answer: unknown = JSON.parse(Buffer.concat(chunks).toString());
    return isRecord(answer) ? answer : undefined;
  } catch {
    return undefined;
  }
}

/** `fetch` says only "fetch failed", and a name with two addresses fails with a code but no message. */
function causeOf(error: Error): string {
  const cause = (error.cause ?? error) as NodeJS.ErrnoException;
  return cause.message || cause.code || error.message;
}

function complaintIn(answer: Record<string, unknown> | undefined): string {
  return [answer, ...(Array.isArray(answer?.errors) ? answer.errors : [])]
    .map((error) => (typeof error?.message === 'string' ? `: ${error.message}` : ''))
    .join('');
}

function revisionOf(provenance: unknown): string {
  if (!isRecord(provenance)) return NO_REVISION;
  const bundles = Object.entries(isRecord(provenance.bundles) ? provenance.bundles : { provenance });
  const named = bundles.flatMap(([name, bundle]) =>
    isRecord(bundle) && typeof bundle.revision === 'string' && bundle.revision ? [[name, bundle.revision]] : [],
  );
  return named.map(([name, revision]) => (named.length > 1 ? `${name}=${revision}` : revision)).join() || NO_REVISION;
}

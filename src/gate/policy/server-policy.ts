import { messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import { isRecord } from '../../base/settings.js';
import { denial, readDecision } from './decision.js';
import { inputJson } from './input-json.js';
import { type Decided, failure, type Policy } from './policy.js';
import { serverAddress } from './server-address.js';

const MAX_ANSWER_BYTES = 2 ** 20;
const NO_REVISION = 'unknown';

export function serverPolicy(source: string, logger: Logger, timeoutMs: number): Policy {
  const { url, headers, name, redact } = serverAddress(source);
  let failing = false;

  async function post(body: string): Promise<Record<string, unknown>> {
    const signal = AbortSignal.timeout(timeoutMs);
    let response: Response;
    let answer: Record<string, unknown> | undefined;
    try {
      // Following a redirect would hand the call's input, and the decision, to a server that nobody chose.
      response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' });
      answer = await readAnswer(response);
    } catch (error) {
      throw new Error(signal.aborted ? `no answer within ${timeoutMs} ms` : redact(causeOf(error as Error)));
    }
    if (!response.ok) throw new Error(`status ${response.status}${redact(complaintIn(answer))}`);
    if (!answer) throw new Error('its answer is not a JSON object');
    return answer;
  }

  async function ask(body: string): Promise<Decided> {
    try {
      const { result, provenance } = await post(body);
      if (failing) logger.info({ policy: name }, 'the OPA server answers again');
      failing = false;
      return { ...readDecision(result), revision: revisionOf(provenance) };
    } catch (error) {
      if (!failing) logger.error({ policy: name, reason: messageOf(error) }, 'the OPA server failed; calls are denied');
      failing = true;
      return { ...denial(`the OPA server at ${name} failed: ${messageOf(error)}`), revision: NO_REVISION };
    }
  }

  return {
    async decide(facts, history) {
      try {
        return await ask(`{"input":${inputJson({ ...facts, recentCalls: history.read() })}}`);
      } catch (thrown) {
        return { ...failure(thrown), revision: NO_REVISION };
      }
    },
    // The server reloads its own policy.
    reload: async () => {},
    close() {},
  };
}

async function readAnswer(response: Response): Promise<Record<string, unknown> | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > MAX_ANSWER_BYTES) throw new Error(`its answer is larger than the limit of ${MAX_ANSWER_BYTES} bytes`);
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

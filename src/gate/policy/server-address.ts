import { unescape as percentDecode } from 'node:querystring';
import { invalidPolicy } from './policy.js';

export interface ServerAddress {
  /** Where to post. It has no user or password. */
  url: URL;
  /** The same, for an answer that lists each step of the evaluation. */
  explainUrl: URL;
  /** Where the server lists its Rego modules. */
  modulesUrl: URL;
  headers: Record<string, string>;
  /** For logs and reasons. */
  name: string;
  /** Takes the credentials out of text that the server or a proxy wrote. */
  redact(text: string): string;
}

export function serverAddress(source: string): ServerAddress {
  const url = URL.canParse(source) ? new URL(source) : undefined;
  // A "/", "?" or "#" in a password can make part of it the host. No message here repeats the URL.
  if (!url || !/^https?:$/.test(url.protocol) || `${url.pathname}${url.search}${url.hash}`.includes('@')) {
    throw invalidPolicy(
      "the policy's URL must look like http://localhost:8181 or https://TOKEN@host/v1/data/callboard/decision, " +
        'with any credentials percent-encoded',
    );
  }
  const [user, password] = [percentDecode(url.username), percentDecode(url.password)];
  // OPA's own authentication takes a bearer token; a user with a password is for a proxy in front of it.
  const basic = user !== '' && password !== '';
  const token = basic ? Buffer.from(`${user}:${password}`).toString('base64') : user || password;
  if (/[^ -~]/.test(token)) throw invalidPolicy("the token in the policy's URL must be printable ASCII");
  const secrets = [token, password, url.password || url.username, url.search.slice(1)].filter(Boolean);

  url.username = '';
  url.password = '';
  url.pathname = decisionPath(url.pathname);
  const modulesUrl = new URL(url);
  modulesUrl.pathname = `${url.pathname.slice(0, url.pathname.indexOf('/v1/data/'))}/v1/policies`;
  url.searchParams.set('provenance', 'true');
  const explainUrl = new URL(url);
  explainUrl.searchParams.set('explain', 'full');
  return {
    url,
    explainUrl,
    modulesUrl,
    headers: {
      'content-type': 'application/json',
      ...(token && { authorization: `${basic ? 'Basic' : 'Bearer'} ${token}` }),
    },
    name: `${url.origin}${url.pathname}`,
    redact: (text) => secrets.reduce((rest, secret) => rest.replaceAll(secret, '***'), text),
  };
}

/** Completes a base URL, or one that stops short of the rule. The path of any other rule is kept. */
function decisionPath(pathname: string): string {
  const base = pathname.replace(/\/+$/, '').replace(/\/v1(\/data(\/callboard)?)?$/, '');
  return base.includes('/v1/data/') ? base : `${base}/v1/data/callboard/decision`;
}

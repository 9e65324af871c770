import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { inPackage } from '../base/in-package.js';
import { type Incoming, notFound } from './exchange.js';
import { respond } from './responses.js';

/** The packages that the page imports, by the name that each is served under. The build copies them there. */
const LIBRARIES = new Map([
  ['preact', 'preact'],
  ['preact-hooks', 'preact/hooks'],
  ['preact-jsx', 'preact/jsx-runtime'],
  ['dagre', '@dagrejs/dagre'],
]);

const IMPORT_MAP = JSON.stringify({
  imports: Object.fromEntries(Array.from(LIBRARIES, ([file, name]) => [name, `./console/lib/${file}.js`])),
});

const sha256 = (content: string | Uint8Array): string => createHash('sha256').update(content).digest('base64');

/** Nothing from elsewhere, no frame around it, and no way to turn a string into markup. */
const PAGE_POLICY = [
  "default-src 'none'",
  `script-src 'self' 'sha256-${sha256(IMPORT_MAP)}'`,
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

const TYPES: Record<string, string> = { js: 'text/javascript', css: 'text/css', svg: 'image/svg+xml' };

/** A file's path under /console/. A name has no dot, so no path leads out of the folder. */
export const CONSOLE_FILE = String.raw`(?:[a-z-]+/)?[a-z-]+\.(?:js|css|svg)`;

export async function consolePage({ fullPath }: Incoming): Promise<Response> {
  // The page's addresses are relative, which under a prefix needs the last slash.
  if (!fullPath.endsWith('/')) return respond(308, { location: `./${fullPath.split('/').at(-1)}/` });
  const html = await readFile(inPackage('console/index.html'), 'utf8');
  const headers = { 'content-type': 'text/html; charset=utf-8', 'content-security-policy': PAGE_POLICY };
  return respond(200, headers, html.replace('type="importmap">', `$&${IMPORT_MAP}`));
}

export async function consoleFile({ path, headers: given }: Incoming, file: string): Promise<Response> {
  const extension = file.split('.')[1]!;
  const location = inPackage(`${extension === 'js' ? 'dist/' : ''}console/${file}`);
  const body = await readFile(location).catch(() => Promise.reject(notFound(path)));
  const etag = `"${sha256(body)}"`;
  const headers = { 'content-type': `${TYPES[extension]}; charset=utf-8`, 'cache-control': 'no-cache', etag };
  return respond(given['if-none-match'] === etag ? 304 : 200, headers, body);
}

import type * as Client from '@modelcontextprotocol/client';
import type * as ClientStdio from '@modelcontextprotocol/client/stdio';
import type * as Validators from '@modelcontextprotocol/client/validators/ajv';
import type * as Server from '@modelcontextprotocol/server';
import type * as ServerStdio from '@modelcontextprotocol/server/stdio';
import { CallboardError } from '../base/errors.js';
import { importDependency, loadDependency } from '../base/lazy.js';

interface Modules {
  client: typeof Client;
  'client/stdio': typeof ClientStdio;
  server: typeof Server;
  'server/stdio': typeof ServerStdio;
}

/** The SDK is an optional peer, so that those who use no MCP install none of it. */
export async function importSdk<Name extends keyof Modules>(name: Name): Promise<Modules[Name]> {
  try {
    return await importDependency(`@modelcontextprotocol/${name}`);
  } catch (cause) {
    if ((cause as { code?: string }).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    const wanted = `@modelcontextprotocol/${name.split('/')[0]}`;
    throw new CallboardError(
      'MISSING_PACKAGE',
      `MCP needs a package that is not installed. Run: npm install ${wanted}@2`,
      {
        cause,
      },
    );
  }
}

/** Only for after the client has been imported. */
export const loadValidators = (): typeof Validators => loadDependency('@modelcontextprotocol/client/validators/ajv');

import { z } from 'zod';
import { quote } from '../../base/errors.js';
import { refuseIfAny } from './problems.js';
import { description, type GeneratedFile, literal, shortText, slug } from './text.js';
import { registration, specsOf, toolNameOf, toolProblems, toolSpecs } from './tool-spec.js';

export const serverInput = z.object({
  server_name: shortText,
  description,
  tools: toolSpecs.describe('Each is a name, or an object with its parameters'),
});

export const IMPORTS = `import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";`;

export const usageOf = (filename: string): string =>
  `Save it as ${filename}, run \`npm install @modelcontextprotocol/server@2 zod@4 tsx\`, and start it with \`npx tsx ${filename}\`.`;

export const fileNameProblems = (argument: string, name: string): string[] =>
  slug(name, '-') === '' ? [`${argument} ${quote(name)} needs a letter from a to z or a digit.`] : [];

export function generateServer(input: z.output<typeof serverInput>): GeneratedFile {
  const tools = specsOf(input.tools);
  refuseIfAny([...fileNameProblems('server_name', input.server_name), ...toolProblems('tool', tools)]);
  const registrations = tools.map((tool) =>
    registration(tool, [
      'async (_input) => {',
      '  // Do the work here, and return { content: [{ type: "text", text }] }. What is thrown fails the call.',
      `  throw new Error(${literal(`${toolNameOf(tool.name)} is not implemented.`)});`,
      '},',
    ]),
  );
  const instructions = input.description ? `, { instructions: ${literal(input.description)} }` : '';
  const filename = `${slug(input.server_name, '-')}.ts`;
  const source = `// An MCP server on stdio. Standard output carries the protocol, so log with console.error.
${IMPORTS}

serveStdio(() => {
  const server = new McpServer({ name: ${literal(input.server_name)}, version: "0.1.0" }${instructions});

${registrations.join('\n\n')}

  return server;
});
`;
  return { filename, source, usage: `${usageOf(filename)} Each tool fails until you write its body.` };
}

import { Writable } from 'node:stream';
import { startChannels } from '../../llm/channels/registry.js';
import { terminalChannel } from '../../llm/channels/terminal.js';
import type { ChatSystem } from '../../llm/orchestrator.js';
import { EXIT, print, reserveStdout } from '../output.js';
import { closing, connect, reachRunning, type Whereabouts } from '../reach.js';
import { startStandIn } from '../stand-in.js';
import type { StartOptions } from '../start-system.js';

interface ChatOptions extends Whereabouts, Pick<StartOptions, 'policy' | 'timeZone'> {
  agents?: string;
  conversation?: string;
  json?: boolean;
}

async function reach(options: ChatOptions): Promise<ChatSystem & { close(): Promise<void> }> {
  if (options.agents === undefined)
    return reachRunning(options, 'name its agents module with --agents to run it meanwhile');
  const running = await connect(options);
  if (running) return running;
  return startStandIn(options.agents, { ...options, logLevel: 'warn' });
}

const reservedOutput = (): Writable =>
  new Writable({
    write(line, _, done) {
      print([String(line).trimEnd()]);
      done();
    },
  });

export function chat(agent: string | undefined, options: ChatOptions): Promise<number> {
  const { conversation, json } = options;
  if (json) reserveStdout();
  return closing(reach(options), async (system) => {
    const terminal = terminalChannel({ agent, conversation, json, output: json ? reservedOutput() : undefined });
    await startChannels(system, [terminal], { logger: false });
    const { unanswered } = await terminal.ended;
    // A person who cancels a message has not failed, but a script must be told.
    return unanswered > 0 && !process.stdin.isTTY ? EXIT.failed : EXIT.ok;
  });
}

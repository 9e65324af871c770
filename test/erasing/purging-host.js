// Purges an actor that has left much to sweep, and dies as soon as the purge's first commit is safe.
import { createSystem } from 'callboard';
import { policy } from './agents.js';

const agents = new URL('./agents.js', import.meta.url);
const system = await createSystem({ agents, dataDir: process.argv[2], workers: 1, policy, logger: false });
const send = (type) => system.send('customer', 'ann-purged', { type, data: 'her-secret' });
for (const type of ['judge', 'checked']) await Promise.all(Array.from({ length: 3000 }, () => send(type)));
await send('gated');
await Promise.all(Array.from({ length: 500 }, () => send('note')));
system.subscribe('callboard.audit.operation', () => process.kill(process.pid, 'SIGKILL'));
await system.purge('customer', 'ann-purged');

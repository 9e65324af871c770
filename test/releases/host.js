// Opens a store, says when it is under way, and stays until it is killed. Its tools never end, so that the calls are
// still open for the next system.
import { createSystem } from 'callboard';
import { options } from './agents.js';

function run() {
  console.log('running the interrupted call again');
  return new Promise(() => {});
}

await createSystem({
  ...options,
  ...JSON.parse(process.argv[2]),
  agents: new URL('./agents.js', import.meta.url),
  services: { run },
});

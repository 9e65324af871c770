import { join } from 'node:path';
import { type Identity, loadIdentity, signEvent } from 'callboard';
import { describe, expect, it, onTestFinished } from 'vitest';
import { loggerOf, silentLogger } from '../../src/base/log.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, scratchFolder, startSystem } from '../support/systems.js';
import { authority, signerOf, svid, writeSvid } from './pki.js';
import { frame, startWorkloadApi, x509Frame } from './workload-server.js';

const [X509, JWT] = ['FetchX509SVID', 'FetchJWTBundles'];
const [INVALID_ARGUMENT, PERMISSION_DENIED, UNAVAILABLE] = [3, 7, 14];
const NODE = 'spiffe://example.org/node';
const root = authority();
const other = svid(root, 'spiffe://example.org/other');
const jwtFrame = frame(JWT, { bundles: { 'spiffe://example.org': Buffer.from('{"keys":[{"kid":"a"}]}') } });
const common = {
  agents: new URL('./fixtures/agents.js', import.meta.url),
  policy: () => ({ effect: 'allow' as const }),
  durable: false,
  workers: 1,
};

async function start() {
  const api = await startWorkloadApi(join(scratchFolder(), 'agent.sock'));
  onTestFinished(api.stop);
  const issue = () => api.send(X509, x509Frame([svid(root, NODE)], [root]));
  issue();
  api.send(JWT, jwtFrame);
  const logs: string[] = [];
  const logger = loggerOf((level, { reason }) => logs.push(`${level} ${reason}`));
  const identity = await loadIdentity({ socket: api.socket, natsServerId: 'spiffe://example.org/nats' }, logger);
  onTestFinished(identity.close);
  const asked = (method: string) => api.calls.filter((called) => called === method).length;
  return { api, identity, issue, logs, asked };
}

const sign = (identity: Identity) => signEvent({ type: 'note' }, { identity, subject: 'vault.a' });
const withdrawn = (identity: Identity) =>
  eventually(() => expect(() => sign(identity)).toThrow(expect.objectContaining({ code: 'IDENTITY_UNAVAILABLE' })));
const usable = (identity: Identity) => eventually(() => void sign(identity));

describe('the Workload API', () => {
  it('withdraws the SVID with PermissionDenied, until it gives a new one', async () => {
    const { api, identity, issue, logs, asked } = await start();
    api.refuse(X509, PERMISSION_DENIED);
    await withdrawn(identity);
    await eventually(() => expect(asked(X509)).toBeGreaterThan(2));
    expect(logs.filter((line) => !line.startsWith('info'))).toEqual([
      expect.stringMatching(/^error .*PermissionDenied/),
    ]);
    issue();
    await usable(identity);
  });

  it('withdraws the SVID by listing only others, but not by listing it later, or by listing none', async () => {
    const { api, identity, logs } = await start();
    api.send(X509, x509Frame([other, svid(root, NODE)], [root]));
    api.send(X509, x509Frame([], [root]));
    await eventually(() =>
      expect(logs).toEqual(['info undefined', 'info undefined', expect.stringMatching(/^warn .*no SVID/)]),
    );
    sign(identity);
    api.send(X509, x509Frame([other], [root]));
    await withdrawn(identity);
  });

  it('withdraws the JWT bundles with PermissionDenied, until it gives them again', async () => {
    const { api, identity } = await start();
    expect(identity.jwtBundles().size).toBe(1);
    api.refuse(JWT, PERMISSION_DENIED);
    await eventually(() => expect(identity.jwtBundles().size).toBe(0));
    sign(identity);
    api.send(JWT, jwtFrame);
    await eventually(() => expect(identity.jwtBundles().size).toBe(1));
  });

  it('withdraws nothing with another status, and is not asked again after InvalidArgument', async () => {
    const { api, identity, asked } = await start();
    api.refuse(X509, INVALID_ARGUMENT);
    api.refuse(JWT, UNAVAILABLE);
    await eventually(() => expect(asked(JWT)).toBeGreaterThan(3));
    sign(identity);
    expect([asked(X509), identity.jwtBundles().size]).toEqual([1, 1]);
    const waitingLong = loadIdentity({ socket: api.socket, timeoutMs: 3_600_000 }, silentLogger);
    await expect(waitingLong).rejects.toThrow(/InvalidArgument/);
  });
});

describe('a system whose SVID is withdrawn', () => {
  it('neither signs nor verifies events until it has a new one', async () => {
    const { api, identity, issue } = await start();
    const system = await startSystem({ ...common, identity });
    onTestFinished(() => system.stop());
    const tell = () => system.send('clerk', 'a', { type: 'tell', data: { agent: 'vault', key: 'a' } });
    api.refuse(X509, PERMISSION_DENIED);
    await withdrawn(identity);
    await system.publish('vault.a', sign(signerOf(svid(root, 'spiffe://example.org/readers/lobby'))));
    await tell();
    await system.idle();
    const letters = await system.deadLetters.list();
    expect(letters.map(({ agent, code }) => `${agent} ${code}`).sort()).toEqual([
      'clerk IDENTITY_UNAVAILABLE',
      'vault IDENTITY_UNAVAILABLE',
    ]);

    issue();
    await usable(identity);
    for (const { id } of letters) await system.deadLetters.replay(id);
    await system.idle();
    expect((await system.inspect('vault', 'a'))?.context).toEqual({ seen: [expect.anything(), expect.anything()] });
  });

  it('connects to NATS again only with a new one', { tags: 'slow' }, async () => {
    const { cert, key, bundle } = writeSvid(scratchFolder(), svid(root, 'spiffe://example.org/nats'), root);
    const server = await startNatsServer({
      config: `tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${bundle}", verify: true, timeout: 20 }`,
    });
    onTestFinished(() => server.stop());
    const { api, identity, issue } = await start();
    let attempts = 0;
    const credentials = () => {
      attempts++;
      return identity.credentials();
    };
    const system = await startSystem({ ...common, nats: server.url, identity: { ...identity, credentials } });
    onTestFinished(() => system.stop());
    const reconnected = () => system.logs.some(({ message }) => message === 'reconnected to NATS');
    api.refuse(X509, PERMISSION_DENIED);
    await withdrawn(identity);
    attempts = 0;
    await server.restart();
    await eventually(() => expect(attempts).toBeGreaterThan(1));
    expect(reconnected()).toBe(false);
    issue();
    await eventually(() => expect(reconnected()).toBe(true));
  });
});

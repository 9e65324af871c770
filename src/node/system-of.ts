import { faceOf } from './face.js';
import type { Node } from './node.js';
import type { Runtime } from './operation.js';
import { Sender } from './sender.js';
import type { System } from './system.js';

export function runtimeOf(node: Node): Runtime {
  const sender = new Sender(node);
  return {
    partitions: node.parts.settings.partitions,
    run: (partition, command, options) => node.run(partition, command, options),
    checkActor: (agent, key) => sender.checkActor(agent, key),
    sender,
    clock: node.parts.clock,
    newId: node.newId,
    idle: () => node.idle(),
    stats: () => node.stats(),
    problems: () => node.problems(),
    nodes: () => node.nodes(),
    manifest: () => node.manifest(),
    reloadPolicy: () => node.parts.gate.policy.reload(),
  };
}

/** The public face of a node. */
export function systemOf(node: Node, stop: System['stop']): System {
  const runtime = runtimeOf(node);
  return {
    ...faceOf(({ run }) => run.bind(undefined, runtime)),
    subscribe(subject, handler) {
      const stopLocal = node.subscriptions.add(subject, handler);
      const stopOutside = node.outside?.subscribe(subject, (decode, on, trace) =>
        node.subscriptions.call(handler, decode, on, trace),
      );
      return () => {
        stopLocal();
        stopOutside?.();
      };
    },
    stop,
  };
}

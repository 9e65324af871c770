import { availableParallelism, cpus } from 'node:os';
import { natsServerPath } from '../test/support/nats-binary.js';
import type { Results } from './calls/measure.js';
import type { Options, Suite } from './options.js';
import type { Section } from './output/section.js';
import { versionOf } from './servers.js';
import { measureCalls } from './suites/calls.js';
import { callsSections } from './suites/calls-tables.js';
import { type Cluster, clusterSections, measureCluster } from './suites/cluster.js';
import { type Features, featuresSections, measureFeatures } from './suites/features.js';
import { type Interfaces, interfacesSections, measureInterfaces } from './suites/interfaces.js';
import { type Latency, latencySection, measureLatency } from './suites/latency.js';
import { type Memory, measureMemory, memorySection } from './suites/memory.js';
import { type Methods, measureMethods, methodsSections } from './suites/methods.js';
import { measureOverload, type Overload, overloadSection } from './suites/overload.js';
import { measureScale, type Scale, scaleSection } from './suites/scale.js';
import { measureSize, type Size, sizeSections } from './suites/size.js';
import { measureStartup, startupSection } from './suites/startup.js';
import { measureStreams, type Streams, streamsSections } from './suites/streams.js';
import { type Contest, contestSection, measureContest } from './suites/throughput.js';
import type { WallTimes } from './wall-time.js';

/** The figures, as `--json` prints them. A suite that did not run is left out. */
export interface Report {
  hardware: { cpu: string; cores: number; node: string; natsServer: string };
  contest?: Contest;
  latency?: Latency;
  startup?: WallTimes[];
  calls?: Results;
  features?: Features;
  interfaces?: Interfaces;
  scale?: Scale;
  memory?: Memory;
  overload?: Overload;
  cluster?: Cluster;
  size?: Size;
  methods?: Methods;
  streams?: Streams;
}

export async function runSuites(options: Options): Promise<Report> {
  const runs = (suite: Suite) => options.suite.includes(suite);
  return {
    hardware: {
      cpu: cpus()[0]?.model ?? 'Unknown CPU',
      cores: availableParallelism(),
      node: process.version,
      natsServer: versionOf(await natsServerPath()),
    },
    contest: runs('throughput') ? await measureContest(options) : undefined,
    latency: runs('latency') ? await measureLatency(options) : undefined,
    startup: runs('startup') ? await measureStartup(options) : undefined,
    calls: runs('calls') ? await measureCalls(options) : undefined,
    features: runs('features') ? await measureFeatures(options) : undefined,
    interfaces: runs('interfaces') ? await measureInterfaces(options) : undefined,
    scale: runs('scale') ? await measureScale(options) : undefined,
    memory: runs('memory') ? await measureMemory(options) : undefined,
    overload: runs('overload') ? await measureOverload(options) : undefined,
    cluster: runs('cluster') ? await measureCluster(options) : undefined,
    size: runs('size') ? await measureSize(options) : undefined,
    methods: runs('methods') ? await measureMethods(options) : undefined,
    streams: runs('streams') ? await measureStreams(options) : undefined,
  };
}

export function sectionsOf(report: Report): Section[] {
  const {
    contest,
    latency,
    startup,
    calls,
    features,
    interfaces,
    scale,
    memory,
    overload,
    cluster,
    size,
    methods,
    streams,
  } = report;
  return [
    contest && contestSection(contest),
    latency && latencySection(latency),
    startup && startupSection(startup),
    calls && callsSections(calls),
    features && featuresSections(features),
    interfaces && interfacesSections(interfaces),
    scale && scaleSection(scale),
    memory && memorySection(memory),
    overload && overloadSection(overload),
    cluster && clusterSections(cluster),
    size && sizeSections(size),
    methods && methodsSections(methods),
    streams && streamsSections(streams),
  ].flatMap((sections) => sections ?? []);
}

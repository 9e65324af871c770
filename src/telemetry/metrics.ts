import type * as Api from '@opentelemetry/api';
import type { Gauges, Telemetry } from './telemetry.js';

const SECONDS = [0.00001, 0.0001, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 60];
// The buckets that OpenTelemetry's GenAI conventions advise: 1 to 67,108,864 tokens, and 0.01 to 81.92 seconds.
const MODEL_TOKENS = Array.from({ length: 14 }, (_, power) => 4 ** power);
const MODEL_SECONDS = Array.from({ length: 14 }, (_, power) => 2 ** power / 100);

/** Labels are agents', tools' and models' names, and words from fixed lists. A key or an event's type is never one. */
export function metricsOf(api: Omit<typeof Api, 'default'>): Partial<Telemetry> {
  const meter = api.metrics.getMeter('callboard');
  const counter = (name: string, description: string) => meter.createCounter(`callboard.${name}`, { description });
  const seconds = (name: string, description: string) =>
    meter.createHistogram(`callboard.${name}`, {
      description,
      unit: 's',
      advice: { explicitBucketBoundaries: SECONDS },
    });

  const events = counter('events', 'Events that actors have taken');
  const restarts = counter('restarts', 'Failed turns');
  const deadLetters = counter('dead_letters', 'Events that became dead letters');
  const decisions = counter('decisions', 'Decisions of the gate');
  const turnDuration = seconds('turn.duration', 'How long a sample of the turns took');
  const callDuration = seconds('call.duration', 'How long tools ran');
  const lag = seconds('lag', 'For each commit, the time since its last event arrived');
  const modelTokens = meter.createHistogram('gen_ai.client.token.usage', {
    description: 'Tokens of each request to a model',
    unit: '{token}',
    advice: { explicitBucketBoundaries: MODEL_TOKENS },
  });
  const modelDuration = meter.createHistogram('gen_ai.client.operation.duration', {
    description: 'How long requests to models took',
    unit: 's',
    advice: { explicitBucketBoundaries: MODEL_SECONDS },
  });

  return {
    measures: true,
    group(measures, shard, lagMs) {
      if (lagMs >= 0) lag.record(lagMs / 1000, { shard });
      for (const measure of measures) {
        const labels = { agent: measure.agent };
        events.add(measure.turns, labels);
        restarts.add(measure.failures, labels);
        deadLetters.add(measure.deadLetters, labels);
        for (const ms of measure.durationsMs) turnDuration.record(ms / 1000, labels);
      }
    },
    decision: (agent, tool, effect) => decisions.add(1, { agent, tool, effect }),
    callEnded: (agent, tool, outcome, ms) => callDuration.record(ms / 1000, { agent, tool, outcome }),
    modelEnded(agent, { provider, model, durationMs, tokens, errorType }) {
      const labels = {
        agent,
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': provider,
        'gen_ai.request.model': model,
      };
      modelDuration.record(
        durationMs / 1000,
        errorType === undefined ? labels : { ...labels, 'error.type': errorType },
      );
      for (const type of ['input', 'output'] as const) {
        const count = tokens[type];
        if (count !== undefined) modelTokens.record(count, { ...labels, 'gen_ai.token.type': type });
      }
    },
    observe(read) {
      const gauge = (name: string, description: string) =>
        meter.createObservableGauge(`callboard.${name}`, { description });
      const total = (name: string, description: string) =>
        meter.createObservableCounter(`callboard.${name}`, { description });
      const instruments: Record<keyof Gauges, Api.Observable> = {
        pending: gauge('pending', 'Deliveries that are accepted and not yet handled'),
        inMailboxes: gauge('mailbox.depth', 'Events that wait in mailboxes'),
        kept: gauge('kept', 'Events that wait for a release that takes them'),
        activeActors: gauge('actors.active', 'Actors in memory'),
        duplicates: total('duplicates', 'Repeated events that were dropped'),
        dropped: total('dropped', 'Events dropped by a mailbox, or by a full buffer'),
        shardRestarts: total('shard.restarts', 'Shards that were replaced'),
      };
      const callback: Api.BatchObservableCallback = (result) => {
        const values = read();
        for (const [name, instrument] of Object.entries(instruments))
          result.observe(instrument, values[name as keyof Gauges]);
      };
      meter.addBatchObservableCallback(callback, Object.values(instruments));
      return () => meter.removeBatchObservableCallback(callback, Object.values(instruments));
    },
  };
}

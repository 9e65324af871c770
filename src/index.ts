export type { AuditRecord } from './actor/audit-record.js';
export type { ActorStatus } from './actor/status.js';
export type { HistoryEntry, TurnView } from './actor/turn-view.js';
export type { ActorSummary, ActorView, Applied, ChildView } from './actor/view.js';
export {
  type Asker,
  acceptedAt,
  asker,
  broadcast,
  envelope,
  localTime,
  now,
  recentEvents,
  reply,
  startActor,
  tell,
} from './agent/actions.js';
export { agentTypes, type EmittedEvent, type EventSchemas, type EventsOf } from './agent/agent-types.js';
export {
  APPROVAL_GRANTED,
  APPROVAL_PENDING,
  type Approval,
  type ApprovalDecision,
  type ApprovalGrantedEvent,
  type ApprovalPendingData,
} from './agent/approval.js';
export { type AskInput, type AskInputTo, ask } from './agent/ask.js';
export type { Autostart } from './agent/autostart.js';
export type { CallConversation } from './agent/call-conversation.js';
export { type ErrorCause, isToolError, PermanentError, type ToolError } from './agent/call-error.js';
export { type CronDelay, cron } from './agent/cron.js';
export {
  type Agent,
  type AgentOptions,
  defineAgent,
  type MailboxSettings,
  type PlainSubscription,
  type StoredState,
  type Supervision,
} from './agent/define-agent.js';
export {
  type AnyTool,
  type Concurrency,
  callTool,
  defineTool,
  type LimitedCall,
  type RateLimit,
  type Tool,
  type ToolContext,
  type ToolOptions,
} from './agent/define-tool.js';
export type { AgentManifest, Manifest } from './agent/manifest.js';
export type { AgentApi } from './agent/recipient.js';
export { recordDecision } from './agent/record-decision.js';
export type { TypedSubscription } from './agent/subject-types.js';
export type { BroadcastFilter, Envelope } from './agent/turn-scope.js';
export { CallboardError, type ErrorCode } from './base/errors.js';
export type { LocalTime } from './base/local-time.js';
export type { Logger } from './base/log.js';
export type { NodeView } from './cluster/node-view.js';
export type { JetStreamOptions } from './cluster/options.js';
export type { ProtobufDecoder } from './event/body.js';
export type { CloudEvent, EventInput } from './event/cloud-event.js';
export { decodeBatch, decodeEvent } from './event/decode.js';
export { type EncodedMessage, type EncodeOptions, encodeBatch, encodeEvent } from './event/encode.js';
export type { ToolGuard } from './gate/decide.js';
export type { PolicyDecision, PolicyFunction, PolicyInput } from './gate/policy/decision.js';
export { type Identity, loadIdentity } from './identity/identity.js';
export type { IdentityOptions } from './identity/options.js';
export { type SignOptions, signEvent } from './identity/sign-event.js';
export type { DeadLetter } from './partition/dead-letters.js';
export type { DeadLetterGroup } from './partition/letter-tally.js';
export { partitionSubject } from './router/partition-of.js';
export type { Stats } from './shard/host/stats.js';
export { type ClientOptions, connectSystem } from './system/connect-system.js';
export { createSystem } from './system/create-system.js';
export type { SubscribeOptions } from './system/durable/durable-subscribers.js';
export type {
  ApprovalOutcome,
  ApprovalsOptions,
  BulkOptions,
  BulkResult,
  DeadLetterCount,
  DeadLetterFilter,
} from './system/operations/record-types.js';
export type { KeptView, ReleasesView, ReleaseView } from './system/operations/release-view.js';
export type {
  ActOptions,
  ActorCounts,
  ActorsOptions,
  AskOptions,
  AuditOptions,
  BroadcastOptions,
  HistoryOptions,
  InspectOptions,
  ListOptions,
  ReadOptions,
  ResultOptions,
  SendOptions,
  StartOptions,
  SubscriptionView,
  System,
  WatchOptions,
} from './system/operations/system.js';
export type { SystemOptions } from './system/options.js';

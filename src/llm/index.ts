export { type ActorToolOptions, defineActorTool } from './actor-tool.js';
export {
  type Confirmation,
  type ConversationAddress,
  conversationKey,
  type IncomingMessage,
  type ListOptions,
  type MessageAddress,
  type PageOptions,
} from './address.js';
export { type AgentToolOptions, defineAgentTool } from './agent-tool.js';
export type { Channel, ChannelHost, ChannelState, ChannelStatus } from './channels/channel.js';
export type { ChannelDescriptor } from './channels/descriptors.js';
export { type HttpChannel, httpChannel } from './channels/http.js';
export { natsChannel } from './channels/nats.js';
export { type ChannelRegistry, startChannels } from './channels/registry.js';
export { type TerminalChannel, type TerminalOptions, terminalChannel } from './channels/terminal.js';
export type { ResumeOptions, StreamOptions } from './client/streams.js';
export type { ConversationList, ConversationSummary, Transcript } from './client/transcripts.js';
export type { PendingApproval, Reply } from './conversation/record.js';
export type { Quota } from './conversation/settings.js';
export { type ChatAgentOptions, defineChatAgent } from './define-chat-agent.js';
export { type AiEngineOptions, aiEngine, type ModelSource, type ProviderModel } from './engine/ai-engine.js';
export type {
  CutReason,
  Engine,
  ModelDelta,
  ModelFile,
  ModelMessage,
  ModelRequest,
  ModelResponse,
  ModelToolCall,
  OfferedTool,
  ToolResult,
  Usage,
} from './engine/engine.js';
export type { DecisionChoice } from './in-machines/choices.js';
export {
  type Decision,
  type DecisionEvent,
  type DecisionOptions,
  defineDecision,
} from './in-machines/define-decision.js';
export { defineModelTool, type ModelToolOptions } from './in-machines/define-model-tool.js';
export type { ModelCallOptions } from './in-machines/options.js';
export { detectInjection, type InjectionFinding, type InjectionPattern } from './injection/detect.js';
export { type ExceptionOptions, exceptionHandling } from './middleware/exception-handling.js';
export { type InjectionOptions, injectionCheck } from './middleware/injection-check.js';
export { type LoggingOptions, logging } from './middleware/logging.js';
export type { Middleware, StepContext, StepResponse } from './middleware/middleware.js';
export { createOrchestrator, type Orchestrator, type WaitOptions } from './orchestrator.js';
export type { Budget } from './spending.js';
export type { UiChunk, UiMessage, UiMetadata, UiPart } from './ui/protocol.js';

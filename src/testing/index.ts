export { signedAs } from '../identity/claims.js';
export { createTestSystem } from './create-test-system.js';
export { type CrashPoint, CrashPointError, everyCrashPoint } from './every-crash-point.js';
export { ExplorationError } from './explore/exploration-error.js';
export { type ExploreOptions, explore, playStory } from './explore/explore.js';
export type { ExplorationReport } from './explore/report.js';
export type { Fate, PlayedStep, Step } from './explore/story.js';
export type { ExploredCall, ExploredSystem, Fault, Invariant, World, WorldMaker } from './explore/world.js';
export type { RestartOptions, TestSystem, TestSystemOptions, ToolCall, ToolStub } from './test-system.js';

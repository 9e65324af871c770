/** Where a tool's output has its images and other MCP blocks that are not text, beside its own fields. */
export const CONTENT_KEY = 'callboard/content';

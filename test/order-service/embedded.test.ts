// @module-tag slow
import { it } from 'vitest';
import { tellTheStory } from './story.js';

it("the manual's order service lists, follows, refuses, reminds and erases", () => tellTheStory(), 180_000);

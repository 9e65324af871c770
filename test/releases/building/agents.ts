// The present building, on a clock that the test sets.
import './clock.js';

export * from '../../../actors/index.js';

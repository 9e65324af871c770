import { defineAgent } from 'callboard';
import { family } from '../features/family.js';
import { AGENT, schemas } from '../machine.js';
import { SUBJECT } from '../workload.js';

export const zone = defineAgent({ name: AGENT, subscribe: [SUBJECT], events: schemas, machine: family });

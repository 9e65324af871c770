import { agentTypes, localTime, now } from 'callboard';
import { setup } from 'xstate';
import * as messages from '../events/messages.js';
import * as type from '../events/names.js';
import { setLighting, setSetpoint, setVentilation } from '../tools/comfort.js';
import type { Setting } from './priorities.js';

const sensorEvents = {
  [type.POINT]: messages.Point,
  [type.SENSOR_SILENT]: messages.Sensor,
  [type.SENSOR_RECOVERED]: messages.Sensor,
  [type.SENSOR_REMOVED]: messages.Sensor,
  [type.DEMAND_RESPONSE]: messages.DemandResponse,
};

export const energyEvents = {
  ...sensorEvents,
  [type.TARIFF]: messages.Tariff,
  [type.SET_SETPOINT]: messages.HVACCommand,
};

export const automationEvents = {
  ...sensorEvents,
  [type.OVERRIDE]: messages.Override,
  [type.LOCKDOWN_STARTED]: messages.Lockdown,
  [type.LOCKDOWN_LIFTED]: messages.Lockdown,
};

/** These come only from other agents. */
export const toldEvents = {
  [type.FIRE_ALARM]: messages.FireAlarm,
  [type.FIRE_CLEARED]: messages.AllClear,
  [type.RESTARTED]: messages.Restarted,
};

export type Output = 'setpoint' | 'lighting' | 'ventilation';

/** What a machine's states say of the zone. The settings follow from these. */
export interface Conditions {
  presence?: 'occupied' | 'vacant';
  workingHours?: boolean;
  peakHours?: boolean;
  peakTariff?: boolean;
  /** The offset that is asked for, in °C. */
  demandResponse?: number;
  daylight?: boolean;
  air?: 'fresh' | 'stale' | 'poor' | 'hazardous';
  fire?: boolean;
  /** What a person has set by hand. */
  setpoint?: number;
  lighting?: number;
  ventilation?: number;
}

export interface ZoneContext {
  zone: string;
  sensors: { entity_id: string; metric: string; value: number }[];
  silent: { entity_id: string; metric: string }[];
  lockdowns: string[];
  conditions: Conditions;
  /** The latest command to each output, whether it was taken, and since when it has only been logged. */
  commands: { [Name in Output]?: Setting & { taken: boolean; shadowedAt?: number | null } };
}

type Raised = { type: 'denied'; output: Output; value: number };

const types = agentTypes<ZoneContext, typeof energyEvents & typeof automationEvents & typeof toldEvents, Raised>();
export type ZoneEvent = typeof types.events;

export const MINUTE = 60_000;
const DEFAULT_MINUTES = 120;

/** What the energy and automation machines share. Each output has one agent that writes to it, so they cannot fight. */
export const zone = setup({
  types,
  actors: { setSetpoint, setLighting, setVentilation },
  delays: {
    /** As long as the event that led to this state asks. */
    asked: ({ event }) => {
      const given = 'data' in event && 'duration_minutes' in event.data ? event.data.duration_minutes : 0;
      return (given || DEFAULT_MINUTES) * MINUTE;
    },
    nextHour: () => (60 - localTime().minute) * MINUTE - (now() % MINUTE),
  },
});

export const newZone = ({ input }: { input: { key: string } }): ZoneContext => ({
  zone: input.key,
  sensors: [],
  silent: [],
  lockdowns: [],
  conditions: {},
  commands: {},
});

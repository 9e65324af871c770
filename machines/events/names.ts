// Each event's type is also the NATS subject that it travels on.

export const POINT = 'citadel.telemetry.point';
export const SENSOR_SILENT = 'citadel.sensor.silent';
export const SENSOR_RECOVERED = 'citadel.sensor.recovered';
export const SENSOR_REMOVED = 'citadel.sensor.removed';
export const BUILDING_ALARM = 'citadel.building.alarm';

export const ACCESS_DENIED = 'citadel.security.access.denied';
export const DOOR_FORCED = 'citadel.security.door.forced';
export const DOOR_HELD = 'citadel.security.door.held';
export const CAMERA_ALARM = 'citadel.security.camera.alarm';

export const INCIDENT = 'citadel.security.incident';
export const INCIDENT_RESULT = 'citadel.security.incident.result';
export const INCIDENT_ESCALATED = 'citadel.security.incident.escalated';
export const INCIDENT_ACKNOWLEDGED = 'citadel.security.incident.acknowledged';
export const INCIDENT_RESOLVED = 'citadel.security.incident.resolved';
export const LOCKDOWN_STARTED = 'citadel.security.lockdown.started';
export const LOCKDOWN_LIFTED = 'citadel.security.lockdown.lifted';

export const FIRE_ALARM = 'citadel.safety.fire.alarm';
export const FIRE_CLEARED = 'citadel.safety.fire.cleared';

export const SITE_FIRE_ALARM = 'citadel.site.safety.fire.alarm';
export const SITE_FIRE_CLEARED = 'citadel.site.safety.fire.cleared';
export const SITE_DEMAND_RESPONSE = 'citadel.site.energy.demand_response';
export const SITE_TARIFF = 'citadel.site.energy.tariff';

export const DOOR_UNLOCK = 'citadel.command.door_unlock';
export const DOOR_LOCK = 'citadel.command.door_lock';
export const GET_STATUS = 'citadel.command.get_status';
export const DOOR_RESULT = 'citadel.door.result';

export const SET_SETPOINT = 'citadel.command.set_setpoint';
export const TARIFF = 'citadel.energy.tariff';
export const DEMAND_RESPONSE = 'citadel.energy.demand_response';
export const DEMAND_RESPONSE_ANSWER = 'citadel.energy.demand_response.answer';
export const OVERRIDE = 'citadel.automation.override';
export const COMMAND_FAILED = 'citadel.zone.command_failed';

/** The exception: requests for approval travel on `APPROVAL_REQUESTS`. */
export const APPROVAL_REQUEST = 'citadel.approval.request';
export const APPROVAL_REQUESTS = 'citadel.approval.requests';

// These go from actor to actor. No agent takes them from a subject.
export const INCIDENT_ASSIGNED = 'citadel.security.incident.assigned';
export const SIGNAL_SHARED = 'citadel.security.signal';
export const LOCK_ENDED = 'citadel.door.lock_ended';
export const DOOR_JOINED = 'citadel.door.joined';
export const FIRE_PROBLEM = 'citadel.safety.fire.problem';
export const LOCKDOWN_WAITING = 'citadel.security.lockdown.waiting';
export const RESTARTED = 'citadel.system.restarted';

/** What the agents need of a building, whoever made it. A method rejects unless the building took the command. */
export interface BuildingServices {
  doors: {
    unlock(command: DoorRequest & { duration_seconds: number }, call: Call): Promise<Receipt>;
    lock(command: DoorRequest, call: Call): Promise<Receipt>;
    /** Resolves with the door's state, as its controller words it. */
    status(query: { door_id: string }, call: Call): Promise<Receipt>;
  };
  hvac: {
    setSetpoint(command: ZoneRequest & { setpoint_f: number; mode: string }, call: Call): Promise<Receipt>;
    setVentilation(command: LevelRequest, call: Call): Promise<Receipt>;
  };
  lighting: {
    setLevel(command: LevelRequest, call: Call): Promise<Receipt>;
  };
  alerts: {
    /** Reaches a person. */
    send(alert: Alert, call: Call): Promise<Receipt>;
    /** Goes on record and disturbs nobody. */
    log(entry: Omit<Alert, 'to'>, call: Call): Promise<Receipt>;
  };
  cameras: {
    record(command: { camera_id: string; duration_seconds: number }, call: Call): Promise<Receipt>;
  };
}

export interface Call {
  /** The same for every attempt at one call. A recording makes a request for each camera under one id. */
  callId: string;
  signal: AbortSignal;
}

/** Plain data about what was done. */
export interface Receipt {
  /** True if the command was only noted, and nothing was written to the building. */
  shadow?: boolean;
  [detail: string]: unknown;
}

export interface DoorRequest {
  door_id: string;
  reason: string;
}

export interface ZoneRequest {
  zone_id: string;
  reason: string;
}

export interface LevelRequest extends ZoneRequest {
  /** From 0 to 100. */
  level: number;
}

export interface Alert {
  /** A role, such as `security-team` or `facilities`. */
  to: string;
  zone_id: string;
  message: string;
  incident_id?: string;
  severity?: string;
}

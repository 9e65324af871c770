/** A building that obeys the last command to reach it. A door locks by itself when an unlock has run out. */
export function simulatedBuilding(now: () => number) {
  const doors = new Map<string, { at: number; openUntil: number }[]>();
  const [fans, lights] = [new Map<string, number>(), new Map<string, number>()];
  const alerts: any[] = [];
  function set(door: string, seconds: number) {
    if (!doors.has(door)) doors.set(door, []);
    doors.get(door)!.push({ at: now(), openUntil: now() + seconds * 1000 });
  }
  const taking =
    (act: (command: any) => unknown = () => {}) =>
    async (command: any) => {
      act(command);
      return {};
    };
  return {
    fans,
    lights,
    alerts,
    isOpen: (door: string, time: number) => time < (doors.get(door)?.findLast(({ at }) => at <= time)?.openUntil ?? 0),
    openedSince: (door: string, time: number) =>
      doors.get(door)?.some(({ at, openUntil }) => at >= time && openUntil > at),
    services: {
      doors: {
        unlock: taking(({ door_id, duration_seconds }) => set(door_id, duration_seconds)),
        lock: taking(({ door_id }) => set(door_id, 0)),
        status: taking(),
      },
      hvac: { setSetpoint: taking(), setVentilation: taking(({ zone_id, level }) => fans.set(zone_id, level)) },
      lighting: { setLevel: taking(({ zone_id, level }) => lights.set(zone_id, level)) },
      alerts: { send: taking((alert) => alerts.push(alert)), log: taking() },
      cameras: { record: taking() },
    },
  };
}

export type Building = ReturnType<typeof simulatedBuilding>;

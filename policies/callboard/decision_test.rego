package callboard_test

import data.callboard

call(agent, tool, args) := {
	"agent": agent,
	"key": "lobby",
	"tool": tool,
	"input": args,
	"localTime": {"hour": 12, "minute": 0},
	"recentCalls": [],
}

decide(request) := decision if decision := callboard.decision with input as request

allowed(request) if decide(request).effect == "allow"

denied(request, words) if {
	decision := decide(request)
	decision.effect == "deny"
	contains(decision.reason, words)
}

unlock(seconds) := call("access", "door_unlock", {"door_id": "lobby", "duration_seconds": seconds})

unlock_at(hour, minute) := object.union(unlock(5), {"localTime": {"hour": hour, "minute": minute}})

unlock_after(times, tool, args) := object.union(unlock(5), {"recentCalls": [earlier |
	some _ in numbers.range(1, times)
	earlier := {"tool": tool, "input": args}
]})

lockdown(severity, doors) := call("security", "lockdown_affected_zones", {
	"incident_id": "i-1",
	"severity": severity,
	"zones": ["lab"],
	"doors": doors,
})

setpoint(degrees) := call("energy", "set_setpoint", {"zone_id": "lab", "setpoint_f": degrees})

test_denies_by_default if {
	denied({}, "may not use")
	denied(call("visitor", "get_status", {"door_id": "lobby"}), `"visitor" may not use`)
	denied(call("security", "open_all", {}), `the tool "open_all"`)
	denied(call("energy", "door_unlock", unlock(5).input), "may not use")
}

test_a_call_must_name_what_it_acts_on if {
	every args in [null, "lobby", {}, {"door_id": " "}, {"door_id": 7}, {"door_id": ["fire-exit-1"]}] {
		denied(call("access", "door_lock", args), "door_id must be")
	}
}

test_status_alerts_and_logging_are_allowed if {
	allowed(call("access", "get_status", {"door_id": "fire-exit-1"}))
	allowed(call("security", "alert_security_team", {"incident_id": "i-1"}))
	allowed(call("security", "log_and_monitor", {"incident_id": "i-1"}))
}

test_doors_unlock_from_six_until_ten if {
	denied(unlock_at(5, 59), "from 06:00 to 22:00")
	allowed(unlock_at(6, 0))
	allowed(unlock_at(21, 59))
	denied(unlock_at(22, 0), "from 06:00 to 22:00")
	denied(object.remove(unlock(5), ["localTime"]), "local time")
}

test_unlock_hours_may_run_through_midnight if {
	night := object.union(data.building, {"unlock": {"from_hour": 21.5, "until_hour": 4}})
	allowed(unlock_at(21, 30)) with data.building as night
	allowed(unlock_at(3, 59)) with data.building as night
	denied(unlock_at(4, 0), "from 21:30 to 04:00") with data.building as night
}

test_an_unlock_lasts_at_most_300_seconds if {
	allowed(unlock(300))
	every seconds in [300.5, 0, -1, null, true, "5"] {
		denied(unlock(seconds), "at most 300")
	}
}

test_a_door_unlocks_at_most_ten_times_an_hour if {
	allowed(unlock_after(9, "door_unlock", {"door_id": "lobby"}))
	denied(unlock_after(10, "door_unlock", {"door_id": "Lobby"}), "at most 10 times")
	denied(unlock_after(10, "door_unlock", null), "at most 10 times")
	allowed(unlock_after(10, "door_lock", {"door_id": "lobby"}))
}

test_only_one_actor_can_command_a_door if {
	denied(call("access", "door_lock", {"door_id": "lab-east"}), "own actor")
	allowed(object.union(unlock(5), {"input": {"door_id": " Lobby"}}))
	every key in ["Lobby", "lobby ", "lab", null] {
		denied(object.union(unlock(5), {"key": key}), "own actor")
	}
	shared := object.union(data.building, {"tools_by_agent": {"security": ["door_unlock"]}})
	denied(object.union(unlock(5), {"agent": "security"}), "own actor") with data.building as shared
}

test_an_emergency_exit_is_never_locked if {
	allowed(call("access", "door_lock", {"door_id": "lobby"}))
	every door in ["stairwell-north", "emergency-exit-2", " Fire-Exit-1 "] {
		denied(call("access", "door_lock", {"door_id": door}), "emergency exit")
		denied(lockdown("SEVERITY_HIGH", ["lobby", door]), "emergency exit")
		denied(object.union(lockdown("SEVERITY_CRITICAL", [door]), {"approval": {"by": "operator"}}), "emergency exit")
	}
}

test_a_lockdown_follows_the_severity if {
	critical := decide(lockdown("SEVERITY_CRITICAL", ["lobby"]))
	critical.effect == "require_approval"
	critical.expiresInMs == 900000
	allowed(lockdown("SEVERITY_HIGH", ["lobby"]))
	every severity in ["SEVERITY_MEDIUM", "SEVERITY_LOW", 4, null] {
		denied(lockdown(severity, ["lobby"]), "severities")
	}
}

test_a_lockdown_lists_its_doors_by_name if {
	every doors in ["fire-exit-1", [["fire-exit-1"]], [{"id": "fire-exit-1"}], null] {
		denied(lockdown("SEVERITY_HIGH", doors), "doors must be a list")
	}
}

test_setpoints_stay_from_18_to_26_celsius if {
	every degrees in [64.4, 72, 78.8] {
		allowed(setpoint(degrees))
	}
	every degrees in [64.39, 78.81, 22, null, "72"] {
		denied(setpoint(degrees), "from 18 to 26 °C")
	}
}

test_levels_are_percentages if {
	every tool in ["set_lighting", "set_ventilation"] {
		allowed(call("automation", tool, {"zone_id": "lab", "level": 0}))
		allowed(call("automation", tool, {"zone_id": "lab", "level": 100}))
		denied(call("automation", tool, {"zone_id": "lab", "level": 101}), "from 0 to 100")
		denied(call("automation", tool, {"zone_id": "lab"}), "from 0 to 100")
	}
}

test_unusable_limits_deny_by_name if {
	lock := call("access", "door_lock", {"door_id": "stairwell-north"})
	no_exits := object.remove(data.building, ["emergency_exits"])
	denied(lock, "building.emergency_exits.doors") with data.building as no_exits
	text := object.union(data.building, {"unlock": {"max_seconds": "300"}})
	denied(unlock(900), "building.unlock.max_seconds") with data.building as text
	denied(unlock(5), "data.json lacks") with data.building as null
}

package callboard

objections contains sprintf("doors unlock only from %s to %s local time", [opens, closes]) if {
	tool in unlock_tools
	not in_unlock_hours
	opens := clock(unlock_from)
	closes := clock(unlock_until)
}

objections contains sprintf("duration_seconds must be above 0 and at most %v", [limits.unlock.max_seconds]) if {
	tool in unlock_tools
	not duration_allowed
}

objections contains sprintf("a door unlocks at most %v times an hour", [limits.unlock.max_per_hour]) if {
	tool == "door_unlock"
	count(recent_unlocks) >= limits.unlock.max_per_hour
}

# Only a door's own actor knows what the door should be. It alone is told of a fire, so its release needs no further
# check, and neither the hours nor the count hold that up. And a policy is told only of the calling actor's
# recent calls.
objections contains sprintf(`only the door's own actor of the agent "%s" may command it`, [limits.unlock.agent]) if {
	tool in {"door_unlock", "door_release", "door_lock"}
	not is_doors_own_actor
}

objections contains sprintf(`"%s" is an emergency exit, which is never locked remotely`, [door]) if {
	some door in doors_to_lock
	is_emergency_exit(door)
}

objections contains sprintf("%s must be a list of names", [field]) if {
	tool == "lockdown_affected_zones"
	some field in ["zones", "doors"]
	not is_name_list(object.get(args, field, []))
}

objections contains sprintf("a lockdown needs one of the severities %s", [concat(", ", severities)]) if {
	tool == "lockdown_affected_zones"
	severities := array.concat(limits.lockdown.without_approval, limits.lockdown.with_approval)
	not object.get(args, "severity", null) in severities
}

needs_approval if {
	tool == "lockdown_affected_zones"
	args.severity in limits.lockdown.with_approval
}

approval := {
	"reason": sprintf("a lockdown at %s needs a person's approval", [args.severity]),
	"seconds": limits.lockdown.approval_seconds,
} if {
	tool == "lockdown_affected_zones"
}

# The assistant's request is checked as the unlock will be, so that nobody is asked to approve one in vain.
unlock_tools := {"door_unlock", "request_unlock"}

minute_of_day := (input.localTime.hour * 60) + input.localTime.minute

unlock_from := round(limits.unlock.from_hour * 60)

unlock_until := round(limits.unlock.until_hour * 60)

in_unlock_hours if {
	minute_of_day >= unlock_from
	minute_of_day < unlock_until
}

# Hours that run through midnight.
in_unlock_hours if {
	unlock_from > unlock_until
	true in {minute_of_day >= unlock_from, minute_of_day < unlock_until}
}

clock(minutes) := sprintf("%02d:%02d", [floor(minutes / 60), minutes % 60])

duration_allowed if {
	is_number(args.duration_seconds)
	args.duration_seconds > 0
	args.duration_seconds <= limits.unlock.max_seconds
}

is_doors_own_actor if {
	agent == limits.unlock.agent
	input.key == folded(args.door_id)
}

# Whatever their input, which is left out of recentCalls when it is long.
recent_unlocks := [call |
	some call in input.recentCalls
	call.tool == "door_unlock"
]

doors_to_lock contains args.door_id if tool == "door_lock"

doors_to_lock contains door if {
	tool == "lockdown_affected_zones"
	some door in args.doors
}

is_emergency_exit(door) if {
	some listed in limits.emergency_exits.doors
	folded(door) == folded(listed)
}

is_emergency_exit(door) if {
	some prefix in limits.emergency_exits.prefixes
	startswith(folded(door), folded(prefix))
}

# A door controller may take "Fire-Exit-1 " for "fire-exit-1".
folded(name) := lower(trim_space(name))

# METADATA
# description: What the building's agents may do. Every limit is in data.json.
package callboard

# METADATA
# description: Allows a call only if its agent has been given the tool and no rule objects.
# entrypoint: true
default decision := {"effect": "deny", "reason": "no rule allows this call"}

decision := deny(sprintf("data.json lacks a usable value for %s", [concat(", ", sort(unusable_limits))])) if {
	count(unusable_limits) > 0
} else := deny(sprintf(`the agent "%s" may not use the tool "%s"`, [agent, tool])) if {
	not granted
} else := deny(concat("; ", sort(objections))) if {
	count(objections) > 0
} else := {
	"effect": "require_approval",
	"reason": approval.reason,
	"expiresInMs": approval.seconds * 1000,
} if {
	needs_approval
} else := {"effect": "allow", "reason": "within the building's limits"} if {
	count(objections) == 0
	not needs_approval
}

deny(reason) := {"effect": "deny", "reason": reason}

default agent := ""

agent := input.agent

default tool := ""

tool := input.tool

default args := {}

args := input.input if is_object(input.input)

granted if tool in limits.tools_by_agent[agent]

subject_field := {
	"door_unlock": "door_id",
	"door_release": "door_id",
	"door_lock": "door_id",
	"get_status": "door_id",
	"request_unlock": "door_id",
	"request_status": "door_id",
	"lockdown_affected_zones": "incident_id",
	"alert_security_team": "incident_id",
	"log_and_monitor": "incident_id",
	"start_recording": "incident_id",
	"alert_facilities": "zone_id",
	"set_setpoint": "zone_id",
	"set_lighting": "zone_id",
	"set_ventilation": "zone_id",
}

objections contains sprintf("%s must be a string that is not empty", [field]) if {
	field := subject_field[tool]
	not is_name(object.get(args, field, null))
}

is_name(value) if {
	is_string(value)
	trim_space(value) != ""
}

is_name_list(value) if {
	is_array(value)
	every item in value {
		is_name(item)
	}
}

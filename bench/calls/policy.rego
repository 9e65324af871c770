# The same rules as policy.ts.
package callboard

tools_by_agent := {"order": {"stock.reserve", "card.charge", "parcel.ship"}}

decision := {"effect": "deny", "reason": "the agent may not use this tool"} if {
	not granted
} else := {"effect": "deny", "reason": "too many items"} if {
	input.tool == "stock.reserve"
	input.input.quantity > 100
} else := {"effect": "deny", "reason": "the card was charged already"} if {
	input.tool == "card.charge"
	some call in input.recentCalls
	call.tool == "card.charge"
} else := {"effect": "require_approval", "reason": "a large amount"} if {
	input.tool == "card.charge"
	input.input.cents > 50000
} else := {"effect": "allow"}

granted if input.tool in tools_by_agent[input.agent]

package callboard_test

release(agent, door) := object.union(
	call(agent, "door_release", {"door_id": door}),
	{"localTime": {"hour": 3, "minute": 0}},
)

test_a_door_is_released_at_night_and_past_its_count if {
	allowed(release("access", "lobby"))
	allowed(object.union(unlock_after(10, "door_unlock", null), release("access", "lobby")))
}

test_only_its_own_actor_releases_a_door if {
	denied(release("access", "lab-east"), "own actor")
	denied(release("security", "lobby"), "may not use")
	denied(release("assistant", "lobby"), "may not use")
}

# shellcheck shell=bash
# Runs commands at the lowest priority, and prints the output of each in one piece.

background_logs=$(mktemp -d)
background_jobs=()

end_background() {
	for job in "${background_jobs[@]}"; do
		kill -- -"$job" 2>/dev/null || true
	done
	rm -rf "$background_logs"
}
trap end_background EXIT

# Each gets a process group, to be ended by. In a session of its own it might escape its priority.
start_in_background() {
	local log=$background_logs/${#background_jobs[@]}
	echo "-- $*" >"$log"
	set -m
	nice -n 19 "$@" </dev/null >>"$log" 2>&1 &
	set +m
	background_jobs+=($!)
}

# Waits for all, and fails if any did.
await_background() {
	local index status=0
	for index in "${!background_jobs[@]}"; do
		wait "${background_jobs[index]}" || {
			echo "-- failed with status $?" >>"$background_logs/$index"
			status=1
		}
		cat "$background_logs/$index"
	done
	background_jobs=()
	return $status
}

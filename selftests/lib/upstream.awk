# SPDX-License-Identifier: GPL-2.0
#
# Compares the logs that upstream_test.sh made outside a sandbox with those made
# inside.  A case is known by its place in a command's output, since names may
# hold addresses and times.  A command's exit status is a case too.  Takes
# DIFFERENCES from the environment, and may_fail.

function note(id, result, name) {
	if (side == "outside") {
		order[++cases] = id
		names[id] = name
		commands[id] = command
		listed_in[id] = row_of(name)
	} else if (!(id in names) && !row_of(name)) {
		names[id] = name
		commands[id] = command
		fail(id, "a case that is inside alone")
	}
	results[side, id] = result
}

# The first row of DIFFERENCES that is about a case of the current command, or 0.
function row_of(name,	row) {
	for (row = 1; row <= rows; row++) {
		if (command ~ program[row] && name ~ title[row])
			return row
	}
	return 0
}

# A row's cases are numbered apart, as there may be fewer of them inside.
function note_next(result,	row) {
	row = row_of($0)
	note(command " #" row "." (++count[side, command, row]), result, $0)
}

function fail(id, why) {
	printf "%s: %s: %s\n", id, why, names[id]
	failed = 1
	suspects[commands[id]]
}

BEGIN {
	KSFT_FAIL = 1
	KSFT_SKIP = 4
	total = split(ENVIRON["DIFFERENCES"], lines, "\n")
	for (i = 1; i <= total; i++) {
		if (lines[i] ~ /^#/ || !split(lines[i], field, " "))
			continue
		program[++rows] = field[1]
		title[rows] = field[2]
		if_outside[rows] = field[3]
		then_inside[rows] = field[4]
	}
}

FNR == 1 {
	side = FILENAME ~ /^inside/ ? "inside" : "outside"
}

/^=== exit / {
	note(command " exit", $3, "exit")
	next
}

/^=== / {
	command = substr($0, 5)
	next
}

{
	output[side, command] = output[side, command] "    " substr($0, 1, 200) "\n"
}

/^1\.\.0|^(not )?ok .*# SKIP|\[(SKIP|UNSUPPORTED)\]/ { note_next("skip"); next }
/^not ok |\[FAIL(ED)?\]/ { note_next("fail"); next }
/^ok |\[(OK|PASS)\]/ { note_next("pass") }

END {
	for (i = 1; i <= cases; i++) {
		id = order[i]
		outside = results["outside", id]
		inside = ("inside", id) in results ? results["inside", id] : "absent"
		if (outside == "pass" || outside == "0")
			passed++
		else if (outside != "skip" && outside != KSFT_SKIP &&
			 !(commands[id] ~ may_fail && (outside == "fail" || outside == KSFT_FAIL)))
			fail(id, outside " outside")

		row = listed_in[id]
		if (row && outside ~ if_outside[row] ? inside !~ then_inside[row] : inside != outside)
			fail(id, outside " outside, " inside " inside")
		else if (inside != outside)
			listed++
	}
	for (command in suspects)
		printf "%s, outside:\n%s%s, inside:\n%s", command, output["outside", command],
			command, output["inside", command]
	printf "%d cases, %d passed outside, %d differ as listed\n", cases, passed, listed
	exit failed || !passed
}

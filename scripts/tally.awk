# SPDX-License-Identifier: GPL-2.0
#
# Judges the TAP log of one part of scripts/test, since run_kselftest.sh exits 0
# when tests fail.  Prints what failed and a summary, and appends "PASSED FAILED
# SKIPPED" to the file named by "totals".  Also takes part, status and seconds.
#
# run_kselftest.sh puts "# " before each line of a program's output, and adds a
# result of its own for the program.  A skip is a failure, but for the unit test
# whose vectors are kept outside the project, and cosign's and Wasmer's where they cannot be
# installed.

function fail(why) {
	failed++
	printf "%s%s: %s\n", context, part, why
}

function is_result(line) {
	return line ~ /^(not )?ok [0-9]+/
}

{
	nested = part ~ /^selftests/ && /^# /
	line = nested ? substr($0, 3) : $0
	of_program = part ~ /^selftests/ && !nested
}

line ~ /^1\.\.[0-9]+/ {
	planned += substr(line, 4)
}

!is_result(line) {
	if (++context_lines <= 150)
		context = context "    " line "\n"
	next
}

{
	results++
	if (line ~ /^not ok/ && line !~ /# SKIP/) {
		if (!of_program || failed == failed_before_program)
			fail(line)
	} else if (line ~ /# (SKIP|XFAIL|TODO)/) {
		if (part == "unit" && line ~ /published_vectors/ ||
		    part == "host" && line ~ /^ok 1 (cosign|wasmer) /)
			skipped++
		else
			fail(line)
	} else if (!of_program) {
		passed++
	} else if (passed == passed_before_program) {
		fail("no test in: " line)
	}

	if (of_program) {
		failed_before_program = failed
		passed_before_program = passed
	}
	context = ""
	context_lines = 0
}

END {
	if (status && (!failed || status == 125))
		fail("exit status " status)
	else if (!failed && (!results || results != planned))
		fail(results + 0 " results for " planned + 0 " planned tests")

	printf "%-17s %s  %d ok, %d not ok, in %d s\n", part, failed ? "FAIL" : "pass", passed,
		failed, seconds
	print passed + 0, failed + 0, skipped + 0 >>totals
}

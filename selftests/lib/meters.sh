# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The driver of selftests/meters, for tests in the VM.  Source it after lib.sh.

METERS=/sys/module/meters/parameters

# load_meters [PARAMETER=VALUE...]: until the test ends.  With none, RAPL's packages and memory
# draw a steady 170 W together.
load_meters() {
	insmod "${PBOX_KO%/*}-meters/meters.ko" "$@"
	defer rmmod meters
}

# burn JOULES: so much more for package-0, and for the other counters their part of it.
burn() {
	echo $(($(<$METERS/added_uj) + $1 * 1000000)) >$METERS/added_uj
}

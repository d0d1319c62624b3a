# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The cards of selftests/standins, each named VENDOR/INDEX.  Source it after lib.sh.

# set_counter CARD VALUE: in one step, since it may be read at any moment.
set_counter() {
	echo "$2" >"$T/cards/$1/next"
	mv "$T/cards/$1/next" "$T/cards/$1/energy"
}

# add_card CARD [COUNTER]
add_card() {
	export LD_LIBRARY_PATH=$HERE/vendors STANDIN_CARDS=$T/cards
	mkdir -p "$T/cards/$1"
	set_counter "$1" "${2:-1000}"
}

# was_read CARD VALUE
was_read() {
	grep -qsxF -- "$2" "$T/cards/$1/reads"
}

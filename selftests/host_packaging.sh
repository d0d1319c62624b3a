#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What "make install" stages: manual pages, completion and units.  packages.sh has the rest.
# shellcheck disable=SC2016  # What must not be expanded is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

# stage install|uninstall VARIABLE...
stage() {
	make -s -C "$PBOX_TREE" -o tools "$@"
}

# completes WANTED LINE: a last word of FILES stands for bash's own completion of names.
completes() {
	local COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDBREAKS=$' \t\n"\'><=;|&(:' COMPREPLY files=()

	# shellcheck disable=SC2317
	compopt() {
		[ "$2" != default ] || files=(FILES)
	}
	_pbox "${2%% *}" || true
	COMPREPLY+=("${files[@]}")
	[ "$1" = "${COMPREPLY[*]}" ] || fail "line ${BASH_LINENO[0]}: ${2@Q} gave ${COMPREPLY[*]@Q}"
}

load_completion() {
	PATH=$STAGE/usr/bin:$PATH
	set +E
	# shellcheck source=/dev/null
	. "$STAGE/usr/share/bash-completion/completions/pbctl"
	expect_eq 'complete -F _pbox pbox' "$(complete -p pbox)"
}

test_each_program_has_a_page_with_all_of_its_help() {
	local program name page words command

	for program in "$STAGE"/usr/bin/*; do
		name=${program##*/}
		LC_ALL=C.UTF-8 expect_status 0 man --warnings -l "$STAGE/usr/share/man/man1/$name.1"
		expect_eq '' "$(<stderr)"
		expect_match "NAME +$name - " "$(tr -d '\n' <stdout)"
		[[ $name != pbox-@(proxy|guest) ]] || continue

		page=$(tr -d ' \n:' <stdout)
		{
			"$program" --help
			[[ $name != @(pbox|pbctl) ]] ||
				for command in $("$program" --help | awk '/^  [a-z]+ +[A-Za-z]/ && !/^  pb/ { print $1 }'); do
					"$program" "$command" --help
				done
		} >help
		while read -r words; do
			[[ ${page,,} = *"$words"* ]] || fail "$name.1 lacks $words"
		done < <(sed 's/^[Uu]sage://' help | tr -d ' :' | tr '[:upper:]' '[:lower:]' | sort -u)
	done
}

test_commands_options_and_values_are_completed() {
	load_completion
	completes 'report replay' 'pbox rep'
	completes 'reject review rule' 'pbctl r'
	completes 'add ls rm' 'pbctl rule '
	completes 'allow deny hold' 'pbctl rule add box '
	completes 'import ls rm' 'pbox --json image '
	completes 'new show' 'pbox key '
	completes --version 'pbox --v'
	completes '--net --network' 'pbox run --name a --ne'
	completes --suspicious 'pbox create --sus'
	completes 'off hold record' 'pbox run --tty --net '
	completes record 'pbox run --net=r'
	completes '0 1 2 3' 'pbox run --tier '
	completes flow 'pbctl approve 7 --scope f'
	completes FILES 'pbox run --evidence '
	completes FILES 'pbox verify --level 3 '
	completes FILES 'pbox bundle -o out a '
	completes FILES 'pbox run -- ls --'
	completes '' 'pbox run --timeout '
	completes '' 'pbox nonsense '
}

test_sessions_are_completed() {
	load_completion
	completes '' 'pbox diff '
	pbox run --tier 0 --name one -- true $'\nforged x'
	pbox run --tier 0 --name other -- true '$(touch ran)'
	completes 'one other' 'pbox diff '
	completes other 'pbox exec --user root ot'
	completes 'one other' 'pbox rm --force one '
	completes FILES 'pbox export one '
	completes 'one: FILES' 'pbox cp on'
	completes '' 'pbox status one '
	completes '' 'pbox run --name '
	[ ! -e ran ]
}

# The real pbctl prints no such lines.  packages.sh completes a real hold.
test_what_is_listed_stays_text() {
	load_completion
	mkdir bin
	printf '%s\n' '7  box  /bin/$(touch${IFS}ran)' '$(touch${IFS}ran)' '`>ran`' '8;>ran' '*' \
		$'9\e[2J' $'9\xff' '12 box' >listed
	printf '#!/bin/sh\n[ "$1" != list ] || exec cat %q\nexec %q "$@"\n' "$T/listed" \
		"$STAGE/usr/bin/pbctl" | install /dev/stdin bin/pbctl
	PATH=$T/bin:$PATH
	completes '7 12' 'pbctl approve '
	completes '' 'pbctl show $(touch${IFS}ran)'
	completes '' 'pbctl $(touch${IFS}ran) '
	completes '' 'pbctl show *'
	[ ! -e ran ]
}

test_the_units_are_valid_and_spare_evidence() {
	cp "$STAGE"/lib/systemd/system/* .
	expect_eq 'ExecStart=/usr/bin/pbox gc' "$(grep -h ^Exec ./*.service)"
	sed -i "s,^ExecStart=,&$STAGE," pbox-gc.service
	MANPATH=$STAGE/usr/share/man expect_status 0 systemd-analyze verify ./pbox-gc.{service,timer}
	expect_eq '' "$(cat stdout stderr | grep pbox)"
}

test_the_packages_ask_for_what_the_build_needs() {
	local package

	while read -r package; do
		[[ $package = @(gcc|make|binutils|libc6-dev) ]] ||
			grep -qx " $package," "$PBOX_TREE/debian/control" || fail "debian/control lacks $package"
	done < <(sed -n 's/^build\t//p' "$PBOX_TREE/scripts/packages" | xargs -n 1)
	expect_match "^$(pbox --version | sed 's/ / \\(/')\\) " "$(<"$PBOX_TREE/debian/changelog")"
}

test_the_installed_adapters_have_the_version_of_pbox() {
	local name

	printf '#!/bin/sh\necho pbox 7.8.9\n' | install /dev/stdin pbox
	for name in pbox-{corpus,gaia,metr}; do
		expect_eq "$name 7.8.9" "$(PATH=$T:$PATH "$STAGE/usr/bin/$name" --version)"
	done
	echo '#!/bin/sh' >pbox
	PATH=$T:$PATH expect_error 1 'pbox: it does not say its version' "$STAGE/usr/bin/pbox-metr" --version
}

test_uninstall_removes_just_what_was_installed() {
	local other=(root/etc/pbox/runtime.yaml root/usr/{bin/pbox-other,share/man/man1/other.1,src/other/file}
		root/var/lib/pbox/keys/key)

	cp -al "$STAGE" root
	printf '%s\n' "${other[@]}" | xargs -n 1 install -D /dev/null
	stage uninstall DESTDIR="$T/root" PREFIX=/usr
	expect_eq "${other[*]}" "$(find root ! -type d -o -path 'root/usr/*pbox*' | LC_ALL=C sort | xargs)"
}

STAGE=$(mktemp -d /var/tmp/stage.XXXXXX)
trap 'rm -rf "$STAGE"' EXIT
stage install DESTDIR="$STAGE" PREFIX=/usr || ktap_exit_fail_msg 'make install failed'
run_tests "$@"

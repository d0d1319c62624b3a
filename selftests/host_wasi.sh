#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The WASI runtime's folder, and what Wasmtime would be told, at Tier 0 with a stand-in.

# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"
# shellcheck source=lib/wasi.sh
. "$(dirname "$0")/lib/wasi.sh"

tool() {
	pbox run --tier 0 --role tool "$@"
}

kit_of() {
	events "$1" 'select(.type == "wasi").sha256'
}

test_wasmtime_comes_first_and_gets_the_grants_alone() {
	local here

	here=$(pwd -P)
	use_standin bin
	ln -s /bin/false bin/wasmer
	empty_module ./-t.wasm
	mkdir 'a b'
	expect_status 0 tool --name s --tool-dir "$here/a b" --tool-dir "$here" \
		--env WASMTIME_WASI_INHERIT_NETWORK=y -- -t.wasm --dir=/ ''
	expect_eq "cache n
dir $here/a b as $here/a b
dir $here as $here
dir $here as .
module $here/-t.wasm
argument --dir=/
argument " "$(grep -v '^env \|^own ' stdout)"
	grep -qx 'env WASMTIME_WASI_INHERIT_NETWORK=y' stdout
	expect_eq '["-t.wasm",true]' "$(events s 'select(.type == "command") | [.argv[0], .wasi]')"
	expect_status 0 pbox replay "$PBOX_STATE"/evidence/s-*
	grep -qF "WASI runtime wasmtime 43.0.1 (stand-in), $(kit_of s)" stdout
}

test_the_folder_is_named_by_its_contents() {
	local kit

	use_standin bin
	empty_module t.wasm
	mkdir -p "$PBOX_STATE/wasi/draft/left-by-a-crash"
	expect_status 0 tool --name a -- t.wasm
	kit=$PBOX_STATE/wasi/$(kit_of a)
	expect_eq "$(kit_of a)  -" "$(sha256sum <"$kit/runtime.json")"
	jq -r '.files | to_entries[] | "\(.value)  \(.key)"' "$kit/runtime.json" >sums
	expect_match 'bin/wasmtime .*ld.so .*lib/libc.so.6' "$(xargs <sums)"
	(cd "$kit" && sha256sum --quiet -c) <sums

	touch bin/wasmtime
	expect_status 0 tool --name b -- t.wasm
	expect_eq "$(kit_of a)" "$(kit_of b)"
	echo >>bin/wasmtime
	expect_status 0 tool --name c -- t.wasm
	[ "$(kit_of a)" != "$(kit_of c)" ]
	rm -r "${PBOX_STATE:?}/wasi/$(kit_of c)"
	expect_status 0 tool -- t.wasm
	expect_eq 2 "$(find "$PBOX_STATE/wasi" -mindepth 1 -maxdepth 1 -type d | wc -l)"
}

test_each_failure_has_its_message() {
	local here

	here=$(pwd -P)
	empty_module t.wasm
	if ! command -v wasmtime wasmer >/dev/null; then
		expect_error 125 'needs a WASI runtime; install wasmtime or wasmer' tool -- t.wasm
	fi
	use_standin old
	expect_error 125 "is 'wasmtime-cli 13.0.0'; .* needs wasmtime 14 or later" tool -- t.wasm
	echo '#!/bin/sh' >old/wasmtime
	expect_error 125 'wasmtime is not a 64-bit ELF program' tool -- t.wasm

	use_standin bin
	cp /bin/true native.wasm
	mkfifo pipe.wasm
	ln -s / link
	expect_error 127 "cannot run '$here/none.wasm': No such file" tool -- none.wasm
	expect_error 126 'Exec format error' tool -- ./native.wasm
	expect_error 126 'Permission denied' tool -- pipe.wasm
	expect_error 125 'cannot open /none: No such' tool --tool-dir /none -- t.wasm
	expect_error 125 'goes through a symlink' tool --tool-dir "$here/link" -- t.wasm
	expect_error 125 'has a colon' tool --tool-dir "$here::/" -- t.wasm
}

run_tests "$@"

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A .wasm tool under the real Wasmer, at Tier 0 and with no network.

# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"
# shellcheck source=lib/wasi.sh
. "$(dirname "$0")/lib/wasi.sh"

if [ ! -x "$WASMER_PREFIX/bin/wasmer" ] && ! command -v micromamba >/dev/null; then
	printf '1..1\nok 1 wasmer # SKIP micromamba, which installs it, is missing\n'
	exit
fi
[ -x "$WASMER_PREFIX/bin/wasmer" ] ||
	micromamba create -qy -p "$WASMER_PREFIX" -c conda-forge wasmer=$WASMER_VERSION >&2 || exit

tool() {
	unshare --net pbox run --tier 0 --role tool --env 'A=b=c' --env EMPTY= "$@"
}

test_only_the_granted_folders_are_there() {
	local here

	here=$(pwd -P)
	use_wasmer
	build_module t.wasm
	mkdir in out
	echo first | tee in/f >out/f
	ln -s ../out/f in/relative
	ln -s "$here/out/f" in/absolute

	expect_status 7 tool --name s --tool-dir "$here/in" -- t.wasm "$here"/in/f \
		"$here"/{out/f,in/../out/f,in/relative,in/absolute} --help <<<input
	expect_eq 'yes no no no no no b=c input' "$(<stdout)"
	expect_eq 'first more first' "$(cat in/f out/f | xargs)"
	expect_status 7 tool --tool-dir "$here/out" --cwd out -- ../t.wasm f "$here/in/f" </dev/null
	expect_eq 'yes no b=c ' "$(<stdout)"
	expect_status 7 tool --cwd out -- ../t.wasm f "$here/out/f" </dev/null
	expect_eq 'no no b=c ' "$(<stdout)"

	expect_eq "wasmer $WASMER_VERSION $(sha256sum <"$WASMER_PREFIX/bin/wasmer" | cut -c -64)" \
		"$(events s 'select(.type == "wasi") | "\(.version) \(.files["bin/wasmer"])"')"
	expect_sealed s
}

run_tests "$@"

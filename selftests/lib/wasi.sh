# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of .wasm tools.  Source it after lib.sh.

WASMER_VERSION=7.0.1
# Debian 12 has no Wasmer.  host_wasmer.sh installs it here.
WASMER_PREFIX=${PBOX_TREE:-}/build/wasmer-$WASMER_VERSION

# use_standin FOLDER: sessions then find it as Wasmtime.
use_standin() {
	mkdir -p "$T/$1"
	cp "$HERE/wasmtime_standin" "$T/$1/wasmtime"
	PATH=$T/$1:$PATH
}

use_wasmer() {
	PATH=$WASMER_PREFIX/bin:$PATH
}

# empty_module FILE
empty_module() {
	printf '\0asm\1\0\0\0' >"$1"
}

# build_module FILE: it tries to append to each argument, then prints $A and its input.
build_module() {
	clang --target=wasm32-wasi -O2 -s -x c -o "$1" - <<-'EOF'
		#include <stdio.h>
		#include <stdlib.h>
		int main(int argc, char **argv)
		{
			while (*++argv) {
				FILE *file = fopen(*argv, "r") ? fopen(*argv, "a") : NULL;

				printf("%s ", file && fputs("more\n", file) >= 0 ? "yes" : "no");
			}
			printf("%s ", getenv("A"));
			for (int c; (c = getchar()) >= 0;)
				putchar(c);
			return 7;
		}
	EOF
}

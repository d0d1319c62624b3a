# SPDX-License-Identifier: GPL-2.0
CUSTOM_PROGRAMS += programs/token_shim.c
TEST_GEN_FILES += token_shim.so

$(OUTPUT)/token_shim.so: programs/token_shim.c
	$(CC) $(CFLAGS) -D_GNU_SOURCE= $(shell pkg-config --cflags p11-kit-1) -shared -fPIC -o $@ $<

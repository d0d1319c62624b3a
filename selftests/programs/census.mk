# SPDX-License-Identifier: GPL-2.0

CUSTOM_PROGRAMS += programs/census.c
TEST_GEN_FILES += census

$(OUTPUT)/census: programs/census.c $(OUTPUT)/support.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

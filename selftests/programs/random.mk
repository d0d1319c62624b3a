# SPDX-License-Identifier: GPL-2.0

TEST_GEN_FILES += draw-i386

$(OUTPUT)/random_sources_test: private LDLIBS += -lcrypto -luring
$(OUTPUT)/random_test $(OUTPUT)/random_faults $(OUTPUT)/exec_faults: private LDLIBS += -lcrypto

$(OUTPUT)/draw-i386: programs/draw.c
	$(CC) $(CFLAGS) -m32 -o $@ $< -pthread

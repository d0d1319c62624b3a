# SPDX-License-Identifier: GPL-2.0
# The clock's programs, once for each way of reaching the time.

CLOCK_SOURCES := programs/clock_read.c programs/clock_wait.c
CLOCK_ABIS := glibc static musl i386

CUSTOM_PROGRAMS += $(CLOCK_SOURCES)
TEST_GEN_FILES += $(foreach abi,$(CLOCK_ABIS),clock_read-$(abi) clock_wait-$(abi)) clock_go

$(OUTPUT)/%-glibc: programs/%.c programs/nanoseconds.h
	$(CC) $(CFLAGS) -o $@ $< -pthread

$(OUTPUT)/%-static: programs/%.c programs/nanoseconds.h
	$(CC) $(CFLAGS) -static -o $@ $< -pthread

$(OUTPUT)/%-musl: programs/%.c programs/nanoseconds.h
	musl-gcc $(CFLAGS) -o $@ $<

$(OUTPUT)/%-i386: programs/%.c programs/nanoseconds.h
	$(CC) $(CFLAGS) -m32 -D_TIME_BITS=64 -D_FILE_OFFSET_BITS=64 -o $@ $< -pthread

$(OUTPUT)/clock_go: programs/clock_go.go
	GOCACHE=$(abspath $(OUTPUT))/go-cache CGO_ENABLED=0 go build -o $@ $<

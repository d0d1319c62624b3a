# SPDX-License-Identifier: GPL-2.0
# The fuzzers, for ./run: a program for each C file here.

TOOLS := ../..
O := $(TOOLS)/../build/fuzz
PARSE := $(TOOLS)/pbox/proxy/parse

FLAGS := -std=gnu11 -D_GNU_SOURCE -iquote $(TOOLS)/lib -iquote $(TOOLS)/pbox -O1 -gline-tables-only \
	-Wall -Werror -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	$(shell pkg-config --cflags jansson libcrypto)
SOURCES := $(wildcard $(PARSE)/*.c) $(TOOLS)/pbox/session/alloc.c $(TOOLS)/lib/error.c \
	$(TOOLS)/lib/text.c
OBJECTS := $(SOURCES:$(TOOLS)/%.c=$(O)/%.o)
FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard *.c))

all: $(FUZZERS)

$(O)/%.o: $(TOOLS)/%.c Makefile
	@mkdir -p $(@D)
	clang $(FLAGS) -MMD -MP -c -o $@ $<

$(FUZZERS): $(O)/%: $(O)/tests/fuzz/%.o $(OBJECTS)
	clang $(FLAGS) -fsanitize=fuzzer -o $@ $^ $(shell pkg-config --libs jansson libcrypto)

-include $(OBJECTS:.o=.d) $(wildcard $(O)/tests/fuzz/*.d)

.PHONY: all

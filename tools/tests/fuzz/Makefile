# SPDX-License-Identifier: GPL-2.0
# The fuzzers, for ./run: a program for each C file here.

TOOLS := ../..
O := $(TOOLS)/../build/fuzz
PARSE := $(TOOLS)/pbox/proxy/parse

FLAGS := -std=gnu11 -D_GNU_SOURCE -iquote $(TOOLS)/lib -iquote $(TOOLS)/pbox -O1 -gline-tables-only \
	-Wall -Werror -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-DPBOX_VERSION='"fuzz"' $(shell pkg-config --cflags jansson libcrypto)
SOURCES := $(wildcard $(PARSE)/*.c) $(TOOLS)/pbox/session/alloc.c $(TOOLS)/pbox/session/bytes.c \
	$(TOOLS)/lib/error.c $(TOOLS)/lib/text.c
OBJECTS := $(SOURCES:$(TOOLS)/%.c=$(O)/%.o)
# What reads evidence, less the keys.
READER := $(patsubst %,$(O)/pbox/evidence/%.o,attestation chain checker digest dsse format gates \
		guarantees io jcs lookahead p256 retention skim value verify) \
	$(patsubst %,$(O)/pbox/bundle/%.o,appraise bundle plan session tally weakest) \
	$(O)/pbox/session/fs.o $(O)/lib/listing.o $(O)/lib/units.o
AUDIT := $(patsubst $(TOOLS)/%.c,$(O)/%.o,$(wildcard $(TOOLS)/pbox/audit/*.c)) \
	$(patsubst %,$(O)/pbox/evidence/%.o,digest io jcs value) \
	$(O)/pbox/session/fs.o $(O)/lib/listing.o $(O)/lib/units.o
# What hears a guest.  The rest of the Supervisor comes from its plain build.
LINK := $(patsubst %,$(O)/pbox/vm/%.o,call events exec forward link link_stream net notices) \
	$(patsubst %,$(O)/pbox/session/%.o,caller exec exec_record exec_streams relay stored) \
	$(O)/tests/vm_fixture.o
PLAIN := $(TOOLS)/../build/tools
FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard *.c))

all: $(FUZZERS)

$(O)/%.o: $(TOOLS)/%.c Makefile
	@mkdir -p $(@D)
	clang $(FLAGS) -MMD -MP -c -o $@ $<

$(FUZZERS): $(O)/%: $(O)/tests/fuzz/%.o $(OBJECTS)
	clang $(FLAGS) -fsanitize=fuzzer -o $@ $^ -lm \
		$(shell pkg-config --libs jansson libcrypto libevent_core libmnl yaml-0.1)

$(O)/folder: $(READER)
$(O)/audit: $(AUDIT)
$(O)/guest: $(LINK) $(PLAIN)/libpbox.a $(PLAIN)/libpb.a

-include $(OBJECTS:.o=.d) $(READER:.o=.d) $(AUDIT:.o=.d) $(LINK:.o=.d) \
	$(wildcard $(O)/tests/fuzz/*.d)

.PHONY: all

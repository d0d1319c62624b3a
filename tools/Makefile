# SPDX-License-Identifier: GPL-2.0
# The programs and their unit tests.  Objects go to $(O), and programs below $(BIN).

O ?= ../build/tools
BIN ?= .
VERSION := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../dkms.conf)

PBOX_PACKAGES := libmnl jansson libcrypto libevent_core yaml-0.1
PROXY_PACKAGES := jansson libssl libcrypto libevent_core libevent_extra libcurl libseccomp zlib

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DPBOX_VERSION='"$(VERSION)"' -iquote lib -iquote pbox \
	$(shell pkg-config --cflags $(PBOX_PACKAGES) $(PROXY_PACKAGES) p11-kit-1)
ALL_CFLAGS := $(BASE_FLAGS) $(WARNINGS) $(if $(WERROR),-Werror) -fstack-protector-strong $(CFLAGS)
ALL_LDFLAGS := -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
PBOX_LIBS = $(shell pkg-config --libs $(PBOX_PACKAGES)) -lm
PROXY_LIBS = $(shell pkg-config --libs $(PROXY_PACKAGES)) -lm

objects = $(patsubst %.c,$(O)/%.o,$(sort $(wildcard $(1))))
LIB := $(call objects,lib/*.c)
PBCTL := $(call objects,pbctl/*.c)
PROXY := $(call objects,pbox/proxy/*.c pbox/proxy/*/*.c)
GUEST := $(call objects,pbox/guest/*.c)
RUNTIME := $(O)/pbox/engine/main.o
PBOX := $(filter-out $(PROXY) $(GUEST) $(RUNTIME),$(call objects,pbox/*.c pbox/*/*.c))
PBOX += $(O)/gen/seccomp_filters.o
TESTS := $(patsubst %.o,%,$(call objects,tests/*_test.c))
TEST_SUPPORT := $(filter-out %_test.o,$(call objects,tests/*.c))

all: $(BIN)/pbctl/pbctl $(BIN)/pbox/pbox $(addprefix $(BIN)/pbox/pbox-,proxy guest runtime)
lib: $(O)/libpb.a
tests: $(TESTS)
objects: $(LIB) $(PBCTL) $(PBOX) $(PROXY) $(GUEST) $(RUNTIME) $(TEST_SUPPORT) $(TESTS:=.o)

# It is older than every object only while all were built with -Werror.
$(O)/strict:
	@mkdir -p $(@D)
	@touch $@

$(O)/%.o: %.c Makefile ../dkms.conf $(if $(WERROR),$(O)/strict)
	@mkdir -p $(@D) $(if $(WERROR),,&& rm -f $(O)/strict)
	$(CC) $(ALL_CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

$(O)/gen/filters: $(addprefix $(O)/,gen/filters.o gen/program.o pbox/session/seccomp.o \
		pbox/session/alloc.o)
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(PROXY_LIBS)

$(O)/gen/seccomp_filters.o: $(O)/gen/filters
	$< >$(@:.o=.c)
	$(CC) $(ALL_CFLAGS) $(CPPFLAGS) -c -o $@ $(@:.o=.c)

$(O)/libpb.a: $(LIB)
$(O)/libpbox.a: $(filter-out %/main.o,$(PBOX))
$(O)/libproxy.a: $(filter-out %/main.o,$(PROXY))
$(O)/%.a:
	@rm -f $@
	$(AR) qcs $@ $^

$(BIN)/pbctl/pbctl: $(PBCTL) $(O)/libpb.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -lmnl

$(BIN)/pbox/pbox: $(PBOX) $(O)/libpb.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(PBOX_LIBS)

$(BIN)/pbox/pbox-proxy: $(PROXY) $(O)/libpbox.a $(O)/libpb.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(PROXY_LIBS)

$(BIN)/pbox/pbox-runtime: $(RUNTIME) $(O)/libpbox.a $(O)/libpb.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(PBOX_LIBS)

ifdef PLAIN_GUEST
$(BIN)/pbox/pbox-guest: $(PLAIN_GUEST)
	install -D $< $@
else
$(BIN)/pbox/pbox-guest: $(GUEST) $(O)/libpbox.a $(O)/libpb.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(PBOX_LIBS)
endif

$(TESTS): %: %.o $(TEST_SUPPORT) $(O)/libproxy.a $(O)/libpbox.a $(O)/libpb.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(PBOX_LIBS) $(PROXY_LIBS) -lcmocka

$(O)/tests/vmm_test: private ALL_LDFLAGS += -Wl,--wrap=vm_jail_run
$(O)/tests/program_test: $(O)/gen/program.o

# For the static checks.
print-flags:
	@printf '%s\n' $(BASE_FLAGS)

clean:
	rm -rf $(O) pbctl/pbctl pbox/pbox pbox/pbox-proxy pbox/pbox-guest pbox/pbox-runtime

-include $(patsubst %.o,%.d,$(LIB) $(PBCTL) $(PBOX) $(PROXY) $(GUEST) $(TEST_SUPPORT) $(TESTS:=.o))
-include $(O)/gen/filters.d $(O)/gen/program.d $(RUNTIME:.o=.d)

.PHONY: all lib tests objects print-flags clean

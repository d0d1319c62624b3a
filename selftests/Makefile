# SPDX-License-Identifier: GPL-2.0
# "make kselftest-copy" puts this in tools/testing/selftests/pbox of a kernel tree,
# and what it needs of the checkout in the folder "tree".

KSELFTEST ?= ..
PBOX_TREE ?= $(or $(wildcard tree),..)
OUTPUT ?= $(CURDIR)

CFLAGS += -O2 -g -std=gnu11 -Wall $(if $(WERROR),-Werror) \
	-I$(KSELFTEST) -iquote lib -iquote $(PBOX_TREE)/tools/lib
LDLIBS += -lmnl -pthread

TEST_GEN_PROGS := $(patsubst %.c,%,$(wildcard *_test.c))
TEST_PROGS := $(wildcard *_test.sh)
# Those named *_faults need a kernel with fault injection.
TEST_GEN_PROGS_EXTENDED := $(patsubst %.c,%,$(wildcard *_faults.c))
TEST_PROGS_EXTENDED := checks.sh image.sh install.sh kernel_tree.sh engines.sh kubernetes.sh \
	systemd.sh $(wildcard *_faults.sh host_*.sh packages*.sh podman_networks.sh)
TEST_FILES := lib
# For "make O=DIR kselftest".
TEST_INCLUDES := $(if $(SRC_PATH),../kselftest/ktap_helpers.sh)

# A fragment may add rules and TEST_GEN_FILES, and list in CUSTOM_PROGRAMS the
# sources that it builds itself.  Programs are installed beside the tests.
.DEFAULT_GOAL := all
include $(wildcard programs/*.mk)
PROGRAMS := $(patsubst programs/%.c,%,$(filter-out $(CUSTOM_PROGRAMS),$(wildcard programs/*.c)))
TEST_GEN_FILES += $(PROGRAMS)

OVERRIDE_TARGETS := 1
include $(KSELFTEST)/lib.mk

SUPPORT := $(patsubst lib/%.c,$(OUTPUT)/lib-%.o,$(wildcard lib/*.c)) \
	$(patsubst $(PBOX_TREE)/tools/lib/%.c,$(OUTPUT)/tools-%.o,$(wildcard $(PBOX_TREE)/tools/lib/*.c))
HEADERS := $(wildcard lib/*.h programs/*.h $(PBOX_TREE)/tools/lib/*.h $(PBOX_TREE)/uapi/*.h)
EXTRA_CLEAN += $(SUPPORT) $(OUTPUT)/support.a

$(OUTPUT)/lib-%.o: lib/%.c $(HEADERS)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUTPUT)/tools-%.o: $(PBOX_TREE)/tools/lib/%.c $(HEADERS)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUTPUT)/support.a: $(SUPPORT)
	$(RM) $@
	$(AR) qcs $@ $^

$(TEST_GEN_PROGS) $(TEST_GEN_PROGS_EXTENDED): $(OUTPUT)/%: %.c $(OUTPUT)/support.a
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--undefined=skip_unless_ready -o $@ $^ $(LDLIBS)

$(addprefix $(OUTPUT)/,$(PROGRAMS)): $(OUTPUT)/%: programs/%.c $(HEADERS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< -pthread

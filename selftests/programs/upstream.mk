# SPDX-License-Identifier: GPL-2.0
# Those of the kernel's own selftests that upstream_test.sh runs.  Their
# Makefiles would build the rest too, and need the whole of the kernel's tree.

UPSTREAM := $(OUTPUT)/upstream
UPSTREAM_INCLUDE := $(OUTPUT)/upstream-include
UPSTREAM_CC = mkdir -p $(@D) && $(CC) -O2 -w -D_GNU_SOURCE= -I$(KSELFTEST) -o $@

UPSTREAM_TIMERS := inconsistency-check mqueue-lat nanosleep nsleep-lat posix_timers raw_skew \
	set-timer-lat threadtest
UPSTREAM_FUTEX := $(addprefix futex_, requeue requeue_pi requeue_pi_mismatched_ops \
	requeue_pi_signal_restart wait wait_private_mapped_file wait_timeout \
	wait_uninitialized_heap wait_wouldblock waitv)
UPSTREAM_VDSO := vdso_standalone_test_x86 \
	$(addprefix vdso_test_, abi clock_getres correctness getcpu getrandom gettimeofday)
UPSTREAM_EXEC := binfmt_script.py execveat non-regular null-argv recursion-depth \
	$(foreach size,0x1000 0x200000 0x1000000,load_address.$(size) load_address.static.$(size))

TEST_GEN_FILES += upstream
EXTRA_CLEAN += $(UPSTREAM_INCLUDE)

$(UPSTREAM): $(addprefix $(UPSTREAM)/,$(UPSTREAM_TIMERS) $(UPSTREAM_FUTEX) $(UPSTREAM_VDSO) \
	$(UPSTREAM_EXEC))

$(UPSTREAM)/%: $(KSELFTEST)/timers/%.c
	$(UPSTREAM_CC) $< -pthread -lm

$(UPSTREAM)/%: $(KSELFTEST)/futex/functional/%.c
	$(UPSTREAM_CC) -I$(KSELFTEST)/futex/include $< -pthread

$(UPSTREAM)/%: $(KSELFTEST)/vDSO/%.c
	$(UPSTREAM_CC) $< $(<D)/parse_vdso.c $(UPSTREAM_FLAGS)

$(UPSTREAM)/vdso_standalone_test_x86: UPSTREAM_FLAGS := -nostdlib -fno-stack-protector

$(UPSTREAM)/vdso_test_getrandom: $(UPSTREAM_INCLUDE)/linux/random.h
$(UPSTREAM)/vdso_test_getrandom: UPSTREAM_FLAGS := -I$(UPSTREAM_INCLUDE) \
	-idirafter $(KSELFTEST)/../../include

# The C library's copy is older than the vDSO's getrandom.
$(UPSTREAM_INCLUDE)/linux/random.h: $(firstword $(wildcard $(addsuffix /include/uapi/linux/random.h, \
		$(KSELFTEST)/../../.. /lib/modules/6.12.*/source)))
	install -D -m 644 $< $@

$(UPSTREAM)/%: $(KSELFTEST)/exec/%.c
	$(UPSTREAM_CC) $<

$(UPSTREAM)/%.py: $(KSELFTEST)/exec/%.py
	install -D $< $@

# The last two keep the linker from padding the file to several times that size.
UPSTREAM_ALIGN = -fPIE -Wl,-z,max-page-size=$*,-z,noseparate-code,-z,norelro

$(UPSTREAM)/load_address.%: $(KSELFTEST)/exec/load_address.c
	$(UPSTREAM_CC) $(UPSTREAM_ALIGN) -pie $<

$(UPSTREAM)/load_address.static.%: $(KSELFTEST)/exec/load_address.c
	$(UPSTREAM_CC) $(UPSTREAM_ALIGN) -static-pie $<

// SPDX-License-Identifier: GPL-2.0
/* Traps rdtsc and rdtscp with CR4.TSD, and answers them from the tick. */
#include <linux/math64.h>
#include <linux/prctl.h>
#include <linux/random.h>
#include <linux/topology.h>
#include <linux/uaccess.h>
#include <asm/segment.h>
#include <asm/trapnr.h>
#include <asm/vdso.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

/*
 * In thread_info.status: the thread itself asked for PR_TSC_SIGSEGV.  A module
 * has no storage of its own in a task.  The kernel uses the low bits only, and
 * the word passes through fork and exec as the mode should.
 */
#define TS_PBOX_TSC_SIGSEGV	BIT(30)

/*
 * Within a tick, each read is 1 to this many cycles after the last.  Entropy
 * sources that time the CPU abort when their readings are flat or regular.  It
 * is less than a trap takes, so the counter does not outrun the clock.
 */
#define TSC_STEP_MAX	64

static const u8 rdtsc_code[] = { 0x0f, 0x31 };
static const u8 rdtscp_code[] = { 0x0f, 0x01, 0xf9 };

static u64 read_tsc(struct pbox_clock *clock)
{
	u64 uptime = pbox_tick_read(clock, CLOCK_MONOTONIC);
	s64 tick = mul_u64_u32_div(uptime, clock->tsc_khz, NSEC_PER_MSEC);
	s64 step = 1 + get_random_u32() % TSC_STEP_MAX;
	s64 last = atomic64_read(&clock->last_tsc), next;

	do {
		next = max(last, tick) + step;
	} while (!atomic64_try_cmpxchg(&clock->last_tsc, &last, next));
	return next;
}

/* Steps over the instruction if it is @code.  What follows it may be unmapped. */
static bool skip_instruction(struct pt_regs *regs, const u8 *code, size_t size)
{
	u8 found[sizeof(rdtscp_code)];

	if (copy_from_user(found, (const void __user *)regs->ip, size) || memcmp(found, code, size))
		return false;
	regs->ip += size;
	return true;
}

/*
 * CR4.TSD also traps tpause and umwait, which wait for the counter: 66 or F2, any
 * REX, then 0F AE /6 with a register.  Either may end early, so they end at once.
 */
static bool skip_timed_wait(struct pt_regs *regs)
{
	u8 code[5] = {};
	size_t size = sizeof(code) - copy_from_user(code, (const void __user *)regs->ip, sizeof(code));
	size_t at = (code[1] & 0xf0) == 0x40 && user_64bit_mode(regs) ? 2 : 1;

	if (size < at + 3 || (code[0] != 0x66 && code[0] != 0xf2) || code[at] != 0x0f ||
	    code[at + 1] != 0xae || (code[at + 2] & 0xf8) != 0xf0)
		return false;
	regs->ip += at + 3;
	regs->flags &= ~(X86_EFLAGS_CF | X86_EFLAGS_PF | X86_EFLAGS_AF | X86_EFLAGS_ZF |
			 X86_EFLAGS_SF | X86_EFLAGS_OF);
	return true;
}

/* The kernel's last attempt at a fault in user mode, before it sends the signal. */
PBOX_WRAP(4, bool, fixup_vdso_exception, struct pt_regs *, regs, int, trapnr,
	  unsigned long, error_code, unsigned long, fault_addr)
{
	u64 tsc;

	if (trapnr != X86_TRAP_GP || current_thread_info()->status & TS_PBOX_TSC_SIGSEGV)
		return false;

	if (!skip_instruction(regs, rdtsc_code, sizeof(rdtsc_code))) {
		int cpu = raw_smp_processor_id();

		if (!skip_instruction(regs, rdtscp_code, sizeof(rdtscp_code)))
			return skip_timed_wait(regs);
		regs->cx = vdso_encode_cpunode(cpu, cpu_to_node(cpu));
	}
	tsc = read_tsc(sb->clock);
	regs->ax = lower_32_bits(tsc);
	regs->dx = upper_32_bits(tsc);
	return true;
}

/* PR_SET_TSC chooses between emulation and a signal.  The trap stays. */
PBOX_WRAP(1, int, set_tsc_mode, unsigned int, mode)
{
	if (mode == PR_TSC_SIGSEGV)
		current_thread_info()->status |= TS_PBOX_TSC_SIGSEGV;
	else if (mode == PR_TSC_ENABLE)
		current_thread_info()->status &= ~TS_PBOX_TSC_SIGSEGV;
	else
		return -EINVAL;
	return 0;
}

PBOX_WRAP(1, int, get_tsc_mode, unsigned long, addr)
{
	bool signals = current_thread_info()->status & TS_PBOX_TSC_SIGSEGV;

	return put_user(signals ? PR_TSC_SIGSEGV : PR_TSC_ENABLE, (unsigned int __user *)addr);
}

void pbox_tsc_trap(void)
{
	pbox_real(set_tsc_mode)(PR_TSC_SIGSEGV);
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(fixup_vdso_exception, .coarse = true),
	PBOX_WRAPPED(set_tsc_mode, .coarse = true),
	PBOX_WRAPPED(get_tsc_mode, .coarse = true),
};

int pbox_tsc_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}

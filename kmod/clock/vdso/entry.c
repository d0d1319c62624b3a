// SPDX-License-Identifier: GPL-2.0
/* The sandbox's vDSO.  This runs in user space, with no libraries and no relocations. */
#include "layout.h"

#define NR_GETTIMEOFDAY		96
#define NR_TIME			201
#define NR_CLOCK_GETTIME	228
#define NR_CLOCK_GETRES		229
#define CLOCK_REALTIME		0
#define NSEC_PER_SEC		1000000000UL
#define NSEC_PER_USEC		1000UL
/* The segment whose limit is the node, shifted by 12 bits, and the CPU. */
#define CPUNODE_SEGMENT		0x7b

#define load(word)	__atomic_load_n(&(word), __ATOMIC_ACQUIRE)

/* A timespec or a timeval. */
struct split_time {
	long sec;
	long fraction;
};

static inline long system_call(long nr, long first, long second)
{
	asm volatile("syscall" : "+a"(nr) : "D"(first), "S"(second) : "rcx", "r11", "memory");
	return nr;
}

static inline int is_served(unsigned int id)
{
	return id < PBOX_CLOCK_IDS && (load(tick_page.served) >> id & 1);
}

static inline unsigned long read_clock(unsigned int id)
{
	long last, now;

	if (!(tick_page.nudged >> id & 1))
		return load(tick_page.elapsed) + load(tick_page.offset[id]);

	last = load(last_reading);
	do {
		now = pbox_nudge(last, load(tick_page.elapsed), tick_page.nudge_max);
	} while (!__atomic_compare_exchange_n(&last_reading, &last, now, 0, __ATOMIC_ACQ_REL,
					      __ATOMIC_ACQUIRE));
	return now + load(tick_page.offset[id]);
}

int __vdso_clock_gettime(int id, struct split_time *ts)
{
	unsigned long now;

	if (!is_served(id))
		return system_call(NR_CLOCK_GETTIME, id, (long)ts);
	now = read_clock(id);
	ts->sec = now / NSEC_PER_SEC;
	ts->fraction = now % NSEC_PER_SEC;
	return 0;
}

int __vdso_clock_getres(int id, struct split_time *ts)
{
	return system_call(NR_CLOCK_GETRES, id, (long)ts);
}

int __vdso_gettimeofday(struct split_time *tv, void *zone)
{
	unsigned long now;

	if (!tv || zone || !is_served(CLOCK_REALTIME))
		return system_call(NR_GETTIMEOFDAY, (long)tv, (long)zone);
	now = read_clock(CLOCK_REALTIME);
	tv->sec = now / NSEC_PER_SEC;
	tv->fraction = now % NSEC_PER_SEC / NSEC_PER_USEC;
	return 0;
}

long __vdso_time(long *result)
{
	long now;

	if (!is_served(CLOCK_REALTIME))
		return system_call(NR_TIME, (long)result, 0);
	now = read_clock(CLOCK_REALTIME) / NSEC_PER_SEC;
	if (result)
		*result = now;
	return now;
}

long __vdso_getcpu(unsigned int *cpu, unsigned int *node)
{
	unsigned int limit;

	asm volatile("lsl %1, %0" : "=r"(limit) : "r"(CPUNODE_SEGMENT) : "cc");
	if (cpu)
		*cpu = limit & 0xfff;
	if (node)
		*node = limit >> 12;
	return 0;
}

/* The kernel's vDSO has these names too. */
#pragma weak clock_gettime = __vdso_clock_gettime
#pragma weak clock_getres = __vdso_clock_getres
#pragma weak gettimeofday = __vdso_gettimeofday
#pragma weak time = __vdso_time
#pragma weak getcpu = __vdso_getcpu

/* SPDX-License-Identifier: GPL-2.0 */
/* What the clock's tests add to a box. */
#ifndef SELFTESTS_CLOCK_BOX_H
#define SELFTESTS_CLOCK_BOX_H

#include "box.h"
#include "../programs/nanoseconds.h"

/* As a start: the wall clock follows the host's. */
#define HOST_TIME	(-1)

/* A test's limit, in seconds.  Only a wait that never ends reaches it. */
#define CLOCK_PATIENCE	180

int clock_box_start(struct box *box, int64_t resolution, int64_t start);
/* Likewise, for one that the caller owns and may pause. */
int clock_box_start_pausable(struct box *box, int64_t resolution, int64_t start);
/*
 * Starts a process that pauses it for @length after each @interval.  That has
 * the box's client until the second call, which fails if a request did.
 */
pid_t clock_box_pause_often(struct box *box, int64_t interval, int64_t length);
int clock_box_stop_pausing(pid_t pauser);
/* The sandbox's wall time less the host's, as the module reports it. */
int64_t clock_box_offset(struct box *box);
/* Runs INSIDE(@name) with no argument.  Returns its status. */
int clock_box_call(const struct box *box, const char *name);
/* As now(), but never through the vDSO. */
int64_t now_by_syscall(clockid_t id);
/* Runs NAME-ABI, or NAME if @abi is NULL, from beside the test.  Returns its status. */
int clock_box_run(const struct box *box, const char *name, const char *abi, const char *fmt, ...)
	__printf(4, 5);

/* A source of time, and how to tell whether it is open: fine, or by the host's date. */
struct clock_source {
	const char *name;
	bool (*is_open)(const struct clock_source *source);
	int64_t (*read)(long arg);
	long arg;
};

/* Sources are tried with ticks longer than a jiffy and a clock_t, and a date in the past. */
#define SOURCE_TICK	(20 * MSEC)
#define SOURCE_DATE	YEAR_2001

/* For INSIDE() code, where @side is "open" or "closed".  Returns how many are not so. */
int clock_sources_check(const struct clock_source *sources, size_t count, const char *side);
/* Two readings differ by other than whole ticks. */
bool has_fine_steps(const struct clock_source *source);
/* A reading has the host's date.  If not, it must be a tick that the clock has just shown. */
bool has_host_date(const struct clock_source *source);
bool is_not_zero(const struct clock_source *source);
/* It reads as an errno of 0.  If not, the errno must be one that refuses. */
bool is_allowed(const struct clock_source *source);

enum call_abi { ABI_64, ABI_X32, ABI_I386 };

/* A system call, by its numbers in the 64-bit and i386 tables.  Returns -errno on failure. */
long call_in(enum call_abi abi, long nr, long nr_i386, long first, long second, long third);
/* A zeroed page that every ABI can address.  There is one. */
void *low_page(void);
/* The number after the first @label in @text, which must have one. */
int64_t number_after(const char *text, const char *label);

#endif /* SELFTESTS_CLOCK_BOX_H */

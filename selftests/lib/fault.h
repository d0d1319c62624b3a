/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fault injection, by /proc/PID/fail-nth.  A walk tries an action again and again,
 * failing its first allocation or copy from or to user space, then its second, and
 * so on, until a try ends with its fault unspent.
 */
#ifndef SELFTESTS_FAULT_H
#define SELFTESTS_FAULT_H

#include "box.h"

#define FAULT_TIMEOUT	600

/* In place of TEST_HARNESS_MAIN: sets the kernel up until the program exits. */
#define FAULT_HARNESS_MAIN							\
	static void __attribute__((__constructor__)) start_faults(void)		\
	{									\
		fault_start();							\
	}									\
	TEST_HARNESS_MAIN

/*
 * Boxes get a tmpfs to live in, since a disk's journal may abort for want of memory.
 * Only the slab caches that the module can meet have faults.
 */
void fault_start(void);
/* Faults in the slab caches that match @pattern alone, and in the usual ones again. */
void fault_narrow(const char *pattern);
void fault_widen(void);
/* Off at first: slabs take pages now and then, which makes a walk miss some of its points. */
void fault_pages(bool on);

/**
 * struct walk - the state of a walk
 * @nth: which allocation or copy the try is to fail, or 0 for none
 * @serial: counts the tries of all walks, for names that must be new
 * @fired: the try met its fault
 * @failed: the test sets this if the action failed, which earns it a try with no fault
 * @failures: how many tries failed
 * @point: the last @nth that was not 0
 */
struct walk {
	unsigned int nth, serial;
	bool fired, failed;
	unsigned int failures, point;
};

/* while (walk_next(&walk, name)) { ... }, from a zeroed @walk.  Prints how it went. */
bool walk_next(struct walk *walk, const char *name);

void fault_arm(unsigned int nth);
/* Returns whether the fault was spent.  Keeps errno. */
bool fault_disarm(void);

/* Evaluates @action with the fault of @state's try. */
#define FAULTY(state, action) ({				\
	struct walk *__walk = (state);			\
	long __result;					\
							\
	fault_arm(__walk->nth);				\
	__result = (action);				\
	__walk->fired = fault_disarm();			\
	__result;					\
})

/* A process in a sandbox that makes tries on demand.  Its INSIDE() returns subject_serve(). */
struct subject {
	pid_t pid;
	int fd;
};

/* @try uses FAULTY(), and returns 0 or a negative errno. */
int subject_serve(const char *arg, int (*try)(unsigned int action, struct walk *walk));
void subject_start(struct subject *subject, const struct box *box, const char *name);
void subject_begin(struct subject *subject, unsigned int action, const struct walk *walk);
/* The result of the try.  Updates @walk. */
int subject_finish(struct subject *subject, struct walk *walk);
/* Its exit status. */
int subject_stop(struct subject *subject);

/* What the owner of a sandbox has been told since the last fault_look(). */
struct news {
	unsigned int events[__PBOX_CMD_COUNT];
	uint64_t rises[__PBOX_COUNTER_COUNT];
	struct pb_status status;
};

/* Counts the events of @box.  If it is yet to be registered, its client will own it. */
void fault_watch(struct box *box);
/* Also checks that the counters of holds add up.  The sandbox must be at rest. */
void fault_look(struct box *box, struct news *news);

/* Whether @expected events of @type came, but for those that were counted as lost. */
static inline bool news_tell(const struct news *news, enum pbox_cmd type, uint64_t expected)
{
	return news->events[type] <= expected &&
	       news->events[type] + news->rises[PBOX_COUNTER_EVENTS_LOST] >= expected;
}

#endif /* SELFTESTS_FAULT_H */

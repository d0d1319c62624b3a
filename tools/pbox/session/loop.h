/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The Supervisor's one event loop, with its signals and children.  Callbacks
 * never wait; loop_wait() is for the steps of a session, which run outside them.
 */
#ifndef PBOX_LOOP_H
#define PBOX_LOOP_H

#include <event2/event.h>
#include <signal.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "error.h"

#define MSEC		1000000ULL
#define FOREVER		UINT64_MAX

/**
 * struct child - a process that the loop reaps
 * @pid: its id
 * @shielded: to be spawned deaf to the signals that end a process, which systemd sends to a whole
 *	unit; the Supervisor needs it until the seal
 * @prepare: called in it before its program, if it is set; a failure sets errno
 * @running: it is watched, and has not been reaped
 * @status: afterwards, its wait status
 * @usage: and what it and the children that it reaped used
 * @ended: called then, if it is set
 * @link: in the loop's list
 */
struct child {
	pid_t pid;
	bool shielded;
	int (*prepare)(void);
	bool running;
	int status;
	struct rusage usage;
	void (*ended)(struct child *child);

	LIST_ENTRY(child) link;
};

LIST_HEAD(child_list, child);

/**
 * struct loop - the loop
 * @base: libevent's part
 * @signal: the first signal that asked the Supervisor to end, or 0
 * @signals: how many have
 * @resized: SIGWINCH came; for its reader to clear
 * @signal_event: reads them, and SIGCHLD
 * @mask: the signal mask to go back to
 * @files: the limit on descriptors that children get
 * @children: those that are watched
 * @expected: how many orphans are yet to be named by loop_adopt()
 * @strays: children that ended unwatched meanwhile
 */
struct loop {
	struct event_base *base;
	int signal;
	unsigned int signals;
	bool resized;
	struct event *signal_event;
	sigset_t mask;
	struct rlimit files;
	struct child_list children;
	unsigned int expected;
	struct child_list strays;
};

#define container_of(ptr, type, member)	((type *)((char *)(ptr) - offsetof(type, member)))

/*
 * Until loop_free(), the signals that would end the process are only counted.
 * It may have as many descriptors as its hard limit allows.
 */
int loop_init(struct loop *loop, struct pb_error *err);
void loop_free(struct loop *loop);
/* Runs the loop until something has happened, or for @limit ns. */
void loop_wait(struct loop *loop, uint64_t limit);
/* Runs it until @child ends.  After @limit ns it is killed, and the result is false. */
bool loop_wait_child(struct loop *loop, struct child *child, uint64_t limit);

void loop_watch(struct loop *loop, struct child *child, pid_t pid);
void loop_unwatch(struct child *child);
/*
 * A runtime leaves its process to the Supervisor, and may name it after it has
 * ended.  Each loop_expect() needs a loop_adopt(), with a @pid of 0 if none came.
 */
void loop_expect(struct loop *loop);
void loop_adopt(struct loop *loop, struct child *child, pid_t pid);

/*
 * Starts @argv[0] in a session of its own, with default signals, no environment
 * but PATH, and @fds as its only descriptors, from 0; -1 stands for /dev/null.
 * It is killed if the caller ends first, though what it has started is not.
 */
int loop_spawn(struct loop *loop, struct child *child, const char *const *argv, const int *fds,
	       int nr_fds, struct pb_error *err);
/* The same from the file @program, which is @argv[0] by another way; or by name, if that fails. */
int loop_spawn_file(struct loop *loop, struct child *child, int program, const char *const *argv,
		    const int *fds, int nr_fds, struct pb_error *err);

/* Arms the timer @event. */
void timer_start(struct event *event, uint64_t ns);
/* Frees *@event, if there is one. */
void event_drop(struct event **event);
uint64_t now_monotonic(void);
uint64_t now_real(void);
/* Until a monotonic @deadline: 0 once it is past, FOREVER for FOREVER. */
uint64_t time_left(uint64_t deadline);

#endif /* PBOX_LOOP_H */

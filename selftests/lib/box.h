/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A sandbox for one test, made with no container runtime: an overlay of the
 * host's root, its own /proc, /dev and /run, a writable share at /share, and a
 * network namespace with loopback up.  Its mounts are in no namespace but its
 * own.  Functions that return an int return a negative errno on failure, and
 * print the cause.
 */
#ifndef SELFTESTS_BOX_H
#define SELFTESTS_BOX_H

#include <limits.h>
#include <sys/types.h>

#include "client.h"

/* How long a test waits for what must happen, before it fails. */
#define BOX_PATIENCE_MS	30000

struct box {
	struct pb_sandbox_config config;	/* may be changed before box_register() */
	struct pb_mount mounts[8];
	struct pb_client *client;	/* the owner, if config.owned */
	struct pb_error err;
	pid_t keeper;		/* keeps the namespaces; not in the cgroup */
	char name[PBOX_NAME_SIZE];
	char cgroup[128];	/* these are host paths */
	char dir[128];		/* holds upper/, share/, and lower/: a layer over the root */
	char upper[160];
	char share[160];
	const struct box *sut;	/* if this is a role of another */
	bool tool, offline;
	const struct box *fellow;	/* if it has the network namespace of another */
};

/* Makes the cgroup and namespaces, and a config with the ABI's defaults, not owned. */
int box_prepare(struct box *box);
int box_register(struct box *box);
/* As box_prepare(), to join the pod of @fellow: with its network, IPC and UTS, and its share. */
int box_prepare_member(struct box *box, const struct box *fellow);
/* The first two. */
int box_start(struct box *box);
/*
 * The same for a Harness in @sut, whose network and share it has.  It has no client, and is
 * destroyed first.  It takes box_spawn() and the like, with or without box_start_role().
 */
int box_prepare_role(struct box *role, const struct box *sut);
struct pb_role_config box_role_config(const struct box *role);
int box_start_role(struct box *role, struct box *sut);
/* Likewise for a tool; one that is @offline has a network of its own. */
int box_prepare_tool(struct box *tool, const struct box *sut, bool offline);
/* Reserves and starts a role that is prepared. */
int box_add_role(const struct box *role, struct box *sut);
int box_wait_empty(const struct box *box);
/* Kills what is inside, deletes the sandbox and removes all that was made. */
int box_destroy(struct box *box);

int box_write_cgroup(const struct box *box, const char *file, const char *text);
/* Moves the caller into the cgroup. */
int box_join(const struct box *box);
/* Forks, joins the cgroup (unless @box is NULL) and execs. */
pid_t box_spawn(const struct box *box, const char *const argv[]);
/* The exit status, or 128 plus the signal. */
int box_wait(pid_t pid);
/* Runs a command of sh, and waits for it. */
int box_sh(const struct box *box, const char *fmt, ...) __printf(2, 3);

/*
 * INSIDE(name) { ...; return 0; } defines code for box_call(), which runs it in
 * a fresh exec of the test program: in the sandbox or, if @box is NULL, outside.
 * It has @arg, the formatted string.  Descriptors without FD_CLOEXEC are inherited.
 */
#define INSIDE(name)							\
	static int inside_##name(const char *arg);			\
	static void __attribute__((__constructor__(101))) add_##name(void) \
	{								\
		box_add_inside(#name, inside_##name);			\
	}								\
	static int inside_##name(const char *arg)

/* With this, the name and the argument as its argv, the program runs that code. */
#define INSIDE_MARK	"box-inside"

void box_add_inside(const char *name, int (*fn)(const char *arg));
pid_t box_call(const struct box *box, const char *name, const char *fmt, ...) __printf(3, 4);

/* For INSIDE() code, where the harness's assertions are not at hand. */
#define REQUIRE(condition) do {							\
	if (!(condition)) {							\
		fprintf(stderr, "# %s:%d: not true: %s (%m)\n", __FILE__, __LINE__, #condition); \
		_exit(1);							\
	}									\
} while (0)

/* Whether @condition, which is tried again and again, comes true in time. */
#define EVENTUALLY(condition) ({						\
	int __left = BOX_PATIENCE_MS / 10;					\
										\
	while (!(condition) && --__left)					\
		usleep(10000);							\
	__left > 0;								\
})

/* A file of under 4 MiB, which must exist, in a buffer that the next call reuses. */
char *text_of(const char *fmt, ...) __printf(1, 2);

/* A pb_event_fn. */
int box_ignore_event(const struct pb_event *event, void *arg);

/* A counter's value now, or UINT64_MAX. */
uint64_t box_counter(struct box *box, enum pbox_counter counter);

#endif /* SELFTESTS_BOX_H */

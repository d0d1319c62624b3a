/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The sub-sandboxes of tools: a role that is made for one call, and is gone before the call's
 * outcome is told.  Their cgroups lie in that of the container's roles[PBOX_ROLE_TOOL], which
 * has no container, and stands for them all in the figures.
 */
#ifndef PBOX_CONTAINER_ROLE_TOOL_H
#define PBOX_CONTAINER_ROLE_TOOL_H

#include "session/container_role.h"
#include "session/tool_config.h"

/**
 * struct sub_sandbox - one of them
 * @role: its container
 * @name: of its cgroup and its stage
 * @budget: its memory, processes and CPUs, and whether it has the network
 * @wasi: it has the WASI runtime
 * @command: the number of its command, once that has one
 * @netns: the network namespace that was made for it ahead of the runtime, or -1
 * @reserved: the module knows of it
 * @ending: once it is to end, looks whether it has
 * @emptied: called then, if it is set
 * @arg: for that
 */
struct sub_sandbox {
	struct role role;
	char name[sizeof("call-4294967295")];
	struct tool_config budget;
	bool wasi;
	unsigned int command;
	int netns;
	bool reserved;
	struct event *ending;
	void (*emptied)(void *arg);
	void *arg;
};

/**
 * struct sub_sandboxes - those of a session
 * @live: in no order, with NULL for a free place
 * @spec: what their OCI configurations have in common, or NULL
 * @made: how many there have been
 * @came_up: how many of those were ready for their command
 * @ran: in how many a command started
 * @throttled_usec: by their own --tool-cpus, which no figure of their parent's has
 */
struct sub_sandboxes {
	struct sub_sandbox *live[ROLE_TOOLS_MAX];
	json_t *spec;
	unsigned int made;
	unsigned int came_up;
	unsigned int ran;
	uint64_t throttled_usec;
};

/* NULL for another role. */
static inline struct sub_sandbox *sub_sandbox_of(const struct role *role)
{
	return role->id == PBOX_ROLE_TOOL ? container_of(role, struct sub_sandbox, role) : NULL;
}

/* Makes nothing yet: role_ask() begins that.  It needs sub_sandbox_end(). */
int sub_sandbox_new(struct container *box, const struct tool_config *tool, struct role **role,
		    struct pb_error *err);
/*
 * Kills its processes.  Later, from the loop, it calls @emptied, which may be NULL, and then is
 * freed.  A second call replaces @emptied.
 */
void sub_sandbox_end(struct sub_sandbox *sub, void (*emptied)(void *arg), void *arg);

/* As jobs_kill(), for them all. */
bool sub_sandboxes_kill(struct container *box);
/* Kills the runtimes that are at work on any, and says whether one is yet to be emptied. */
bool sub_sandboxes_cut_short(struct container *box);
/* Adds to the @figures of their common cgroup. */
void sub_sandboxes_count(const struct container *box, json_t *figures);
void sub_sandboxes_free(struct container *box);

#endif /* PBOX_CONTAINER_ROLE_TOOL_H */

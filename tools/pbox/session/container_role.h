/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The OCI container of one role.  The SUT's is made with the sandbox.  Another's is made when
 * a command first asks for it, which happens in the loop, so nothing here waits unless it says.
 */
#ifndef PBOX_CONTAINER_ROLE_H
#define PBOX_CONTAINER_ROLE_H

#include "client.h"
#include "session/job.h"
#include "session/role.h"
#include "session/runtime.h"

struct container;

enum role_state {
	ROLE_ABSENT,
	ROLE_CREATING,
	ROLE_CREATED,		/* the SUT alone rests here, while its sandbox is registered */
	ROLE_STARTING,
	ROLE_UP,
	ROLE_FAILED,		/* for good */
};

/**
 * struct role - one of them
 * @box: its owner
 * @id: which it is
 * @index: among the session's containers; below ROLE_CONTAINERS_MAX
 * @state: how far it has come
 * @failure: with ROLE_FAILED, why
 * @settled: called, if it is set, when it is up or has failed
 * @stage: its bundle, with its files at LAYERS_ROOT; or -1
 * @root: its root folder, or -1.  Until it is created that lacks the runtime's mounts.
 * @open_root: while it is created with users of its own, where its files are mounted
 * @cgroup: its folder, or -1
 * @jobs: its commands' cgroups
 * @oci: what the runtime knows it by
 * @call: the runtime, while that creates or starts it
 * @timer: gives up on the call
 * @init: its PID 1
 * @ran: a command has started in it
 */
struct role {
	struct container *box;
	enum pbox_role_id id;
	unsigned int index;
	enum role_state state;
	struct pb_error failure;
	void (*settled)(struct role *role);
	int stage;
	int root;
	char *open_root;
	int cgroup;
	struct jobs jobs;
	struct runtime_container oci;
	struct runtime_call call;
	struct event *timer;
	struct child init;
	bool ran;
};

/**
 * struct role_mounts - the places that a role may change; the module refuses every other
 * @all: with descriptors, once they are opened
 * @inside: how many of them it sees
 * @count: how many there are with the runtime's own
 */
struct role_mounts {
	struct pb_mount all[PBOX_MOUNTS_MAX];
	unsigned int inside, count;
};

void role_init(struct role *role, struct container *box, enum pbox_role_id id);
/* Once its processes have ended. */
void role_free(struct role *role);

/* For the SUT, outside the loop: these two wait.  Its files are mounted already. */
int role_create_first(struct role *role, struct pb_error *err);
int role_start_first(struct role *role, struct pb_error *err);
/* Refuses a runtime that has the SUT alone. */
int role_check_runtime(const struct role *role, struct pb_error *err);
/* Begins to make another, unless that has been done.  Fails if it ever has. */
int role_ask(struct role *role, struct pb_error *err);
/* Kills a runtime that is at work on it, and says whether that or PID 1 is yet to end. */
bool role_cut_short(struct role *role);

static inline bool role_is_busy(const struct role *role)
{
	return role->state == ROLE_CREATING || role->state == ROLE_STARTING;
}

/* container_role_spec.c.  *@spec needs json_decref() even after a failure. */
bool role_has_own_cgroup(const struct role *role);
int role_spec(const struct role *role, json_t **spec, struct pb_error *err);

/* container_status.c.  Whether its own root, or for a tool the shares too, have no room. */
bool role_disk_is_full(const struct role *role);

/* container_role_files.c.  The first comes before anything runs that could move the shares. */
int workspace_keep(struct container *box, struct pb_error *err);
void workspace_release(struct container *box);
/* Fills @stage and @root for a role other than the SUT, and a tool's own network if need be. */
int role_mount_files(struct role *role, struct pb_error *err);
void role_mounts_list(const struct role *role, struct role_mounts *mounts);
/* Lists them too.  They need role_mounts_close() even after a failure. */
int role_mounts_open(const struct role *role, struct role_mounts *mounts, struct pb_error *err);
void role_mounts_close(struct role_mounts *mounts);

/* In a role's stage: the state of a runtime other than crun. */
#define ROLE_RUNTIME_FOLDER	"runtime"

#endif /* PBOX_CONTAINER_ROLE_H */

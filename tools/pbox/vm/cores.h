/* SPDX-License-Identifier: GPL-2.0 */
/* The cores of a guest: choosing them, and watching that they stay its own. */
#ifndef PBOX_VM_CORES_H
#define PBOX_VM_CORES_H

#include "session/cpus.h"
#include "session/loop.h"

#define CPU_FOLDER	"/sys/devices/system/cpu"

/* @threads has those that are online. */
struct core {
	struct cpus threads;
	int package;
};

/**
 * struct topology - the host's CPUs, at a moment
 * @cores: by their lowest CPU
 * @count: how many
 * @general: where its processes run: in no partition, and not isolated
 * @named: those that a cgroup below the root lists, which no partition may have
 * @namer: the last such cgroup, or NULL
 */
struct topology {
	struct core *cores;
	unsigned int count;
	struct cpus general;
	struct cpus named;
	char *namer;
};

/* From CPU_FOLDER and CGROUP_ROOT, or their like.  Free @topology whatever the result. */
int topology_read(struct topology *topology, const char *cpu_folder, const char *cgroup_root,
		  struct pb_error *err);
void topology_free(struct topology *topology);
/* Whether @cpus has all of that package. */
bool topology_covers(const struct topology *topology, const struct cpus *cpus, int package);

/* Each leaves the host a core.  The first finds @wanted CPUs or more; the second adds siblings. */
int cores_choose(const struct topology *topology, unsigned int wanted, struct cpus *chosen,
		 struct pb_error *err);
int cores_complete(const struct topology *topology, const struct cpus *named, struct cpus *chosen,
		   struct pb_error *err);

/**
 * struct cores_watch - zeroed, it watches nothing
 * @cgroup: the partition
 * @cpus: what it should have
 * @hotplug: hears of CPUs that come and go
 * @changes: and of its files
 * @lost: if this has a code, what first broke it
 * @on_loss: called then
 */
struct cores_watch {
	int cgroup;
	struct cpus cpus;
	struct event *hotplug;
	struct event *changes;
	struct pb_error lost;
	void (*on_loss)(struct cores_watch *watch);
};

/* Before the topology is read. */
int cores_watch_hotplug(struct cores_watch *watch, struct loop *loop, struct pb_error *err);
/* Once @watch->cgroup has been made a partition.  It fails if that is not one. */
int cores_watch_partition(struct cores_watch *watch, struct loop *loop, struct pb_error *err);
/* Catches up, and looks at the partition.  Returns whether it has held until now. */
bool cores_watch_look(struct cores_watch *watch);
void cores_watch_stop(struct cores_watch *watch);

struct session;

/* Once a session has stopped: whether it had that package's every CPU, throughout. */
bool vm_cores_had_package(const struct session *session, int package);

#endif /* PBOX_VM_CORES_H */

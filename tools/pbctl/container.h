/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A container that something else started, as /proc shows it.  "The host" is
 * both pbctl and process 1, whose namespaces may differ.
 */
#ifndef PBCTL_CONTAINER_H
#define PBCTL_CONTAINER_H

#include "client.h"
#include "mountinfo.h"

/**
 * struct container - what a sandbox is made from
 * @process: the folder in /proc of one of its processes
 * @cgroup_fd: that process's cgroup, or -1
 * @host: the host's mounts
 * @inside: its own
 * @mounts: those of @inside that it may change
 * @origins: the entry of each of @mounts
 * @nr_mounts: how many
 */
struct container {
	char process[32];
	int cgroup_fd;
	struct mount_table host, inside;
	struct pb_mount mounts[PBOX_MOUNTS_MAX];
	const struct mount_entry *origins[PBOX_MOUNTS_MAX];
	unsigned int nr_mounts;
};

/* Refuses a process that is not apart from the host.  Close @box whatever the result. */
int container_open(struct container *box, int pid, struct pb_error *err);
void container_close(struct container *box);

/* Fills box->mounts from box->inside. */
int container_classify(struct container *box, struct pb_error *err);
/* Names what @entry shows, by the host's path if there is one.  Returns @buf. */
const char *container_host_path(const struct container *box, const struct mount_entry *entry,
				char buf[PBOX_PATH_SIZE]);

/* What is left of @path below @top: "" or "/REST".  NULL if it lies elsewhere. */
const char *path_below(const char *path, const char *top);

#endif /* PBCTL_CONTAINER_H */

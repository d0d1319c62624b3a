/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Files
 *
 * overlayfs stores a sandbox's changes; this part sees that they go nowhere
 * else.  mounts.c has the one classifier, enforce.c the hooks that refuse what
 * it denies, and changes.c and report.c tell of each path's first change.  own.c
 * marks what a sandbox makes for itself.  The rest close the routes that pass by
 * the classifier: mounting.c, descriptors.c, devices.c, indirect.c and ipc.c.
 */
#ifndef _PBOX_FILE_H
#define _PBOX_FILE_H

#include <linux/netlink.h>

#include "../../uapi/pbox.h"

struct pbox_files;
struct pbox_sandbox;

/**
 * struct pbox_mount_config - a request for a place that a sandbox may change
 * @fd: the caller's descriptor of the mount's root
 * @class: what changes there are
 * @path: where the sandbox sees it
 */
struct pbox_mount_config {
	int fd;
	enum pbox_file_class class;
	const char *path;
};

struct pbox_files *pbox_files_create(const struct pbox_mount_config *mounts, unsigned int count,
				     struct netlink_ext_ack *extack);
/* Takes NULL. */
void pbox_files_free(struct pbox_files *files);

/* At a task's first exec, once its descriptors are its alone: closes those that are kept out. */
void pbox_files_admit_inherited(struct pbox_sandbox *sb);

int pbox_file_init(void);

#endif /* _PBOX_FILE_H */

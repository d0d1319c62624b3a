/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Files
 *
 * overlayfs stores a sandbox's changes; this part sees that they go nowhere
 * else.  mounts.c has the one classifier, enforce.c and use.c the hooks that
 * refuse what it denies, and changes.c and report.c tell of each path's first change.
 * own.c marks what a sandbox makes for itself.  The rest close the routes that pass
 * by the classifier: mounting.c, descriptors.c, devices.c, indirect.c and ipc.c.
 */
#ifndef _PBOX_FILE_H
#define _PBOX_FILE_H

#include <linux/netlink.h>

#include "../../uapi/pbox.h"

struct pbox_files;
struct pbox_mounts;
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

struct pbox_files *pbox_files_create(void);
struct pbox_mounts *pbox_mounts_create(const struct pbox_mount_config *configs, unsigned int count,
				       struct netlink_ext_ack *extack);
/* These take NULL. */
void pbox_files_free(struct pbox_files *files);
void pbox_mounts_free(struct pbox_mounts *mounts);
/* Whether the overlay at the root of @other is among @mounts. */
bool pbox_mounts_have_root(const struct pbox_mounts *mounts, const struct pbox_mounts *other);

/* At a task's first exec, once its descriptors are its alone: closes those that are kept out. */
void pbox_files_admit_inherited(struct pbox_sandbox *sb);

int pbox_file_init(void);

#endif /* _PBOX_FILE_H */

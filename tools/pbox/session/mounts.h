/* SPDX-License-Identifier: GPL-2.0 */
/* The host's mount table. */
#ifndef PBOX_MOUNTS_H
#define PBOX_MOUNTS_H

#include <stdint.h>

#include "error.h"

struct host_mount {
	uint64_t id;
	const char *device;	/* MAJOR:MINOR */
	const char *root;	/* within its file system */
	const char *path;
	const char *type;
};

struct mount_table {
	struct host_mount *mounts;	/* a mount comes before those below it */
	size_t count;
	char *text;
};

int mounts_read(struct mount_table *table, struct pb_error *err);
/* Takes over @text, which is in the form of /proc/self/mountinfo. */
void mounts_parse(struct mount_table *table, char *text);
void mounts_free(struct mount_table *table);

/* The mount that the resolved @path lies on, or NULL. */
const struct host_mount *mounts_find(const struct mount_table *table, const char *path);
/* "DEVICE/PATH" within the file system, the same through any bind mount; or NULL.  Free it. */
char *mounts_locate(const struct mount_table *table, const char *path);
/* It shows the kernel's state, not files. */
bool mount_is_virtual(const struct host_mount *mount);

#endif /* PBOX_MOUNTS_H */

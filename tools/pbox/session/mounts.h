/* SPDX-License-Identifier: GPL-2.0 */
/* The host's mount table. */
#ifndef PBOX_MOUNTS_H
#define PBOX_MOUNTS_H

#include "mountinfo.h"

/* A mount comes before those below it.  @table needs pb_mounts_free() whatever the result. */
int mounts_read(struct mount_table *table, struct pb_error *err);

/* The mount that the resolved @path lies on, or NULL. */
const struct mount_entry *mounts_find(const struct mount_table *table, const char *path);
/* "DEVICE/PATH" within the file system, the same through any bind mount; or NULL.  Free it. */
char *mounts_locate(const struct mount_table *table, const char *path);
/* It shows the kernel's state, not files. */
bool mount_is_virtual(const struct mount_entry *mount);

#endif /* PBOX_MOUNTS_H */

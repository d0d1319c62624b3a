/* SPDX-License-Identifier: GPL-2.0 */
/* Confining the process that reads an image, which must be able to give files any owner. */
#ifndef PBOX_IMAGE_JAIL_H
#define PBOX_IMAGE_JAIL_H

#include "error.h"

#define JAIL_MEMORY_MAX	(2ULL << 30)

/* Opens the file or folder @path so that nothing in it can be changed, and ".." leads nowhere. */
int jail_open(const char *path, struct pb_error *err);

/*
 * For a new child.  @root becomes its root, and every descriptor is closed but the @count in
 * @keep, which come from jail_open().  From then on it can work on files and memory and do
 * nothing else.  Whatever it needs from the host, such as a library, must be loaded by now.
 */
int jail_enter(const char *root, const int *keep, size_t count, struct pb_error *err);

#endif /* PBOX_IMAGE_JAIL_H */

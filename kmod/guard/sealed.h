/* SPDX-License-Identifier: GPL-2.0 */
/* What paths.c and sealed.c give each other.  All of these sleep. */
#ifndef _PBOX_GUARD_SEALED_H
#define _PBOX_GUARD_SEALED_H

#include <linux/path.h>

struct filename;
struct pbox_sandbox;

/* paths.c.  The second finds the folder of @leaf, which is the end of @name. */
int pbox_find_path(int dir, struct filename *name, unsigned int flags, struct path *path);
int pbox_find_folder(int dir, const char *name, const char *leaf, unsigned int scope,
		     struct path *folder);
/* Takes an ERR_PTR(). */
void pbox_put_name(struct filename *name);

/* sealed.c.  After a refusal: reports it if @path is sealed, or if @name would have been. */
bool pbox_sealed_changed(struct pbox_sandbox *sb, const struct path *path);
bool pbox_sealed_created(struct pbox_sandbox *sb, int dir, const char *name, unsigned int scope);
int pbox_guard_sealed_init(void);

#endif /* _PBOX_GUARD_SEALED_H */

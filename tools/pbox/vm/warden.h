/* SPDX-License-Identifier: GPL-2.0 */
/* A process that gives the host its hardware back when a Supervisor is killed. */
#ifndef PBOX_VM_WARDEN_H
#define PBOX_VM_WARDEN_H

#include "session/loop.h"

/*
 * The caller has an exclusive flock on each of @locked, which ends with NULL.  Once it has
 * none, the warden calls @mend, with no descriptor of the caller's, and exits.
 */
int warden_start(struct child *warden, struct loop *loop, char *const *locked,
		 void (*mend)(const void *arg), const void *arg, struct pb_error *err);
/* Ends it, if it was started. */
void warden_dismiss(struct child *warden);

#endif /* PBOX_VM_WARDEN_H */

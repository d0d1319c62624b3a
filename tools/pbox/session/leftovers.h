/* SPDX-License-Identifier: GPL-2.0 */
/* What stays on the host when a Supervisor is killed, or a container goes undetached. */
#ifndef PBOX_LEFTOVERS_H
#define PBOX_LEFTOVERS_H

#include "error.h"

/* Hears of each one: @failure is NULL if it was removed.  @name is raw. */
typedef void (*leftover_fn)(const char *kind, const char *name, const struct pb_error *failure,
			    void *arg);

/* One that cannot be removed, or a kind that cannot be listed, does not keep back the others. */
void leftovers_clear(leftover_fn report, void *arg);
/* The state folder's evidence of removed sessions, once it has expired and is past retention. */
void leftovers_clear_evidence(leftover_fn report, void *arg);

#endif /* PBOX_LEFTOVERS_H */

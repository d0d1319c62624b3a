/* SPDX-License-Identifier: GPL-2.0 */
/* Which names it is probing to look up. */
#ifndef PBOX_SUSPICION_H
#define PBOX_SUSPICION_H

/*
 * "listed", "encoded" or NULL, for a name in lower case.  @listed adds HOSTs and *.SUFFIXes to
 * pbox's own list; it ends in NULL, or is NULL.
 */
const char *suspicion_of(const char *name, char *const *listed);

#endif /* PBOX_SUSPICION_H */

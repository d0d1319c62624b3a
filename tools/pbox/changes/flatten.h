/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PBOX_CHANGES_FLATTEN_H
#define PBOX_CHANGES_FLATTEN_H

#include "changes/changes.h"

/*
 * Copies into the upper layer whatever the sandbox sees through another name of
 * the base: what renamed folders hold, and other names of changed hard links.
 * A commit can then change the base without changing what the sandbox had.
 *
 * No step alters the diff, so it can be cut short anywhere and done again.
 */
int flatten_layer(struct changes *changes, size_t layer, struct pb_error *err);

#endif /* PBOX_CHANGES_FLATTEN_H */

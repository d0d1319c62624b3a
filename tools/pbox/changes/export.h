/* SPDX-License-Identifier: GPL-2.0 */
/* A session's changes as an OCI image layer. */
#ifndef PBOX_CHANGES_EXPORT_H
#define PBOX_CHANGES_EXPORT_H

#include <stdint.h>

#include "changes/changes.h"
#include "evidence/format.h"

/* Go's reader refuses a map of more than 1 MiB.  Later holes are written as zeros. */
#define EXPORT_EXTENTS_MAX	16384
/* A file that would need more of those is left out. */
#define EXPORT_FILLED_MAX	(1LL << 30)

struct export_summary {
	char sha256[SHA256_HEX_SIZE];
	uint64_t size, entries;
};

/* Writes an uncompressed tar to @fd. */
int export_changes(struct changes *changes, int fd, omission_fn omit, void *arg,
		   struct export_summary *summary, struct pb_error *err);

#endif /* PBOX_CHANGES_EXPORT_H */

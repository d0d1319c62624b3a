/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that implement evidence.h share. */
#ifndef PBOX_EVIDENCE_WRITER_H
#define PBOX_EVIDENCE_WRITER_H

#include <sys/queue.h>

#include "evidence/digest.h"
#include "evidence/evidence.h"
#include "evidence/jcs.h"

/* Owned by one thread.  Its size depends on the number of files, and not on the events. */
struct evidence {
	char *path;
	int folder;
	bool made_folder;
	bool sealed;
	struct pb_error spoiled;	/* the first failure; code 0 before it */

	json_t *files;			/* path to hash, in the order written */
	void *last_synced;		/* an iterator of @files, or NULL */
	uint64_t bytes;

	int log;
	off_t log_written, log_whole;	/* where it ends, and where its last whole line does */
	int64_t seq;
	char prev[SHA256_HEX_SIZE];
	struct digest log_digest;
	struct jcs_text line;
	size_t buffered;
	char buffer[64 << 10];

	int blobs;			/* the folder, or -1 before the first blob */
	unsigned long drafts;
	LIST_HEAD(, evidence_blob) open_blobs;
};

/* Every public call starts with the first, and passes its result through the second. */
int writer_usable(const struct evidence *ev, struct pb_error *err);
int writer_result(struct evidence *ev, int ret, struct pb_error *err);

/* Returns a descriptor. */
int writer_create_file(struct evidence *ev, const char *name, struct pb_error *err);
int writer_write(struct evidence *ev, int fd, const char *name, const void *data, size_t len,
		 struct pb_error *err);
/* Enters a finished file in the manifest. */
int writer_list(struct evidence *ev, const char *name, const char *hash, struct pb_error *err);
void writer_drop_blobs(struct evidence *ev);

#endif /* PBOX_EVIDENCE_WRITER_H */

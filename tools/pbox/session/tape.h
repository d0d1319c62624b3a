/* SPDX-License-Identifier: GPL-2.0 */
/* The record of a stream: one of a command's three, or the data of a copy. */
#ifndef PBOX_TAPE_H
#define PBOX_TAPE_H

#include "session/session.h"

/* So much of a command's stream is in the events; the rest is in blobs of the second size. */
#define TAPE_INLINE_MAX	(256 << 10)
#define TAPE_BLOB_MAX	(64 << 20)

/**
 * struct tape - a stream so far
 * @session: whose evidence has it; if that cannot be written, the session fails
 * @type: of its events
 * @number: of the command or the copy
 * @stream: its name; NULL for a copy's, which is all in blobs
 * @background: the command has ended
 * @offset: bytes recorded, those in @blob included
 * @blob: the one being written, or NULL
 * @blob_len: its length
 */
struct tape {
	struct session *session;
	const char *type;
	unsigned int number;
	const char *stream;
	bool background;
	uint64_t offset;
	struct evidence_blob *blob;
	size_t blob_len;
};

void tape_write(struct tape *tape, const void *data, size_t len);
/* Gives what was written its event.  More may follow. */
void tape_flush(struct tape *tape);

#endif /* PBOX_TAPE_H */

/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A copy in the evidence.  Documentation/copy.rst describes the events.  The data
 * of all its files forms one stream, so a tree of any size takes few blobs.
 */
#ifndef PBOX_COPY_LEDGER_H
#define PBOX_COPY_LEDGER_H

#include "copy/wire.h"
#include "session/session.h"

#define LEDGER_BLOB_MAX	(64 << 20)

/**
 * struct ledger - what has passed of one copy
 * @session: whose evidence it is
 * @number: within the session, from 1
 * @trail: where the copy is
 * @entries: how many have begun, less @skipped
 * @skipped: how many were left out
 * @bytes: of the stream, those in @blob included
 * @blob: the stream's end, or NULL
 * @blob_len: its length
 * @file: the event of the file that is passing, or NULL
 * @file_start: where that starts in the stream
 * @file_size: and how far it has got
 */
struct ledger {
	struct session *session;
	unsigned int number;
	struct trail trail;
	uint64_t entries, skipped, bytes;
	struct evidence_blob *blob;
	size_t blob_len;
	json_t *file;
	uint64_t file_start, file_size;
};

/* Numbers the copy, and writes its first event out.  Consumes @fields. */
int ledger_open(struct ledger *ledger, struct session *session, json_t *fields,
		struct pb_error *err);
/* Takes each of the sender's packets.  One that it fails for must not be passed on. */
int ledger_add(struct ledger *ledger, const struct copy_packet *packet, struct pb_error *err);
/* @failure is NULL if the copy is complete.  Returns its totals. */
json_t *ledger_close(struct ledger *ledger, const struct pb_error *failure);

#endif /* PBOX_COPY_LEDGER_H */

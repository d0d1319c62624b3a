/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A copy in the evidence.  Documentation/copy.rst describes the events.  The data
 * of all its files forms one stream, so a tree of any size takes few blobs.
 */
#ifndef PBOX_COPY_LEDGER_H
#define PBOX_COPY_LEDGER_H

#include "copy/wire.h"
#include "session/tape.h"

/**
 * struct ledger - what has passed of one copy
 * @tape: the stream, with the session and the copy's number in it, from 1
 * @trail: where the copy is
 * @entries: how many have begun, less @skipped
 * @skipped: how many were left out
 * @file: the event of the file that is passing, or NULL
 * @file_start: where that starts in the stream
 * @file_size: and how far it has got
 * @size: the files' sizes so far, added up
 * @holes: how many they have had
 * @max_size: for the caller to set: the most that @size may be
 * @top: likewise, the name that the top entry must have; or NULL for any
 */
struct ledger {
	struct tape tape;
	struct trail trail;
	uint64_t entries, skipped;
	json_t *file;
	uint64_t file_start, file_size;
	uint64_t size, holes;
	uint64_t max_size;
	const char *top;
};

/* Numbers the copy, and writes its first event out.  Consumes @fields. */
int ledger_open(struct ledger *ledger, struct session *session, json_t *fields,
		struct pb_error *err);
/*
 * Takes each of the sender's packets.  One that it fails for must not be passed on.  It holds the
 * sender to every limit, since a guest's may heed none.
 */
int ledger_add(struct ledger *ledger, const struct copy_packet *packet, struct pb_error *err);
/* Returns the totals.  A complete copy's @failure has no code, unless its record fails here. */
json_t *ledger_close(struct ledger *ledger, struct pb_error *failure);

#endif /* PBOX_COPY_LEDGER_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* Where a record has the events of each command, copy and exchange. */
#ifndef PBOX_REPLAY_INDEX_H
#define PBOX_REPLAY_INDEX_H

#include "replay/transcript.h"

/* Of the events that it keeps track of, and of those that begin a strand. */
#define INDEX_EVENTS_MAX	(8 << 20)
#define INDEX_STRANDS_MAX	(1 << 20)

enum { PART_STDIN, PART_STDOUT, PART_STDERR, PART_COUNT };
/* Of a copy: its entries and holes; its data. */
enum { PART_ENTRIES, PART_DATA };
/* Of an exchange: what was sent after the request; its response and the traffic down. */
enum { PART_UP, PART_DOWN };

/* A command, a copy or an exchange: the events that begin and end it, and those between. */
struct strand {
	struct mark first, last;
	struct marks parts[PART_COUNT];
};

/* In the order of their beginning.  Commands and copies are numbered so, from 1. */
struct strands {
	struct strand *all;
	size_t count;
};

/**
 * struct index - a record, for access in any order
 * @transcript: the record
 * @commands: its commands
 * @copies: its copies
 * @exchanges: its exchanges, but for streams that were given up with no byte either way
 * @changes: its "change" events
 * @secrets: its "secret" events
 * @sandbox: the event of that type, if there is one; as are the next two
 * @all_changes: "changes"
 * @stop: see @sandbox
 */
struct index {
	const struct transcript *transcript;
	struct strands commands, copies, exchanges;
	struct marks changes, secrets;
	struct mark sandbox, all_changes, stop;
};

/* Takes a zeroed @index, which needs index_free() whatever the result. */
int index_build(struct index *index, const struct transcript *transcript, struct pb_error *err);
void index_free(struct index *index);

/* Beyond the last, one with no events. */
const struct strand *strand_at(const struct strands *strands, size_t i);
/* "stdin" and so on. */
const char *stream_name(int part);

#endif /* PBOX_REPLAY_INDEX_H */

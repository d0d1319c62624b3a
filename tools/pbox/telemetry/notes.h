/* SPDX-License-Identifier: GPL-2.0 */
/* What a Harness reports, from inside or through "pbox note". */
#ifndef PBOX_TELEMETRY_NOTES_H
#define PBOX_TELEMETRY_NOTES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "error.h"

#define NOTES_STREAMS_MAX	512
/* Of the unfinished lines of all streams. */
#define NOTES_PENDING_MAX	(64 << 20)

struct session;

/**
 * struct note_stream - a pipe of notes, a line each
 * @command: the number of the Harness's command that writes it; 0 if it comes from outside
 * @refused: hears why a line was not taken, if it is set
 * @ended: called last, if it is set, and may free the stream
 * @lines: how many have been read
 * @recorded: how many of those were notes
 * @link: in the session's list; this and the rest are for notes.c
 * @session: its owner
 * @fd: the pipe
 * @on_input: reads it
 * @line: so far
 * @overlong: the rest of that is being dropped
 */
struct note_stream {
	unsigned int command;
	void (*refused)(struct note_stream *stream, const struct pb_error *why);
	void (*ended)(struct note_stream *stream);
	uint64_t lines, recorded;

	LIST_ENTRY(note_stream) link;
	struct session *session;
	int fd;
	struct event *on_input;
	struct evbuffer *line;
	bool overlong;
};

/* Returns a descriptor that only writes, for the command with this number to inherit. */
int notes_channel(struct session *session, unsigned int command, struct pb_error *err);
/* Reads the pipe @fd to its end, and closes it.  On failure @fd is still the caller's. */
int note_stream_open(struct note_stream *stream, struct session *session, int fd,
		     struct pb_error *err);
/* Takes what is in the pipe now, and ends it. */
void note_stream_end(struct note_stream *stream);

/* Takes what is in every pipe now. */
void notes_drain(struct session *session);
/* The same, and ends them.  A lost or an outside note costs the session a guarantee. */
void notes_finish(struct session *session);
/* "inside", "outside" or "both"; or NULL if no Harness reported. */
const char *notes_source(const struct session *session);
void notes_close(struct session *session);

#endif /* PBOX_TELEMETRY_NOTES_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* One of a command's standard streams: a pipe whose bytes are recorded as they pass. */
#ifndef PBOX_RELAY_H
#define PBOX_RELAY_H

#include "session/sink.h"

#define RELAY_BUFFER_SIZE	(64 << 10)
/* So much of a stream is in the events themselves; the rest is in blobs of the second size. */
#define RELAY_INLINE_MAX	(256 << 10)
#define RELAY_BLOB_MAX		(64 << 20)

struct session;
struct relay;

/* Each gives the command's end of the pipe, for the caller to close. */
int relay_input(struct session *session, unsigned int command, int from, struct relay **relay,
		int *end, struct pb_error *err);
int relay_output(struct session *session, unsigned int command, const char *stream,
		 struct sink *to, struct relay **relay, int *end, struct pb_error *err);
/* Nothing passes before this, so a runtime's own complaints are not taken for output. */
void relay_start(struct relay *relay);
/* Passes on the output that is in the pipe now, and completes the record.  Takes NULL. */
void relay_close(struct relay *relay);

#endif /* PBOX_RELAY_H */

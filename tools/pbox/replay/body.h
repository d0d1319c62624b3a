/* SPDX-License-Identifier: GPL-2.0 */
/* The bytes of an event, or of a series of them, whether they are in the log or in blobs. */
#ifndef PBOX_REPLAY_BODY_H
#define PBOX_REPLAY_BODY_H

#include "evidence/digest.h"
#include "replay/transcript.h"

/**
 * struct body - a reader, which holds one event at a time
 * @transcript: what it reads
 * @rest: the events yet to be begun
 * @until: it stops before one that lies beyond this in the log, unless that has a blob
 * @pins: a blob is checked before any of it is read, since the reader acts on it
 * @event: the one that it is in, or NULL
 * @data: its bytes, unless they are in @blob
 * @blob: else -1
 * @digest: of what was read of @blob
 * @size: of either
 * @at: how many were read
 */
struct body {
	const struct transcript *transcript;
	struct marks rest;
	uint64_t until;
	bool pins;
	json_t *event;
	char *data;
	int blob;
	struct digest digest;
	uint64_t size, at;
};

#define __autobody	__cleanup(body_close)

bool has_body(const json_t *event);

/* @events may be NULL, and must outlast the reader. */
struct body body_of(const struct transcript *transcript, const struct marks *events);
/* Reads @event first.  It sets @size. */
int body_enter(struct body *body, json_t *event, struct pb_error *err);
/* Returns less than @size only at the end, or at @until.  Any blob is checked as it ends. */
ssize_t body_read(struct body *body, void *data, size_t size, struct pb_error *err);
void body_close(struct body *body);

static inline bool body_ended(const struct body *body)
{
	return body->at == body->size && !body->rest.count;
}

#endif /* PBOX_REPLAY_BODY_H */

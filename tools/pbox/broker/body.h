/* SPDX-License-Identifier: GPL-2.0 */
/* Bytes on their way into an event or, if they are many, into a blob. */
#ifndef PBOX_BODY_H
#define PBOX_BODY_H

#include "session/session.h"

#define BODY_INLINE_MAX	(16 << 10)

/**
 * struct body - those that no event has yet; all zero if there are none
 * @len: how many
 * @start: the bytes, while they would fit an event
 * @blob: has them after that
 */
struct body {
	uint64_t len;
	char *start;
	struct evidence_blob *blob;
};

/* If the evidence cannot take them, these fail the session. */
void body_add(struct body *body, struct session *session, const void *data, size_t len);
/* Empties @body into @fields, and returns those. */
json_t *body_take(struct body *body, struct session *session, json_t *fields);

#endif /* PBOX_BODY_H */

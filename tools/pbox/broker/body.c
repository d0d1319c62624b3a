// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "broker/body.h"
#include "session/alloc.h"

static int spill(struct body *body, struct evidence *evidence, struct pb_error *err)
{
	if (body->blob)
		return 0;
	return evidence_blob_open(evidence, &body->blob, err) ?:
	       body->start ? evidence_blob_write(body->blob, body->start, body->len, err) : 0;
}

void body_add(struct body *body, struct session *session, const void *data, size_t len)
{
	struct pb_error err;

	if (!len)
		return;
	if (body->len + len <= BODY_INLINE_MAX) {
		body->start = must(realloc(body->start, body->len + len));
		memcpy(body->start + body->len, data, len);
	} else if (spill(body, session->evidence, &err) ||
		   evidence_blob_write(body->blob, data, len, &err)) {
		session_fail(session, &err);
		return;
	}
	body->len += len;
}

json_t *body_take(struct body *body, struct session *session, json_t *fields)
{
	char hash[SHA256_HEX_SIZE];
	struct pb_error err;

	xjson_set(fields, "length", json_integer((json_int_t)body->len));
	if (!body->blob)
		fields = must(evidence_with_bytes(fields, "data", body->start ?: "", body->len));
	else if (evidence_blob_finish(body->blob, hash, &err))
		session_fail(session, &err);
	else
		xjson_set(fields, "blob", json_string(hash));
	free(body->start);
	*body = (struct body){};
	return fields;
}

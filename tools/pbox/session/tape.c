// SPDX-License-Identifier: GPL-2.0
#include "session/alloc.h"
#include "session/tape.h"

static void note(struct tape *tape, size_t len, json_t *fields)
{
	xjson_set(fields, tape->stream ? "command" : "copy", json_integer(tape->number));
	if (tape->stream)
		xjson_set(fields, "stream", json_string(tape->stream));
	xjson_set(fields, "offset", json_integer((json_int_t)(tape->offset - len)));
	xjson_set(fields, "length", json_integer((json_int_t)len));
	if (tape->background)
		xjson_set(fields, "background", json_true());
	session_note(tape->session, tape->type, fields);
}

void tape_flush(struct tape *tape)
{
	char hash[SHA256_HEX_SIZE];
	struct pb_error err;

	if (!tape->blob)
		return;
	if (evidence_blob_finish(tape->blob, hash, &err))
		session_fail(tape->session, &err);
	else
		note(tape, tape->blob_len, json_pack("{ss}", "blob", hash));
	tape->blob = NULL;
	tape->blob_len = 0;
}

void tape_write(struct tape *tape, const void *data, size_t len)
{
	struct pb_error err;

	/* The host records its guest's streams. */
	if (tape->session->inside)
		return;
	if (tape->blob_len + len > TAPE_BLOB_MAX)
		tape_flush(tape);
	tape->offset += len;
	if (tape->stream && tape->offset <= TAPE_INLINE_MAX) {
		note(tape, len, evidence_with_bytes(json_object(), "data", data, len));
		return;
	}
	if ((!tape->blob && evidence_blob_open(tape->session->evidence, &tape->blob, &err)) ||
	    evidence_blob_write(tape->blob, data, len, &err))
		session_fail(tape->session, &err);
	else
		tape->blob_len += len;
}

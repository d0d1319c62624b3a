// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "evidence/io.h"
#include "replay/body.h"
#include "replay/field.h"
#include "session/fs.h"

static const char *data_name(const json_t *event)
{
	if (field_is(event, "type", "note"))
		return "raw";
	return field_is(event, "type", "hold") ? "payload" : "data";
}

static const char *blob_name(const json_t *event)
{
	return field_is(event, "type", "hold") ? "payload_blob" : "blob";
}

bool has_body(const json_t *event)
{
	return json_object_get(event, data_name(event)) || json_object_get(event, blob_name(event));
}

struct body body_of(const struct transcript *transcript, const struct marks *events)
{
	return (struct body) {
		.transcript = transcript,
		.rest = events ? *events : (struct marks){},
		.until = UINT64_MAX,
		.blob = -1,
	};
}

void body_close(struct body *body)
{
	json_decref(body->event);
	free(body->data);
	close_fd(&body->blob);
	digest_release(&body->digest);
	body->event = NULL;
	body->data = NULL;
	body->digest = (struct digest){};
	body->size = 0;
	body->at = 0;
}

int body_enter(struct body *body, json_t *event, struct pb_error *err)
{
	const char *blob = blob_name(event), *data = data_name(event);
	size_t len = 0;

	body_close(body);
	body->event = json_incref(event);
	if (json_object_get(event, blob)) {
		const char *hash = field_text(event, blob);

		if (body->pins)
			body->blob = transcript_pin_blob(body->transcript, hash, &body->size, err);
		else
			body->blob = transcript_open_blob(body->transcript, hash, &body->size, err);
		if (body->blob < 0)
			return event_context(event, err);
	} else if (has_body(event)) {
		body->data = field_bytes(event, data, &len);
		if (!body->data)
			return field_malformed(event, data, err);
		body->size = len;
	}
	/* A hold's is the length of the send, whatever of that arrived. */
	if (json_object_get(event, "length") && field_count(event, "length") != body->size &&
	    !field_is(event, "type", "hold"))
		return field_malformed(event, "length", err);
	return 0;
}

static int enter_next(struct body *body, struct pb_error *err)
{
	__autojson json_t *event = NULL;

	body->rest.count--;
	return transcript_load(body->transcript, body->rest.all++, &event, err) ?:
	       body_enter(body, event, err);
}

static int read_blob(struct body *body, char *data, size_t len, struct pb_error *err)
{
	const char *name = field_text(body->event, blob_name(body->event));
	ssize_t got = io_read(body->blob, data, len);
	char hash[SHA256_HEX_SIZE] = "";

	if (got < 0)
		return pb_fail_errno(err, EVIDENCE_BLOBS "/%s: cannot be read", name);
	digest_add(&body->digest, data, got);
	if ((size_t)got == len && body->at + len < body->size)
		return 0;
	if (digest_finish(&body->digest, hash, err))
		return -err->code;
	if ((size_t)got < len || strcmp(hash, name) != 0)
		return pb_fail(err, EBADMSG, EVIDENCE_BLOBS "/%s: that is not its hash", name);
	return 0;
}

ssize_t body_read(struct body *body, void *data, size_t size, struct pb_error *err)
{
	size_t done = 0;

	while (done < size && !body_ended(body)) {
		size_t len = MIN(size - done, body->size - body->at);

		if (!len && body->rest.all->offset > body->until && !body->rest.all->has_blob)
			break;
		if (!len) {
			if (enter_next(body, err))
				return -err->code;
			continue;
		}
		if (body->data)
			memcpy((char *)data + done, body->data + body->at, len);
		else if (read_blob(body, (char *)data + done, len, err))
			return -err->code;
		body->at += len;
		done += len;
	}
	return (ssize_t)done;
}

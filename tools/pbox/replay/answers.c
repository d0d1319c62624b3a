// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "broker/channel.h"
#include "replay/answers.h"
#include "replay/body.h"
#include "replay/field.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/loop.h"

#define WAIT_MAX_US	(30ULL * 86400 * 1000000)
/* It was the client that gave up on such an exchange, and it is to have the time to again. */
#define CANCEL_GRACE_US	(3600ULL * 1000000)

struct script {
	const struct transcript *transcript;
	int file;
	uint64_t size;
	char chunk[CHANNEL_DATA_MAX];
};

static int put(struct script *script, struct message message, uint64_t wait_us, uint64_t after,
	       struct pb_error *err)
{
	message.wait_us = MIN(wait_us, WAIT_MAX_US);
	message.after = MIN(after, UINT32_MAX);
	script->size += sizeof(struct message_header) + message.len;
	if (script->size > ANSWER_SIZE_MAX)
		return pb_fail(err, EFBIG, "it is over %llu GiB", ANSWER_SIZE_MAX >> 30);
	return channel_write(script->file, &message) ? pb_fail_errno(err, "cannot spool it") : 0;
}

/* A message with those of the event's fields that are in @names, which ends in NULL. */
static int put_fields(struct script *script, enum message_type type, const json_t *event,
		      const char *const *names, uint64_t more_us, struct pb_error *err)
{
	__autojson json_t *fields = must(json_object());

	for (; *names; names++) {
		if (json_object_get(event, *names))
			xjson_set(fields, *names, json_incref(json_object_get(event, *names)));
	}
	return put(script, (struct message){ .type = type, .json = fields },
		   field_count(event, "wait_usec") + more_us, field_count(event, "after"), err);
}

static int put_step(struct script *script, struct body *body, const json_t *step,
		    struct pb_error *err)
{
	struct message message = { .type = MESSAGE_DOWN, .data = script->chunk };
	json_int_t left, wait_us, after;

	if (json_unpack((json_t *)step, "[III]", &left, &wait_us, &after) || left < 0 ||
	    wait_us < 0 || after < 0 || (uint64_t)left > body->size - body->at)
		return field_malformed(body->event, "steps", err);
	do {
		message.len = MIN(left, CHANNEL_DATA_MAX);
		if (body_read(body, script->chunk, message.len, err) < 0 ||
		    put(script, message, wait_us, after, err))
			return -err->code;
		left -= (json_int_t)message.len;
		wait_us = 0;
	} while (left);
	return 0;
}

static int put_part(struct script *script, const struct mark *mark, struct pb_error *err)
{
	static const char *const head[] = { "status", "reason", "headers", "version", "local", NULL };
	__autobody struct body body = body_of(script->transcript, NULL);
	__autojson json_t *event = NULL;
	int ret = transcript_load(script->transcript, mark, &event, err);
	const json_t *steps = json_object_get(event, "steps");

	if (!ret && field_is(event, "type", "response"))
		return put_fields(script, MESSAGE_HEAD, event, head, 0, err);
	ret = ret ?: body_enter(&body, event, err);
	for (size_t i = 0; !ret && i < json_array_size(steps); i++)
		ret = put_step(script, &body, json_array_get(steps, i), err);
	return ret || body_ended(&body) ? ret : field_malformed(event, "steps", err);
}

static int put_answer(struct script *script, const struct marks *parts, const json_t *end,
		      struct pb_error *err)
{
	static const char *const names[] = { "outcome", "error", "tokens", NULL };
	int ret = 0;

	for (size_t i = 0; !ret && i < parts->count; i++)
		ret = put_part(script, &parts->all[i], err);
	ret = ret ?: put_fields(script, MESSAGE_END, end, names,
				field_is(end, "outcome", "cancelled") ? CANCEL_GRACE_US : 0, err);
	if (!ret && lseek(script->file, 0, SEEK_SET))
		return pb_fail_errno(err, "cannot spool it");
	return ret;
}

static int spool(const struct recorded_answers *recorded, const struct marks *parts,
		 const json_t *end, struct pb_error *err)
{
	__autofree struct script *script = must(malloc(sizeof(*script)));

	script->transcript = recorded->matcher.index->transcript;
	script->size = 0;
	script->file = open(recorded->folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
	if (script->file < 0)
		pb_fail_errno(err, "cannot make a file in %s", recorded->folder);
	else if (put_answer(script, parts, end, err))
		close_fd(&script->file);
	if (script->file >= 0)
		return script->file;
	/* That would pass for a denial. */
	if (err->code == ENOENT)
		err->code = EIO;
	return pb_context(err, "a recorded answer");
}

static int find(struct answers *answers, const json_t *request, struct pb_error *err)
{
	struct recorded_answers *recorded = container_of(answers, struct recorded_answers, answers);
	struct matcher *matcher = &recorded->matcher;
	const struct strand *exchange = matcher_take(matcher, request, LIKE_KEY) ?:
					matcher_take(matcher, request, LIKE_URL);
	__autojson json_t *end = NULL;

	if (!exchange)
		return pb_fail(err, ENOENT, "the record has no such request");
	if (transcript_load(matcher->index->transcript, &exchange->last, &end, err))
		return -err->code;
	if (!end)
		end = must(json_pack("{ss}", "outcome", "cancelled"));
	if (field_is(end, "outcome", "denied") && !exchange->parts[PART_DOWN].count &&
	    !exchange->parts[PART_UP].count)
		return pb_fail(err, ENOENT, "the request was denied");
	return spool(recorded, &exchange->parts[PART_DOWN], end, err);
}

int answers_init(struct recorded_answers *recorded, const struct index *index,
		 struct pb_error *err)
{
	recorded->answers.find = find;
	return matcher_init(&recorded->matcher, index, err);
}

void answers_free(struct recorded_answers *recorded)
{
	matcher_free(&recorded->matcher);
}

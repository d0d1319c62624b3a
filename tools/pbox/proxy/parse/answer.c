// SPDX-License-Identifier: GPL-2.0
/* The proxy writes each head afresh, so it can put up with what clients put up with. */
#include <ctype.h>
#include <string.h>

#include "head.h"
#include "session/alloc.h"

static int bad_answer(struct http_refusal *refusal, const char *reason, const char *detail)
{
	return http_refuse(refusal, 502, reason, detail);
}

static bool read_status_line(struct http_answer *answer, const char *line, size_t len)
{
	static const char *const versions[] = { "1.0", "1.1", "2", "3" };
	const char *end = line + len, *at = memchr(line, ' ', len);
	struct span reason;

	if (!at || strncmp(line, "HTTP/", 5) != 0 || !http_is_text(line, len))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (line + 5 + strlen(versions[i]) == at &&
		    !strncmp(line + 5, versions[i], strlen(versions[i])))
			strcpy(answer->version, versions[i]);
	at++;
	if (!*answer->version || strspn(at, "0123456789") != 3 || *at == '0' ||
	    (at + 3 < end && at[3] != ' '))
		return false;
	answer->status = strtol(at, NULL, 10);
	reason = http_trim(at + 3, end - at - 3);
	answer->reason = must(strndup(reason.data, reason.len));
	return true;
}

static void unfold(struct http_fields *fields, struct span line)
{
	struct span more = http_trim(line.data, line.len);
	struct bytes joined;
	char **value;

	if (!fields->count || !more.len || !http_is_text(more.data, more.len))
		return;
	value = &fields->at[fields->count - 1].value;
	joined = (struct bytes){ .data = *value, .len = strlen(*value) };
	joined.room = joined.len + 1;
	if (joined.len)
		bytes_add_char(&joined, ' ');
	bytes_add(&joined, more.data, more.len);
	*value = joined.data;
}

static int settle_length(struct http_answer *answer, struct http_refusal *refusal)
{
	answer->framing = HTTP_UNTIL_CLOSE;
	for (size_t i = 0; i < answer->fields.count; i++) {
		uint64_t length;

		if (strcasecmp(answer->fields.at[i].name, "Content-Length") != 0)
			continue;
		if (!http_parse_length(answer->fields.at[i].value, &length))
			return bad_answer(refusal, "malformed", "the answer's length is no number");
		if (answer->framing == HTTP_LENGTH && length != answer->length)
			return bad_answer(refusal, "ambiguous", "the answer has two lengths");
		answer->framing = HTTP_LENGTH;
		answer->length = length;
	}
	return 0;
}

static int settle(struct http_answer *answer, struct http_refusal *refusal)
{
	if (answer->status < 200 || answer->status == 204 || answer->status == 304)
		answer->framing = HTTP_NO_BODY;
	else if (http_has_token(&answer->fields, "Transfer-Encoding", "chunked"))
		answer->framing = HTTP_CHUNKED;
	else if (http_find(&answer->fields, "Transfer-Encoding"))
		answer->framing = HTTP_UNTIL_CLOSE;
	else if (settle_length(answer, refusal))
		return -1;
	answer->complete = true;
	return 0;
}

static int read_line(struct http_answer *answer, struct span line, struct http_refusal *refusal)
{
	if (line.len && line.data[line.len - 1] == '\r')
		line.len--;
	if (!answer->lines.begun) {
		answer->lines.begun = true;
		if (!read_status_line(answer, line.data, line.len))
			return bad_answer(refusal, "malformed", "the answer has no status line");
		return 0;
	}
	if (!line.len)
		return settle(answer, refusal);
	if (isblank((unsigned char)*line.data))
		unfold(&answer->fields, line);
	else
		http_add_line(&answer->fields, line.data, line.len);
	if (answer->fields.count > HTTP_ANSWER_FIELDS_MAX)
		return bad_answer(refusal, "oversized", "the answer has more than 512 fields");
	return 0;
}

ssize_t http_answer_feed(struct http_answer *answer, const void *data, size_t len,
			 struct http_refusal *refusal)
{
	size_t at = 0;

	while (at < len && !answer->complete) {
		struct span line;
		ssize_t used = http_lines_feed(&answer->lines, (const char *)data + at, len - at,
					       HTTP_ANSWER_HEAD_MAX, &line);

		if (used < 0)
			return bad_answer(refusal, "oversized",
					  "the answer's head is longer than 56 KiB");
		if (line.data && read_line(answer, line, refusal))
			return -1;
		at += used;
	}
	return at;
}

void http_answer_release(struct http_answer *answer)
{
	free(answer->reason);
	http_fields_release(&answer->fields);
	bytes_release(&answer->lines.line);
	memset(answer, 0, sizeof(*answer));
}

// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <sys/param.h>

#include "payload.h"
#include "text.h"

#define HEX_WIDTH	16
#define UTF8_MAX	4

struct limit {
	size_t lines, bytes;
};

static const struct limit head_limits[] = {
	[EXTENT_SCREEN] = { 32, 4096 },
	[EXTENT_WINDOW] = { SIZE_MAX, PBOX_PAYLOAD_MAX },
	[EXTENT_ALL] = { SIZE_MAX, PBOX_REQUEST_MAX },
}, body_limits[] = {
	[EXTENT_SCREEN] = { 12, 768 },
	[EXTENT_WINDOW] = { SIZE_MAX, PBOX_PAYLOAD_MAX },
	[EXTENT_ALL] = { SIZE_MAX, PBOX_REQUEST_MAX },
};

/* @len, less a last character or line end that may go on beyond it. */
static size_t whole_characters(const uint8_t *bytes, size_t len)
{
	for (size_t back = 1; back < UTF8_MAX; back++)
		if (bytes[len - back] >= 0xc0)
			return len - back;
	return len - (bytes[len - 1] == '\r');
}

/* Makes the window hold a line of hex from @at, or all that is left. */
static int move_window(struct payload *payload, size_t at)
{
	size_t left = payload->hold.length - at, len = MIN(left, sizeof(payload->window));
	int ret;

	if (at >= payload->start && at + MIN(left, HEX_WIDTH) <= payload->end)
		return 0;
	payload->start = at;
	payload->end = at;
	ret = pb_hold_read_part(payload->client, &payload->hold, at, payload->window, len,
				payload->err);
	if (!ret)
		payload->end += len < left ? whole_characters(payload->window, len) : len;
	return ret;
}

static const uint8_t *bytes_at(const struct payload *payload, size_t at)
{
	return payload->window + (at - payload->start);
}

int payload_open(struct payload **payload, struct pb_client *client, uint64_t id,
		 struct pb_error *err)
{
	*payload = calloc(1, sizeof(**payload));
	if (!*payload)
		return pb_fail_errno(err, "cannot make room for the payload");
	(*payload)->client = client;
	(*payload)->err = err;
	return pb_hold_get(client, id, &(*payload)->hold, err) ?: move_window(*payload, 0);
}

int payload_each(struct payload *payload, bool (*fn)(const void *piece, size_t len))
{
	for (size_t at = 0; at < payload->hold.length; at = payload->end) {
		int ret = move_window(payload, at);

		if (ret)
			return ret;
		if (!fn(bytes_at(payload, at), payload->end - at))
			return 0;
	}
	return 1;
}

/* These print a line of up to @len bytes, and return how many it shows. */
static size_t print_text_line(FILE *out, const uint8_t *bytes, size_t len)
{
	const uint8_t *newline = memchr(bytes, '\n', len);

	if (newline)
		len = newline - bytes + 1;
	print_line(out, "  | ", bytes, len);
	return len;
}

static size_t print_hex_line(FILE *out, const uint8_t *bytes, size_t len, size_t at)
{
	len = MIN(len, HEX_WIDTH);
	fprintf(out, "  %05zx ", at);
	for (size_t i = 0; i < len; i++)
		fprintf(out, " %02x", bytes[i]);
	fprintf(out, "%*s", (int)(HEX_WIDTH - len) * 3 + 2, "");
	for (size_t i = 0; i < len; i++)
		fputc(isprint(bytes[i]) ? bytes[i] : '.', out);
	fputc('\n', out);
	return len;
}

static int print_part(struct payload *payload, FILE *out, size_t at, size_t end, bool text,
		      const struct limit *limit)
{
	size_t stop = MIN(end, at + limit->bytes);

	for (size_t lines = 0; at < stop && lines < limit->lines && !ferror(out); lines++) {
		int ret = move_window(payload, at);
		size_t len = MIN(stop, payload->end) - at;

		if (ret)
			return ret;
		at += text ? print_text_line(out, bytes_at(payload, at), len) :
			     print_hex_line(out, bytes_at(payload, at), len, at);
	}
	if (at < end)
		fprintf(out, "  ... and %zu bytes that are not shown\n", end - at);
	return 0;
}

/* With its empty line.  0 unless the window starts with an HTTP request's. */
static size_t head_size(const struct payload *payload)
{
	const struct pb_hold *hold = &payload->hold;
	const uint8_t *blank = memmem(payload->window, payload->end, "\r\n\r\n", 4);

	if (hold->kind != PBOX_HOLD_REQUEST || !blank || !strcmp(hold->method, "STREAM") ||
	    !strcmp(hold->method, "MESSAGE"))
		return 0;
	return blank + 4 - payload->window;
}

int payload_print(struct payload *payload, FILE *out, enum extent extent)
{
	size_t head, length = payload->hold.length;
	int ret = move_window(payload, 0);
	bool text;

	if (ret)
		return ret;
	head = head_size(payload);
	text = pb_utf8_valid(bytes_at(payload, head), payload->end - head) &&
	       !memchr(bytes_at(payload, head), 0, payload->end - head);
	return print_part(payload, out, 0, head, true, &head_limits[extent]) ?:
	       print_part(payload, out, head, length, text, &body_limits[extent]);
}

// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>

#include "payload.h"
#include "text.h"

/* Whether a terminal would only print these bytes. */
static bool is_plain(const void *piece, size_t len)
{
	const uint8_t *bytes = piece;

	for (size_t i = 0; i < len; i++) {
		bool line_end = bytes[i] == '\n' ||
				(bytes[i] == '\r' && i + 1 < len && bytes[i + 1] == '\n');

		if (!isprint(bytes[i]) && bytes[i] != '\t' && !line_end)
			return false;
	}
	return true;
}

/* These stop at a failure to write, which main() reports. */
static bool put_raw(const void *piece, size_t len)
{
	return fwrite(piece, 1, len, stdout) == len;
}

static bool put_text(const void *piece, size_t len)
{
	pb_put_json_text(stdout, piece, len);
	return !ferror(stdout);
}

static bool put_hex(const void *piece, size_t len)
{
	print_hex(piece, len);
	return !ferror(stdout);
}

static int write_raw(struct payload *payload)
{
	int ret = isatty(STDOUT_FILENO) ? payload_each(payload, is_plain) : 1;

	if (!ret)
		return pb_fail(payload->err, EILSEQ,
			       "hold %" PRIu64 " has bytes that a terminal may obey; %s",
			       payload->hold.id, "send --raw to a file or a pipe");
	return ret < 0 ? ret : payload_each(payload, put_raw);
}

/* A failure leaves the string open, so that no one parses a part as the whole. */
static int write_field(struct payload *payload, const char *key, bool (*put)(const void *, size_t))
{
	int ret;

	printf(",\"%s\":\"", key);
	ret = payload_each(payload, put);
	if (ret >= 0)
		putchar('"');
	return ret;
}

static int write_json(struct payload *payload)
{
	int ret = payload_each(payload, pb_utf8_valid);

	if (ret >= 0)
		json_hold(&payload->hold);
	if (ret > 0)
		ret = write_field(payload, "payload", put_text);
	if (ret >= 0)
		ret = write_field(payload, "payload_hex", put_hex);
	if (ret >= 0)
		puts("}");
	return ret;
}

static int write_text(struct payload *payload)
{
	print_hold(stdout, &payload->hold);
	return payload_print(payload, stdout, EXTENT_ALL);
}

static int show(struct call *call, struct pb_error *err)
{
	__autofree struct payload *payload = NULL;
	uint64_t id;
	int ret;

	if (call->options[OPT_RAW] && call->json)
		return pb_fail_usage(err, "--raw and --json exclude each other; give one");
	ret = parse_hold_id(call->args[0], &id, err) ?: call_connect(call, NULL, err);
	if (ret)
		return ret;
	if (payload_open(&payload, call->client, id, err))
		return hold_failed("show", id, err);
	if (call->options[OPT_RAW])
		ret = write_raw(payload);
	else
		ret = call->json ? write_json(payload) : write_text(payload);
	if (ret >= 0)
		return 0;
	return ret == -EILSEQ ? ret : hold_failed("finish showing", id, err);
}

const struct command cmd_show = {
	.name = "show",
	.operands = "ID",
	.summary = "Show one held send or request with its payload.",
	.details = "Text is escaped, and anything else is shown in hex.\n",
	.example = "pbctl show 7 --raw > payload.bin",
	.options = OPTION(OPT_RAW),
	.min_args = 1,
	.max_args = 1,
	.run = show,
};

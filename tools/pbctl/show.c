// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>

#include "pbctl.h"
#include "text.h"

/* Whether a terminal would only print these bytes. */
static bool is_plain(const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		bool line_end = bytes[i] == '\n' ||
				(bytes[i] == '\r' && i + 1 < len && bytes[i + 1] == '\n');

		if (!isprint(bytes[i]) && bytes[i] != '\t' && !line_end)
			return false;
	}
	return true;
}

static int write_raw(const struct pb_hold *hold, const void *payload, struct pb_error *err)
{
	if (isatty(STDOUT_FILENO) && !is_plain(payload, hold->length))
		return pb_fail(err, EILSEQ, "hold %" PRIu64 " has bytes that a terminal may obey; %s",
			       hold->id, "send --raw to a file or a pipe");
	fwrite(payload, 1, hold->length, stdout);
	return 0;
}

static void write_json(const struct pb_hold *hold, const void *payload)
{
	json_hold(hold);
	if (pb_utf8_valid(payload, hold->length)) {
		printf(",\"payload\":");
		pb_put_json_string(stdout, payload, hold->length);
	}
	json_hex("payload", payload, hold->length);
	puts("}");
}

static int show(struct call *call, struct pb_error *err)
{
	__autofree void *payload = NULL;
	struct pb_hold hold;
	uint64_t id;
	int ret;

	if (call->options[OPT_RAW] && call->json)
		return pb_fail_usage(err, "--raw and --json exclude each other; give one");
	ret = parse_hold_id(call->args[0], &id, err) ?: call_connect(call, NULL, err);
	if (ret)
		return ret;
	if (pb_hold_get(call->client, id, &hold, err) ||
	    pb_hold_read(call->client, &hold, &payload, err))
		return hold_failed("show", id, err);
	if (call->options[OPT_RAW])
		return write_raw(&hold, payload, err);
	if (call->json)
		write_json(&hold, payload);
	else
		print_hold(stdout, &hold, payload, false);
	return 0;
}

const struct command cmd_show = {
	.name = "show",
	.operands = "ID",
	.summary = "Show one held send with its payload.",
	.details = "Text is escaped, and anything else is shown in hex.\n",
	.example = "pbctl show 7 --raw > payload.bin",
	.options = OPTION(OPT_RAW),
	.min_args = 1,
	.max_args = 1,
	.run = show,
};

// SPDX-License-Identifier: GPL-2.0
/* Steps that several commands take. */
#include <stdarg.h>

#include "names.h"
#include "pbctl.h"
#include "text.h"
#include "units.h"

int call_connect(struct call *call, const char *sandbox, struct pb_error *err)
{
	struct pb_status status;
	int ret;

	if (sandbox && pb_check_name(sandbox, err))
		return -EINVAL;
	ret = pb_client_open(&call->client, err);
	if (ret || !sandbox)
		return ret;
	ret = pb_sandbox_get(call->client, sandbox, &status, err);
	if (ret == -ENOENT)
		return pb_fail(err, ENOENT, "no sandbox is named '%s'; see 'pbctl status'", sandbox);
	if (ret)
		return pb_context(err, "cannot look up '%s'", sandbox);
	call->sandbox_id = status.id;
	return 0;
}

void call_heading(struct call *call, const char *heading)
{
	if (!call->rows++)
		puts(heading);
}

void call_note(const struct call *call, const char *fmt, ...)
{
	char text[3 * PBOX_PATH_SIZE];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	fputs(call->json ? "{\"note\":" : "pbctl: ", stderr);
	(call->json ? pb_put_json_string : pb_put_escaped)(stderr, text, strlen(text));
	fputs(call->json ? "}\n" : "\n", stderr);
}

int find_word(const char *word, const char *(*name)(unsigned int), int count)
{
	for (int i = 0; i < count; i++)
		if (!strcmp(name(i), word))
			return i;
	return -1;
}

int parse_hold_id(const char *text, uint64_t *id, struct pb_error *err)
{
	if (pb_parse_u64(text, id, err))
		return pb_fail_usage(err, "'%s' is not a hold's id; see 'pbctl list'", text);
	return 0;
}

int hold_failed(const char *verb, uint64_t id, struct pb_error *err)
{
	if (err->code == ENOENT)
		pb_fail(err, ENOENT, "it is gone (answered, expired or cancelled) or never was; %s",
			"see 'pbctl list'");
	return pb_context(err, "cannot %s hold %" PRIu64, verb, id);
}

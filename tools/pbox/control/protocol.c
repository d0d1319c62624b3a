// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "control/protocol.h"
#include "session/alloc.h"
#include "session/stored.h"

char *protocol_line(json_t *object)
{
	__autofree char *text = must(json_dumps(must(object), JSON_COMPACT));

	json_decref(object);
	return xasprintf("%s\n", text);
}

json_t *protocol_error(const struct pb_error *err)
{
	return json_pack("{so,si,sb}", "error", stored_string(err->text), "errno", err->code,
			 "usage", err->usage);
}

int protocol_failure(const json_t *object, struct pb_error *err)
{
	__autofree char *text = stored_text(json_object_get(object, "error"));

	if (!text)
		return 0;
	pb_fail(err, (int)json_integer_value(json_object_get(object, "errno")), "%s", text);
	err->usage = json_is_true(json_object_get(object, "usage"));
	return -err->code;
}

bool protocol_size(const json_t *object, struct winsize *size)
{
	int rows, columns;

	if (json_unpack(json_object_get(object, "size"), "[ii]", &rows, &columns))
		return false;
	*size = (struct winsize){ .ws_row = rows, .ws_col = columns };
	return true;
}

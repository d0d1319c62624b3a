// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cmd/cmd.h"
#include "control/remote.h"
#include "evidence/retention.h"
#include "session/alloc.h"
#include "session/kept.h"
#include "text.h"

#define NAME_WIDTH	19

static void put_text(const char *text)
{
	pb_put_escaped(stdout, text, strlen(text));
}

/* A list is one of words. */
static void put_value(const json_t *value)
{
	if (json_is_string(value))
		put_text(json_string_value(value));
	else if (json_is_integer(value))
		printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_boolean(value))
		fputs(json_is_true(value) ? "yes" : "no", stdout);
	for (size_t i = 0; i < json_array_size(value); i++) {
		fputs(i ? " " : "", stdout);
		put_text(json_string_value(json_array_get(value, i)) ?: "");
	}
}

static void put_labels(json_t *labels)
{
	const char *key;
	json_t *value;

	json_object_foreach(labels, key, value) {
		printf("%-*s ", NAME_WIDTH, "label");
		put_text(key);
		putchar('=');
		put_value(value);
		putchar('\n');
	}
}

static void put_running(const json_t *commands)
{
	for (size_t i = 0; i < json_array_size(commands); i++) {
		const json_t *command = json_array_get(commands, i);

		printf("%-*s ", NAME_WIDTH, "running");
		put_value(json_object_get(command, "command"));
		fputs(": ", stdout);
		put_value(json_object_get(command, "argv"));
		putchar('\n');
	}
}

static void put_status(json_t *status)
{
	const char *key;
	json_t *value;

	json_object_foreach(status, key, value) {
		if (!strcmp(key, "labels")) {
			put_labels(value);
		} else if (!strcmp(key, "running")) {
			put_running(value);
		} else if (!strstr(key, "_base64")) {
			printf("%-*s ", NAME_WIDTH, key);
			put_value(value);
			putchar('\n');
		}
	}
}

static json_t *status_of_ended(const struct record *record)
{
	__cleanup(kept_release) struct kept kept = {};
	json_t *status = record_to_json(record);
	char until[PB_UNIT_SIZE];
	struct pb_error ignored;

	if (record->id && !kept_read(record->evidence, &kept, &ignored) && kept.retained_until &&
	    !strcmp(kept.id, record->id))
		xjson_set(status, "retained_until",
			  json_string(format_second(kept.retained_until, until)));
	return status;
}

static int status_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(remote_close) struct remote remote = REMOTE_INIT;
	__autojson json_t *status = NULL;
	int ret = remote_open(args->operands[0], &remote, err) ?:
		  remote_request(&remote, "status", json_object(), NULL, 0, err) ?:
		  remote_receive(&remote, &status, err);

	if (ret == -ESHUTDOWN || ret == -EOWNERDEAD)
		status = status_of_ended(&remote.record);
	else if (ret < 0)
		return ret;
	if (args->json)
		return cmd_put_json(json_incref(status), err);
	put_status(status);
	return 0;
}

const struct command cmd_status = {
	.name = "status",
	.synopsis = "[OPTION]... NAME",
	.summary = "Show one session in detail",
	.details = "For one that runs: its commands, what it uses and how many sends are held.\n"
		   "For one that has ended: why, and until when its evidence must be kept.\n",
	.example = "pbox status work --json",
	.min_operands = 1,
	.max_operands = 1,
	.run = status_main,
};

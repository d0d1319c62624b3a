// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cmd/cmd.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/record.h"
#include "text.h"

#define COMMAND_SHOWN_MAX	60
/* An RFC 3339 time up to its seconds. */
#define TIME_SHOWN		19

static int by_age(const void *a, const void *b)
{
	const struct record *left = a, *right = b;

	return strcmp(left->created ?: "", right->created ?: "") ?: strcmp(left->name, right->name);
}

static int check_filters(const struct cmd_args *args, struct pb_error *err)
{
	for (unsigned int i = 0; i < args->nr_given; i++) {
		if (!strcspn(args->given[i].value, "="))
			return pb_fail_usage(err, "--label: give KEY or KEY=VALUE");
	}
	return 0;
}

static bool is_wanted(const struct record *record, const struct cmd_args *args)
{
	for (unsigned int i = 0; i < args->nr_given; i++) {
		const char *filter = args->given[i].value;
		size_t len = strcspn(filter, "=");
		const json_t *label = json_object_getn(record->labels, filter, len);
		const char *value = json_string_value(label);

		if (!value || (filter[len] && strcmp(value, filter + len + 1) != 0))
			return false;
	}
	return true;
}

static void put_command(const json_t *words)
{
	size_t room = COMMAND_SHOWN_MAX;

	for (size_t i = 0; i < json_array_size(words); i++) {
		const char *word = json_string_value(json_array_get(words, i)) ?: "";
		size_t len = strnlen(word, room);

		while (len && (word[len] & 0xc0) == 0x80)
			len--;
		putchar(' ');
		pb_put_escaped(stdout, word, len);
		if (word[len] || (len == room && i + 1 < json_array_size(words))) {
			fputs("...", stdout);
			return;
		}
		room -= len + (len < room);
	}
}

static void put_row(const struct record *record, int width)
{
	char status[16] = "-";

	if (!record->id) {
		printf("%-*s  %s\n", width, record->name, record_state(record));
		return;
	}
	if (record->outcome)
		snprintf(status, sizeof(status), "%d", record->status);
	printf("%-*s  %-7s  %-4d  %-4s  %-8s  %.*sZ ", width, record->name, record_state(record),
	       record->tier, status, record->sealed ? "sealed" : "unsealed", TIME_SHOWN,
	       record->created);
	put_command(record->command);
	putchar('\n');
}

static int put_all(const struct record *records, size_t count, bool json, struct pb_error *err)
{
	size_t width = strlen("NAME");
	int ret = 0;

	for (size_t i = 0; i < count; i++) {
		if (strlen(records[i].name) > width)
			width = strlen(records[i].name);
	}
	if (count && !json)
		printf("%-*s  STATE    TIER  EXIT  EVIDENCE  CREATED               COMMAND\n",
		       (int)width, "NAME");
	for (size_t i = 0; !ret && i < count; i++) {
		if (json)
			ret = cmd_put_json(record_to_json(&records[i]), err);
		else
			put_row(&records[i], (int)width);
	}
	return ret;
}

static int ls_main(const struct cmd_args *args, struct pb_error *err)
{
	__autofree struct record *records = NULL;
	size_t count = 0;
	char **names = NULL;
	int ret = check_filters(args, err) ?: record_names(&names, err);

	for (char **name = names; !ret && *name; name++) {
		struct record record = RECORD_INIT;

		ret = record_open(*name, &record, err);
		if (ret) {
			record_close(&record);
			/* It was removed meanwhile, or is no session. */
			ret = ret == -ENOENT || ret == -ENOTDIR ? 0 : ret;
			continue;
		}
		record_load(&record, err);
		if (!is_wanted(&record, args)) {
			record_close(&record);
			continue;
		}
		close(record.dir);
		record.dir = -1;
		records = xgrow(records, count, sizeof(*records));
		records[count++] = record;
	}
	if (count)
		qsort(records, count, sizeof(*records), by_age);
	ret = ret ?: put_all(records, count, args->json, err);
	while (count)
		record_close(&records[--count]);
	strings_free(names);
	return ret;
}

const struct command cmd_ls = {
	.name = "ls",
	.synopsis = "[OPTION]...",
	.summary = "List the sessions, oldest first",
	.details = "A session is running, stopped (its evidence is sealed), or dead (its\n"
		   "Supervisor ended first).  --json also gives each evidence folder.\n",
	.example = "pbox ls --json --label task=build",
	.options = (const struct cmd_option[]) {
		{ "label", "KEY[=VALUE]", "only the sessions that have it" },
		{}
	},
	.run = ls_main,
};

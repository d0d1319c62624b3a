// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "events.h"

static int keep(const struct pb_event *event, void *arg)
{
	struct record *record = arg;
	char *data = calloc(1, event->data_len + 1);

	record->events = reallocarray(record->events, record->count + 1, sizeof(*record->events));
	REQUIRE(record->events && data);
	if (event->data_len)
		memcpy(data, event->data, event->data_len);

	record->events[record->count++] = (struct seen){
		.type = event->type,
		.pid = event->pid,
		.ppid = event->ppid,
		.uid = event->uid,
		.euid = event->euid,
		.role = event->role,
		.sandbox = strdup(event->sandbox),
		.exe = strdup(event->exe),
		.path = strdup(event->path),
		.data = data,
		.data_len = event->data_len,
		.truncated = event->truncated,
		.file_class = event->file_class,
		.file_op = event->file_op,
	};
	return 0;
}

void record_start(struct record *record, struct pb_client *client)
{
	*record = (struct record){ .client = client };
	pb_client_on_event(client, keep, record);
}

int record_drain(struct record *record)
{
	struct pb_error err;
	int ret;

	do
		ret = pb_client_dispatch(record->client, &err);
	while (ret > 0);
	return ret;
}

static bool matches(const struct seen *seen, enum pbox_cmd type, const char *path)
{
	return seen->type == type && (!path || !strcmp(seen->path, path));
}

unsigned int record_count(const struct record *record, enum pbox_cmd type, const char *path)
{
	unsigned int i, count = 0;

	for (i = 0; i < record->count; i++)
		count += matches(&record->events[i], type, path);
	return count;
}

const struct seen *record_find(const struct record *record, enum pbox_cmd type, const char *path)
{
	unsigned int i;

	for (i = 0; i < record->count; i++)
		if (matches(&record->events[i], type, path))
			return &record->events[i];
	return NULL;
}

int record_start_box(struct record *record, struct box *box)
{
	int err = box_prepare(box);

	if (err)
		return err;
	box->config.owned = true;
	record_start(record, box->client);
	return box_register(box);
}

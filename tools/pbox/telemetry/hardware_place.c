// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <stdarg.h>
#include <string.h>

#include "evidence/evidence.h"
#include "evidence/io.h"
#include "evidence/jcs.h"
#include "session/fs.h"
#include "telemetry/hardware_place.h"

struct place place_below(const struct place *parent, const char *fmt, ...)
{
	struct place place = *parent;
	size_t len = strlen(place.path);
	va_list args;

	if (len + 1 < sizeof(place.path))
		place.path[len++] = '/';
	va_start(args, fmt);
	vsnprintf(place.path + len, sizeof(place.path) - len, fmt, args);
	va_end(args);
	return place;
}

static const char *relative(const struct place *place)
{
	return place->path + 1;
}

bool place_exists(const struct place *parent, const char *name)
{
	struct place file = place_below(parent, "%s", name);

	return !faccessat(file.root, relative(&file), F_OK, 0);
}

char *place_read(const struct place *file, size_t max, size_t *len)
{
	int fd __autoclose = openat(file->root, relative(file), O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_all(fd, max, len);
}

json_t *place_unreadable(const struct place *place)
{
	return evidence_unavailable("cannot read %s: %s", place->path, strerror(errno));
}

json_t *place_trimmed(const char *text)
{
	size_t len;

	text += strspn(text, " \t");
	len = strcspn(text, "\n");
	while (len && (text[len - 1] == ' ' || text[len - 1] == '\t'))
		len--;
	return len ? evidence_text(text, len) : NULL;
}

json_t *place_field(const struct place *parent, const char *name, const char *key)
{
	struct place place = place_below(parent, "%s", name);
	int fd __autoclose = openat(place.root, relative(&place), O_RDONLY | O_CLOEXEC);
	/* The first processor's part of cpuinfo fits, and reading on wakes the others. */
	char text[4096], *rest = text;
	ssize_t len = fd < 0 ? -1 : io_read(fd, text, sizeof(text) - 1);

	if (len < 0)
		return place_unreadable(&place);
	text[len] = '\0';
	if (!key)
		return place_trimmed(text) ?: evidence_unavailable("%s is empty", place.path);
	for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;
		line += strlen(key);
		line += strspn(line, " \t");
		if (*line == ':')
			return place_trimmed(line + 1) ?:
			       evidence_unavailable("\"%s\" is empty", key);
	}
	return evidence_unavailable("%s has no \"%s\"", place.path, key);
}

json_t *place_text(const struct place *parent, const char *name)
{
	return place_field(parent, name, NULL);
}

/* Drivers write -1 for "unknown". */
json_t *place_number(json_t *text, long long unit)
{
	const char *digits = json_string_value(text);
	long long number;
	json_t *value;
	char *end;

	if (!digits)
		return text;
	number = strtoll(digits, &end, 10);
	if (end == digits || number < 0 || number > JCS_MAX_INTEGER / unit)
		value = evidence_unavailable("the kernel reports \"%s\"", digits);
	else
		value = json_integer(number * unit);
	json_decref(text);
	return value;
}

json_t *place_link(const struct place *parent, const char *name)
{
	struct place place = place_below(parent, "%s", name);
	char target[PATH_MAX];
	ssize_t len = readlinkat(place.root, relative(&place), target, sizeof(target) - 1);

	if (len < 0)
		return place_unreadable(&place);
	target[len] = '\0';
	return place_trimmed(basename(target)) ?:
	       evidence_unavailable("%s is empty", place.path);
}

static void free_entries(struct dirent **entries, int count)
{
	while (count)
		free(entries[--count]);
	free(entries);
}

json_t *place_list(const struct place *parent, const char *name,
		   bool (*wanted)(const struct place *entry),
		   json_t *(*describe)(const struct place *entry))
{
	struct place folder = place_below(parent, "%s", name);
	struct dirent **entries;
	json_t *array;
	int count;

	count = scandirat(folder.root, relative(&folder), &entries, NULL, versionsort);
	if (count < 0)
		return place_unreadable(&folder);
	array = json_array();
	for (int i = 0; i < count && json_is_array(array); i++) {
		struct place entry = place_below(&folder, "%s", entries[i]->d_name);
		json_t *item;

		if (entries[i]->d_name[0] == '.' || !wanted(&entry))
			continue;
		item = describe(&entry);
		if (!json_object_get(item, "name"))
			item = evidence_with_string(item, "name", entries[i]->d_name);
		if (json_array_append_new(array, item)) {
			json_decref(array);
			array = NULL;
		} else if (json_array_size(array) > PLACE_LIST_MAX) {
			json_decref(array);
			array = evidence_unavailable("%s lists more than %d devices", folder.path,
						     PLACE_LIST_MAX);
		}
	}
	free_entries(entries, count);
	return array;
}

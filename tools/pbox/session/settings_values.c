// SPDX-License-Identifier: GPL-2.0
/* What the settings' readers and writers share. */
#include <math.h>
#include <string.h>

#include "evidence/evidence.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/settings.h"
#include "units.h"

#define MEMORY_MIN	(8ULL << 20)
#define PIDS_MIN	4
#define PIDS_MAX	4194304
#define CPUS_MIN	0.01

int replace(char **field, char *value)
{
	free(*field);
	*field = value;
	return 0;
}

char *host_path(const struct config *config, const char *path)
{
	return path_join(*path == '/' ? "" : config->file_folder ?: "", path);
}

json_t *text_or_null(const char *text)
{
	return text ? evidence_text(text, strlen(text)) : json_null();
}

json_t *list_of(char *const *texts)
{
	json_t *list = json_array();

	for (; texts && *texts; texts++)
		xjson_append(list, text_or_null(*texts));
	return list;
}

int set_duration(uint64_t *field, const char *text, uint64_t min, uint64_t max,
		 struct pb_error *err)
{
	char low[PB_UNIT_SIZE], high[PB_UNIT_SIZE];
	int ret = pb_parse_duration(text, field, err);

	if (!ret && (*field < min || *field > max))
		return pb_fail_usage(err, "'%s' is out of range; give %s to %s", text,
				     pb_format_duration(min, low), pb_format_duration(max, high));
	return ret;
}

json_t *get_duration(uint64_t ns)
{
	char text[PB_UNIT_SIZE];

	return json_string(pb_format_duration(ns, text));
}

int set_switch(bool *field, const char *text, struct pb_error *err)
{
	*field = !*text || !strcmp(text, "true");
	if (!*field && strcmp(text, "false") != 0)
		return pb_fail_usage(err, "'%s' is neither true nor false", text);
	return 0;
}

int parse_memory(const char *text, uint64_t *bytes, struct pb_error *err)
{
	int ret = pb_parse_size(text, bytes, err);

	if (!ret && (*bytes < MEMORY_MIN || *bytes > MEMORY_MAX))
		return pb_fail_usage(err, "'%s' is out of range; give 8M to 1024T", text);
	return ret;
}

int parse_pids(const char *text, uint64_t *count, struct pb_error *err)
{
	int ret = pb_parse_u64(text, count, err);

	if (!ret && (*count < PIDS_MIN || *count > PIDS_MAX))
		return pb_fail_usage(err, "'%s' is out of range; give %d to %d", text, PIDS_MIN,
				     PIDS_MAX);
	return ret;
}

int parse_cpus(const char *text, uint64_t *quota, struct pb_error *err)
{
	char *end;
	double cpus = strtod(text, &end);

	if (*end || text[strspn(text, "0123456789.")] || cpus < CPUS_MIN || cpus > CONFIG_CPUS_MAX)
		return pb_fail_usage(err, "'%s' is not a number of CPUs; give %g to %d, as in 1.5",
				     text, CPUS_MIN, CONFIG_CPUS_MAX);
	*quota = llround(cpus * CONFIG_CPU_PERIOD_US);
	return 0;
}

json_t *cpus_or_null(uint64_t quota)
{
	if (!quota)
		return json_null();
	return json_sprintf("%.9g", (double)quota / CONFIG_CPU_PERIOD_US);
}

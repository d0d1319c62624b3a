// SPDX-License-Identifier: GPL-2.0
/* The settings of a tool's call: its budget, and what it is granted. */
#include <string.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/settings.h"
#include "text.h"

static json_t *count_or_null(uint64_t count)
{
	return count ? json_integer((json_int_t)count) : json_null();
}

int set_tool_memory(struct config *config, const char *text, struct pb_error *err)
{
	return parse_memory(text, &config->exec.tool.memory, err);
}

json_t *get_tool_memory(const struct config *config)
{
	return count_or_null(config->exec.tool.memory);
}

int set_tool_pids(struct config *config, const char *text, struct pb_error *err)
{
	return parse_pids(text, &config->exec.tool.pids, err);
}

json_t *get_tool_pids(const struct config *config)
{
	return count_or_null(config->exec.tool.pids);
}

int set_tool_cpus(struct config *config, const char *text, struct pb_error *err)
{
	return parse_cpus(text, &config->exec.tool.cpu_quota, err);
}

json_t *get_tool_cpus(const struct config *config)
{
	return cpus_or_null(config->exec.tool.cpu_quota);
}

int set_tool_net(struct config *config, const char *text, struct pb_error *err)
{
	config->exec.tool.has_net = true;
	return set_switch(&config->exec.tool.net, text, err);
}

json_t *get_tool_net(const struct config *config)
{
	return json_boolean(config->exec.tool.net);
}

int set_tool_dir(struct config *config, const char *text, struct pb_error *err)
{
	struct tool_config *tool = &config->exec.tool;
	__autofree char *path = *text == '/' ? path_clean(text) : NULL;

	if (!path || !pb_utf8_valid(path, strlen(path)))
		return pb_fail_usage(err, "give an absolute path in UTF-8, with no '..'");
	tool_config_add_dir(tool, path);
	if (tool->nr_dirs > CONFIG_TOOL_DIRS_MAX)
		return pb_fail_usage(err, "more than %d folders", CONFIG_TOOL_DIRS_MAX);
	return 0;
}

json_t *get_tool_dir(const struct config *config)
{
	return list_of(config->exec.tool.dirs);
}

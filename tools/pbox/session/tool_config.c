// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/config.h"

#define MEMORY_DEFAULT	(1ULL << 30)
#define PIDS_DEFAULT	512
#define PREFIX		"tool-"

void tool_config_add_dir(struct tool_config *tool, const char *path)
{
	for (unsigned int i = 0; i < tool->nr_dirs; i++) {
		if (!strcmp(tool->dirs[i], path))
			return;
	}
	tool->dirs = xgrow(tool->dirs, tool->nr_dirs + 1, sizeof(*tool->dirs));
	tool->dirs[tool->nr_dirs++] = xstrdup(path);
}

void tool_config_merge(struct tool_config *tool, const struct tool_config *over)
{
	tool->memory = over->memory ?: tool->memory;
	tool->pids = over->pids ?: tool->pids;
	tool->cpu_quota = over->cpu_quota ?: tool->cpu_quota;
	if (over->has_net) {
		tool->net = over->net;
		tool->has_net = true;
	}
	if (over->nr_dirs) {
		strings_free(tool->dirs);
		tool->dirs = NULL;
		tool->nr_dirs = 0;
	}
	for (unsigned int i = 0; i < over->nr_dirs; i++)
		tool_config_add_dir(tool, over->dirs[i]);
}

static const char *isolation_given(const struct tool_config *tool)
{
	if (tool->memory)
		return "tool-memory";
	if (tool->pids)
		return "tool-pids";
	if (tool->cpu_quota)
		return "tool-cpus";
	return tool->net ? "tool-net" : NULL;
}

const char *tool_config_given(const struct tool_config *tool)
{
	return isolation_given(tool) ?: tool->nr_dirs ? "tool-dir" : NULL;
}

static int check_within(const char *name, uint64_t own, uint64_t whole, struct pb_error *err)
{
	if (whole && own > whole)
		return pb_fail_usage(err, "--tool-%s is over the session's --%s; give less", name,
				     name);
	return 0;
}

int tool_config_check(const struct tool_config *tool, const struct config *session,
		      struct pb_error *err)
{
	if (!session->tier && isolation_given(tool))
		return pb_fail_usage(err, "Tier 0 isolates nothing; drop --%s, or use Tier 1",
				     isolation_given(tool));
	return check_within("memory", tool->memory, session->memory, err) ?:
	       check_within("pids", tool->pids, session->pids, err) ?:
	       check_within("cpus", tool->cpu_quota, session->cpu_quota, err);
}

void tool_config_fill(struct tool_config *tool, const struct config *session)
{
	if (!session->tier)
		return;
	tool->memory = tool->memory ?: MIN(MEMORY_DEFAULT, session->memory);
	tool->pids = tool->pids ?: MIN(PIDS_DEFAULT, session->pids);
	tool->cpu_quota = tool->cpu_quota ?: session->cpu_quota;
}

static const char *key_of(const struct setting *setting)
{
	return strncmp(setting->name, PREFIX, strlen(PREFIX)) ? NULL : setting->name + strlen(PREFIX);
}

json_t *tool_config_to_json(const struct tool_config *tool)
{
	const struct config config = { .exec.tool = *tool };
	json_t *object = must(json_object());

	for (const struct setting *setting = settings; setting->name; setting++) {
		if (key_of(setting))
			xjson_set(object, key_of(setting), setting->get(&config));
	}
	return object;
}

static int take_one(struct config *config, const struct setting *setting, const json_t *value,
		    struct pb_error *err)
{
	__autofree char *number = xasprintf("%lld", json_integer_value(value));
	const char *text = json_is_integer(value) ? number : jcs_string(value);

	if (json_is_boolean(value))
		text = json_is_true(value) ? "true" : "false";
	/* No text would turn a switch on. */
	if (!text || !*text)
		return pb_fail(err, EBADMSG, "its value is of the wrong kind");
	return config_set(config, setting, text, err);
}

static int take(struct config *config, const struct setting *setting, const json_t *value,
		struct pb_error *err)
{
	int ret = 0;

	if (!value || json_is_null(value))
		return 0;
	if (!json_is_array(value) || !(setting->flags & SETTING_LIST))
		return take_one(config, setting, value, err);
	for (size_t i = 0; !ret && i < json_array_size(value); i++)
		ret = take_one(config, setting, json_array_get(value, i), err);
	return ret;
}

int tool_config_from_json(struct config *config, const json_t *object, struct pb_error *err)
{
	if (object && !json_is_object(object))
		return pb_fail(err, EBADMSG, "a tool's settings are not an object");
	for (const struct setting *setting = settings; setting->name; setting++) {
		if (key_of(setting) &&
		    take(config, setting, json_object_get(object, key_of(setting)), err))
			return pb_context(err, "--%s", setting->name);
	}
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0 */
/* A tool's budget and grants, from the settings to the record and back. */
#ifndef PBOX_TOOL_CONFIG_H
#define PBOX_TOOL_CONFIG_H

#include <jansson.h>
#include <stdint.h>

#include "error.h"

#define CONFIG_TOOL_DIRS_MAX	64

struct config;

/**
 * struct tool_config - the --tool-* settings; a budget that was not given is 0
 * @memory: in bytes
 * @pids: processes and threads, its PID 1 among them
 * @cpu_quota: us in each CONFIG_CPU_PERIOD_US
 * @net: it has the session's network
 * @has_net: that was given, perhaps as false
 * @dirs: the folders that a .wasm tool is granted, as clean absolute paths inside, each once;
 *	NULL if there is none
 * @nr_dirs: how many
 */
struct tool_config {
	uint64_t memory;
	uint64_t pids;
	uint64_t cpu_quota;
	bool net, has_net;
	char **dirs;
	unsigned int nr_dirs;
};

void tool_config_add_dir(struct tool_config *tool, const char *path);
/* A list of folders in @over replaces the whole of the other, so that a call can have fewer. */
void tool_config_merge(struct tool_config *tool, const struct tool_config *over);
/* The name of a setting that @tool has, or NULL. */
const char *tool_config_given(const struct tool_config *tool);
/* Refuses what the @session cannot give: more than its own budget, or isolation at Tier 0. */
int tool_config_check(const struct tool_config *tool, const struct config *session,
		      struct pb_error *err);
/* Gives the budgets that are 0 their defaults.  Tier 0 has none. */
void tool_config_fill(struct tool_config *tool, const struct config *session);

/* An object with a key for each setting, less the "tool-", and null for a budget that is 0. */
json_t *tool_config_to_json(const struct tool_config *tool);
/* Sets @config->exec.tool from that.  Takes NULL. */
int tool_config_from_json(struct config *config, const json_t *object, struct pb_error *err);

#endif /* PBOX_TOOL_CONFIG_H */

// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/random.h>

#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"
#include "session/level.h"

#define MEMORY_DEFAULT	(4ULL << 30)
#define SHM_DEFAULT	(64ULL << 20)
#define PIDS_DEFAULT	4096
#define HOUR		(3600 * NSEC_PER_SEC)
#define DAY		(24 * HOUR)
#define VALID_DEFAULT	(180 * DAY)
#define MORNING		(10 * HOUR)

const struct setting *setting_find(const char *name)
{
	for (const struct setting *setting = settings; setting->name; setting++) {
		if (!strcmp(setting->name, name))
			return setting;
	}
	return NULL;
}

void config_init(struct config *config)
{
	*config = (struct config) {
		.tier = 1,
		.net = PBOX_NET_HOLD,
		.hold_timeout = PBOX_HOLD_TIMEOUT_DEFAULT_NS,
		.clock_resolution = PBOX_RESOLUTION_DEFAULT_NS,
		.memory = MEMORY_DEFAULT,
		.pids = PIDS_DEFAULT,
		.shm_size = SHM_DEFAULT,
		.valid_for = VALID_DEFAULT,
	};
}

static void declared_free(struct declared *declared)
{
	free(declared->sut);
	free(declared->sut_version);
	free(declared->weights);
	free(declared->sut_config);
	free(declared->claim);
	free(declared->harness_id);
	free(declared->precision);
	strings_free(declared->stack);
}

void config_free(struct config *config)
{
	for (unsigned int i = 0; i < config->nr_shares; i++) {
		free(config->shares[i].host);
		free(config->shares[i].path);
	}
	free(config->shares);
	for (unsigned int i = 0; i < config->nr_secrets; i++) {
		free(config->secrets[i].name);
		free(config->secrets[i].file);
		free(config->secrets[i].placeholder);
	}
	free(config->secrets);
	strings_free(config->upstream_cas);
	strings_free(config->suspicious);
	free(config->rules);
	free(config->name);
	free(config->image);
	free(config->runtime);
	free(config->vmm);
	free(config->kernel);
	free(config->cores);
	strings_free(config->devices);
	strings_free(config->gpus);
	free(config->harness);
	free(config->policy);
	declared_free(&config->declared);
	free(config->key);
	free(config->evidence);
	free(config->network);
	strings_free(config->aliases);
	strings_free(config->labels);
	exec_config_free(&config->exec);
}

int config_set(struct config *config, const struct setting *setting, const char *text,
	       struct pb_error *err)
{
	if (!*text && setting->value)
		return pb_fail_usage(err, "it has no value; give %s", setting->value);
	if (setting->flags & SETTING_ISOLATION)
		config->isolation = setting->name;
	if (setting->flags & SETTING_PROXY)
		config->proxied = setting->name;
	if (setting->flags & SETTING_VM)
		config->virtual = setting->name;
	return setting->set(config, text, err);
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct share *)a)->path, ((const struct share *)b)->path);
}

static int check_network(struct config *config, struct pb_error *err)
{
	if (config->pause_on_hold && config->network)
		return pb_fail_usage(err, "the members of a network share one clock; %s",
				     "drop --pause-on-hold or --network");
	if (config->net == PBOX_NET_RECORD)
		return 0;
	if (config->proxied)
		return pb_fail_usage(err, "--%s is for the proxy; give --net record",
				     config->proxied);
	for (unsigned int i = 0; i < config->nr_rules; i++) {
		if (*config->rules[i].dest.host)
			return pb_fail_usage(err, "only the proxy knows that a send is for %s; %s",
					     config->rules[i].dest.host,
					     "give an address, or --net record");
	}
	return 0;
}

static int choose_seed(struct config *config, struct pb_error *err)
{
	if (config->has_seed || config->tier < 2)
		return 0;
	if (getrandom(config->seed, sizeof(config->seed), 0) != sizeof(config->seed))
		return pb_fail_errno(err, "cannot choose a seed");
	config->has_seed = true;
	return 0;
}

int config_finish(struct config *config, uint64_t now, struct pb_error *err)
{
	if (level_configure(config, err))
		return -err->code;
	if (!config->tier && config->isolation)
		return pb_fail_usage(err, "Tier 0 isolates nothing; drop --%s, or give --tier 1",
				     config->isolation);
	if (config->aliases && !config->network)
		return pb_fail_usage(err, "--alias is a name on a private network; give --network");
	if (config->image && !config->tier_given)
		config->tier = 2;
	if (config->virtual && config->tier != 3)
		return pb_fail_usage(err, "--%s is for a microVM; give --tier 3", config->virtual);
	if (config->tier >= 2 && !config->image)
		return pb_fail_usage(err, "Tier %u needs an image; %s", config->tier,
				     "give --image with one that 'pbox image ls' lists");
	if (config->tier >= 2 && !config->net_given)
		config->net = PBOX_NET_RECORD;
	if (config->clock_kind == CLOCK_START_DEFAULT && config->net == PBOX_NET_HOLD) {
		config->clock_kind = CLOCK_START_HOST;
	} else if (config->clock_kind == CLOCK_START_DEFAULT) {
		config->clock_kind = CLOCK_START_FIXED;
		config->clock_start = (now + DAY - MORNING) / DAY * DAY + MORNING;
	}
	/* A share is mounted after any that it lies in. */
	if (config->nr_shares)
		qsort(config->shares, config->nr_shares, sizeof(*config->shares), by_path);
	return check_network(config, err) ?: tool_config_check(&config->exec.tool, config, err) ?:
	       choose_seed(config, err);
}

json_t *config_to_json(const struct config *config)
{
	json_t *values = json_object();

	for (const struct setting *setting = settings; setting->name; setting++) {
		if ((config->tier || !(setting->flags & SETTING_ISOLATION)) &&
		    (config->tier == 3 || !(setting->flags & SETTING_VM)))
			xjson_set(values, setting->name, setting->get(config));
	}
	return values;
}

void exec_config_merge(struct exec_config *config, const struct exec_config *over)
{
	if (over->user) {
		free(config->user);
		config->user = xstrdup(over->user);
	}
	if (over->cwd) {
		char *cwd = path_join(*over->cwd == '/' ? "" : config->cwd ?: "", over->cwd);

		free(config->cwd);
		config->cwd = cwd;
	}
	for (unsigned int i = 0; i < over->nr_env; i++)
		env_put(&config->env, &config->nr_env, over->env[i]);
	if (over->has_timeout) {
		config->timeout = over->timeout;
		config->has_timeout = true;
	}
	tool_config_merge(&config->tool, &over->tool);
}

void exec_config_free(struct exec_config *config)
{
	free(config->user);
	free(config->cwd);
	strings_free(config->env);
	strings_free(config->tool.dirs);
}

void env_put(char ***env, unsigned int *count, const char *pair)
{
	size_t len = strcspn(pair, "=") + 1;
	unsigned int i = 0;

	while (i < *count && strncmp((*env)[i], pair, len) != 0)
		i++;
	if (i == *count)
		*env = xgrow(*env, ++*count, sizeof(**env));
	else
		free((*env)[i]);
	(*env)[i] = xstrdup(pair);
}

void strings_free(char **list)
{
	for (char **text = list; text && *text; text++)
		free(*text);
	free(list);
}

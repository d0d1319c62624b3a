// SPDX-License-Identifier: GPL-2.0
/* The settings that say what is measured, and what the evidence is to attest. */
#include <math.h>
#include <string.h>

#include "evidence/gates.h"
#include "session/alloc.h"
#include "session/settings.h"
#include "text.h"

#define PUE_MAX		10
#define IDLE_MAX	(600 * NSEC_PER_SEC)
#define VALID_MAX	(3650ULL * 86400 * NSEC_PER_SEC)

static int check_id(const char *text, struct pb_error *err)
{
	if (strlen(text) > CONFIG_ID_SIZE_MAX || !pb_utf8_valid(text, strlen(text)))
		return pb_fail_usage(err, "give up to %d bytes of UTF-8", CONFIG_ID_SIZE_MAX);
	return 0;
}

int set_gpu(struct config *config, const char *text, struct pb_error *err)
{
	if (check_id(text, err))
		return -err->code;
	for (unsigned int i = 0; i < config->nr_gpus; i++) {
		if (!strcmp(config->gpus[i], text))
			return 0;
	}
	if (config->nr_gpus == CONFIG_GPUS_MAX)
		return pb_fail_usage(err, "more than %d cards", CONFIG_GPUS_MAX);
	config->gpus = xgrow(config->gpus, config->nr_gpus + 1, sizeof(*config->gpus));
	config->gpus[config->nr_gpus++] = xstrdup(text);
	return 0;
}

json_t *get_gpu(const struct config *config)
{
	return list_of(config->gpus);
}

int set_pue(struct config *config, const char *text, struct pb_error *err)
{
	char *end;
	double pue = strtod(text, &end);

	if (*end || text[strspn(text, "0123456789.")] || pue < 1 || pue > PUE_MAX)
		return pb_fail_usage(err, "'%s' is not a PUE; give 1 to %d, as in 1.2", text,
				     PUE_MAX);
	config->pue = llround(pue * CONFIG_PUE_UNIT);
	return 0;
}

json_t *get_pue(const struct config *config)
{
	return config->pue ? json_sprintf("%g", (double)config->pue / CONFIG_PUE_UNIT) :
			     json_null();
}

int set_idle(struct config *config, const char *text, struct pb_error *err)
{
	config->idle_given = true;
	return set_duration(&config->idle_time, text, 0, IDLE_MAX, err);
}

json_t *get_idle(const struct config *config)
{
	return get_duration(config->idle_time);
}

int set_harness(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->harness, host_path(config, text));
}

json_t *get_harness(const struct config *config)
{
	return text_or_null(config->harness);
}

int set_policy(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->policy, host_path(config, text));
}

json_t *get_policy(const struct config *config)
{
	return text_or_null(config->policy);
}

int set_harness_id(struct config *config, const char *text, struct pb_error *err)
{
	return check_id(text, err) ?: replace(&config->declared.harness_id, xstrdup(text));
}

json_t *get_harness_id(const struct config *config)
{
	return text_or_null(config->declared.harness_id);
}

int set_sut(struct config *config, const char *text, struct pb_error *err)
{
	return check_id(text, err) ?: replace(&config->declared.sut, xstrdup(text));
}

json_t *get_sut(const struct config *config)
{
	return text_or_null(config->declared.sut);
}

int set_sut_version(struct config *config, const char *text, struct pb_error *err)
{
	return check_id(text, err) ?: replace(&config->declared.sut_version, xstrdup(text));
}

json_t *get_sut_version(const struct config *config)
{
	return text_or_null(config->declared.sut_version);
}

int set_weights(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->declared.weights, host_path(config, text));
}

json_t *get_weights(const struct config *config)
{
	return text_or_null(config->declared.weights);
}

int set_sut_config(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->declared.sut_config, host_path(config, text));
}

json_t *get_sut_config(const struct config *config)
{
	return text_or_null(config->declared.sut_config);
}

int set_precision(struct config *config, const char *text, struct pb_error *err)
{
	static const char *const names[] = {
		"FP32", "FP16", "BF16", "FP8", "INT8", "INT4", "mixed",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcasecmp(text, names[i]))
			return replace(&config->declared.precision, xstrdup(names[i]));
	}
	return pb_fail_usage(err, "'%s' is not a precision; give %s", text,
			     "FP32, FP16, BF16, FP8, INT8, INT4 or mixed");
}

json_t *get_precision(const struct config *config)
{
	return text_or_null(config->declared.precision);
}

int set_stack(struct config *config, const char *text, struct pb_error *err)
{
	static const char *const keys[] = { "framework=", "version=", "scheduler=", "safety-filter=" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		size_t len = strlen(keys[i]);

		if (strncmp(text, keys[i], len) != 0 || !text[len])
			continue;
		if (check_id(text + len, err))
			return -err->code;
		env_put(&config->declared.stack, &config->declared.nr_stack, text);
		return 0;
	}
	return pb_fail_usage(err, "'%s' is not KEY=VALUE with a KEY of %s", text,
			     "framework, version, scheduler or safety-filter");
}

json_t *get_stack(const struct config *config)
{
	return list_of(config->declared.stack);
}

int set_claim(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->declared.claim, host_path(config, text));
}

json_t *get_claim(const struct config *config)
{
	return text_or_null(config->declared.claim);
}

int set_valid_for(struct config *config, const char *text, struct pb_error *err)
{
	return set_duration(&config->valid_for, text, NSEC_PER_SEC, VALID_MAX, err);
}

json_t *get_valid_for(const struct config *config)
{
	return get_duration(config->valid_for);
}

int set_level(struct config *config, const char *text, struct pb_error *err)
{
	if (*text < '1' || *text > '0' + ARL_MAX_LEVEL || text[1])
		return pb_fail_usage(err, "'%s' is not an ARL; give 1 to %d", text, ARL_MAX_LEVEL);
	config->level = *text - '0';
	return 0;
}

json_t *get_level(const struct config *config)
{
	return config->level ? json_integer(config->level) : json_null();
}

int set_evidence(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->evidence, host_path(config, text));
}

json_t *get_evidence(const struct config *config)
{
	return text_or_null(config->evidence);
}

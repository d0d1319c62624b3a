// SPDX-License-Identifier: GPL-2.0
/* The settings of a session's network. */
#include <ctype.h>
#include <string.h>

#include "names.h"
#include "session/alloc.h"
#include "session/settings.h"

#define ALIAS_MAX	253

/* Fails if the list would have more than @max. */
static bool add_once(char ***list, unsigned int *count, unsigned int max, const char *text)
{
	for (unsigned int i = 0; i < *count; i++) {
		if (!strcmp((*list)[i], text))
			return true;
	}
	if (*count == max)
		return false;
	*list = xgrow(*list, ++*count, sizeof(**list));
	(*list)[*count - 1] = xstrdup(text);
	return true;
}

int set_net(struct config *config, const char *text, struct pb_error *err)
{
	for (unsigned int mode = 0; mode <= PBOX_NET_RECORD; mode++) {
		if (!strcmp(text, pb_net_mode_name(mode))) {
			config->net = mode;
			config->net_given = true;
			return 0;
		}
	}
	return pb_fail_usage(err, "'%s' is not a network mode; give off, hold or record", text);
}

json_t *get_net(const struct config *config)
{
	return json_string(pb_net_mode_name(config->net));
}

static int set_rule(struct config *config, enum pbox_action action, const char *text,
		    struct pb_error *err)
{
	struct rule rule = { .action = action, .from_file = config->file_folder };
	int ret = pb_parse_dest(text, &rule.dest, err);
	unsigned int kept = 0;

	if (ret)
		return ret;
	for (unsigned int i = 0; i < config->nr_rules; i++) {
		const struct rule *old = &config->rules[i];

		if (!pb_dest_equal(&old->dest, &rule.dest) ||
		    (old->action != action && old->from_file == rule.from_file))
			config->rules[kept++] = *old;
	}
	if (kept == CONFIG_RULES_MAX)
		return pb_fail_usage(err, "more than %d rules", CONFIG_RULES_MAX);
	config->rules = xgrow(config->rules, kept, sizeof(rule));
	config->rules[kept] = rule;
	config->nr_rules = kept + 1;
	return 0;
}

static json_t *get_rules(const struct config *config, enum pbox_action action)
{
	json_t *list = json_array();
	char text[PB_DEST_SIZE];

	for (unsigned int i = 0; i < config->nr_rules; i++) {
		const struct rule *rule = &config->rules[i];

		if (rule->action == action)
			xjson_append(list, json_string(pb_format_dest(&rule->dest, text)));
	}
	return list;
}

int set_allow(struct config *config, const char *text, struct pb_error *err)
{
	return set_rule(config, PBOX_ACTION_ALLOW, text, err);
}

json_t *get_allow(const struct config *config)
{
	return get_rules(config, PBOX_ACTION_ALLOW);
}

int set_deny(struct config *config, const char *text, struct pb_error *err)
{
	return set_rule(config, PBOX_ACTION_DENY, text, err);
}

json_t *get_deny(const struct config *config)
{
	return get_rules(config, PBOX_ACTION_DENY);
}

int set_hold_timeout(struct config *config, const char *text, struct pb_error *err)
{
	return set_duration(&config->hold_timeout, text, 0, PBOX_HOLD_TIMEOUT_MAX_NS, err);
}

json_t *get_hold_timeout(const struct config *config)
{
	return get_duration(config->hold_timeout);
}

int set_network(struct config *config, const char *text, struct pb_error *err)
{
	return pb_check_name(text, err) ?: replace(&config->network, xstrdup(text));
}

json_t *get_network(const struct config *config)
{
	return text_or_null(config->network);
}

int set_alias(struct config *config, const char *text, struct pb_error *err)
{
	__autofree char *alias = xstrdup(text);

	for (char *p = alias; *p; p++)
		*p = (char)tolower((unsigned char)*p);
	if (alias[strspn(alias, "abcdefghijklmnopqrstuvwxyz0123456789_.-")] || !isalnum(*alias) ||
	    !alias[strspn(alias, "0123456789.")] || strlen(alias) > ALIAS_MAX)
		return pb_fail_usage(err, "'%s' is not a host's name; give up to %d of %s", text,
				     ALIAS_MAX, "letters, digits and _.-");
	if (!strcmp(alias, "localhost"))
		return pb_fail_usage(err, "each sandbox is its own localhost; give another name");
	if (!add_once(&config->aliases, &config->nr_aliases, CONFIG_ALIASES_MAX, alias))
		return pb_fail_usage(err, "more than %d aliases", CONFIG_ALIASES_MAX);
	return 0;
}

json_t *get_alias(const struct config *config)
{
	return list_of(config->aliases);
}

int set_pause_on_hold(struct config *config, const char *text, struct pb_error *err)
{
	return set_switch(&config->pause_on_hold, text, err);
}

json_t *get_pause_on_hold(const struct config *config)
{
	return json_boolean(config->pause_on_hold);
}

static bool is_variable(const char *name)
{
	for (const char *p = name; *p; p++) {
		if (*p != '_' && !(p == name ? isalpha((uint8_t)*p) : isalnum((uint8_t)*p)))
			return false;
	}
	return *name;
}

/* No error repeats the text, where someone may have put the value in the place of its file. */
int set_secret(struct config *config, const char *text, struct pb_error *err)
{
	__autofree char *name = xstrdup(text);
	char *file = strchr(name, '='), *host = strrchr(name, '@');
	struct secret *secret = config->secrets;
	struct pb_error cause;
	struct pb_dest dest;

	if (!file || !host || host <= file + 1)
		return pb_fail_usage(err, "give NAME=FILE@HOST, with the secret in FILE");
	*file++ = '\0';
	*host++ = '\0';
	if (!is_variable(name))
		return pb_fail_usage(err, "NAME is a variable's: letters, digits and _");
	if (pb_parse_dest(host, &dest, &cause) || *dest.host == '*' ||
	    (!*dest.host && dest.prefix < 128))
		return pb_fail_usage(err, "%s is for one host; give @HOST or @HOST:PORT", name);

	while (secret && secret < config->secrets + config->nr_secrets &&
	       strcmp(secret->name, name) != 0)
		secret++;
	if (!secret || secret == config->secrets + config->nr_secrets) {
		if (config->nr_secrets == CONFIG_SECRETS_MAX)
			return pb_fail_usage(err, "more than %d secrets", CONFIG_SECRETS_MAX);
		config->secrets = xgrow(config->secrets, config->nr_secrets, sizeof(*secret));
		secret = &config->secrets[config->nr_secrets++];
		secret->name = xstrdup(name);
	}
	secret->dest = dest;
	return replace(&secret->file, host_path(config, file));
}

json_t *get_secret(const struct config *config)
{
	json_t *list = json_array();
	char dest[PB_DEST_SIZE];

	for (unsigned int i = 0; i < config->nr_secrets; i++) {
		const struct secret *secret = &config->secrets[i];
		__autofree char *text = xasprintf("%s=%s@%s", secret->name, secret->file,
						  pb_format_dest(&secret->dest, dest));

		xjson_append(list, text_or_null(text));
	}
	return list;
}

int set_upstream_ca(struct config *config, const char *text, struct pb_error *err)
{
	__autofree char *path = host_path(config, text);

	if (!add_once(&config->upstream_cas, &config->nr_upstream_cas, CONFIG_ROOTS_MAX, path))
		return pb_fail_usage(err, "more than %d files; join some", CONFIG_ROOTS_MAX);
	return 0;
}

json_t *get_upstream_ca(const struct config *config)
{
	return list_of(config->upstream_cas);
}

int set_suspicious(struct config *config, const char *text, struct pb_error *err)
{
	struct pb_dest dest;

	if (pb_parse_dest(text, &dest, err) || !*dest.host || dest.port)
		return pb_fail_usage(err, "'%s' is neither a HOST nor *.SUFFIX", text);
	if (!add_once(&config->suspicious, &config->nr_suspicious, CONFIG_SUSPICIOUS_MAX,
		      dest.host))
		return pb_fail_usage(err, "more than %d names", CONFIG_SUSPICIOUS_MAX);
	return 0;
}

json_t *get_suspicious(const struct config *config)
{
	return list_of(config->suspicious);
}

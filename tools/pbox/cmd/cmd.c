// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cmd/cmd.h"
#include "session/config.h"
#include "session/loop.h"

#define HELP_COLUMN	28

static bool nth_option(const struct command *cmd, unsigned int n, struct cmd_option *option)
{
	for (const struct cmd_option *own = cmd->options; own && own->name; own++) {
		if (!n--) {
			*option = *own;
			return true;
		}
	}
	for (const struct setting *it = settings; cmd->settings && it->name; it++) {
		if (cmd->settings == CMD_SETTINGS_EXEC && !(it->flags & SETTING_EXEC))
			continue;
		if (!n--) {
			*option = (struct cmd_option){ it->name, it->value, it->help };
			return true;
		}
	}
	return false;
}

/* Takes the option at @argv[0], and returns how many words it has. */
static int parse_option(const struct command *cmd, char **argv, struct cmd_given *given,
			struct pb_error *err)
{
	const char *word = strcmp(argv[0], "-o") ? argv[0] : "--output";
	const char *name = word + 2, *end = strchrnul(word, '=');
	struct cmd_option option;

	for (unsigned int i = 0; word[1] == '-' && nth_option(cmd, i, &option); i++) {
		if (strncmp(option.name, name, end - name) != 0 || option.name[end - name])
			continue;
		if (!option.value && *end)
			return pb_fail_usage(err, "--%s takes no value", option.name);
		given->name = option.name;
		if (!option.value || *end) {
			given->value = *end ? end + 1 : "";
			return 1;
		}
		if (!argv[1] || !strcmp(argv[1], "--"))
			return pb_fail_usage(err, "--%s needs a value: --%s %s", option.name,
					     option.name, option.value);
		given->value = argv[1];
		return 2;
	}
	return pb_fail_usage(err, "unknown option '%.*s'; see 'pbox %s --help'",
			     (int)strcspn(argv[0], "="), argv[0], cmd->name);
}

static int check_operands(const struct command *cmd, const struct cmd_args *args,
			  struct pb_error *err)
{
	if (args->nr_operands > cmd->max_operands)
		return pb_fail_usage(err, "unexpected '%s'; usage: pbox %s %s",
				     args->operands[cmd->max_operands], cmd->name, cmd->synopsis);
	if (args->nr_operands < cmd->min_operands)
		return pb_fail_usage(err, "too few arguments; usage: pbox %s %s", cmd->name,
				     cmd->synopsis);
	if (cmd->runs_program && !(args->program && args->program[0]))
		return pb_fail_usage(err, "no command to run; usage: pbox %s %s", cmd->name,
				     cmd->synopsis);
	return 0;
}

int cmd_parse(const struct command *cmd, int argc, char **argv, struct cmd_args *args,
	      struct pb_error *err)
{
	int i, words;

	/* First, so that an error in an earlier word is reported in the form asked for. */
	for (i = 0; i < argc && strcmp(argv[i], "--") != 0; i++)
		args->json |= !strcmp(argv[i], "--json");

	args->given = calloc(argc + 1, sizeof(*args->given));
	args->operands = calloc(argc + 1, sizeof(*args->operands));
	if (!args->given || !args->operands)
		return pb_fail_errno(err, "cannot read the command line");

	for (i = 0; i < argc && strcmp(argv[i], "--") != 0; i += words) {
		words = 1;
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			return CMD_HELP;
		if (!strcmp(argv[i], "--version"))
			return CMD_VERSION;
		if (argv[i][0] != '-' || !argv[i][1])
			args->operands[args->nr_operands++] = argv[i];
		else if (strcmp(argv[i], "--json") != 0)
			words = parse_option(cmd, argv + i, &args->given[args->nr_given++], err);
		if (words < 0)
			return words;
	}
	if (i < argc && cmd->runs_program) {
		args->program = argv + i + 1;
	} else {
		while (++i < argc)
			args->operands[args->nr_operands++] = argv[i];
	}
	return check_operands(cmd, args, err);
}

void cmd_args_free(struct cmd_args *args)
{
	free(args->given);
	free(args->operands);
}

static void help_option(const char *name, const char *value, const char *help)
{
	int width = printf("  --%s %s", name, value ?: "");

	printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", help);
}

void cmd_help(const struct command *cmd)
{
	struct cmd_option option;

	printf("Usage: pbox %s %s\n\n%s.\n", cmd->name, cmd->synopsis, cmd->summary);
	if (cmd->details)
		printf("\n%s", cmd->details);
	printf("\nOptions:\n");
	for (unsigned int i = 0; nth_option(cmd, i, &option); i++)
		help_option(option.name, option.value, option.help);
	help_option("json", NULL, "report in JSON, one object a line");
	help_option("help", NULL, "show this help");
	help_option("version", NULL, "show the version");
	printf("\nExample:\n  %s\n", cmd->example);
}

const char *cmd_value(const struct cmd_args *args, const char *name)
{
	for (unsigned int i = args->nr_given; i--;) {
		if (!strcmp(args->given[i].name, name))
			return args->given[i].value;
	}
	return NULL;
}

int cmd_each_operand(const struct cmd_args *args,
		     int (*act)(const char *operand, const struct cmd_args *args,
				struct pb_error *err))
{
	int status = EXIT_SUCCESS;

	for (char **operand = args->operands; *operand; operand++) {
		struct pb_error err = {};

		if (!act(*operand, args, &err))
			continue;
		pb_error_print("pbox", &err, args->json);
		status = err.usage ? EXIT_USAGE : EXIT_FAILURE;
	}
	return status;
}

int cmd_configure(const struct cmd_args *args, struct config *config, struct pb_error *err)
{
	for (unsigned int i = 0; i < args->nr_given; i++) {
		const struct cmd_given *given = &args->given[i];

		if (!strcmp(given->name, "config") && config_read(config, given->value, err))
			return -err->code;
	}
	for (unsigned int i = 0; i < args->nr_given; i++) {
		const struct setting *setting = setting_find(args->given[i].name);

		if (setting && config_set(config, setting, args->given[i].value, err))
			return pb_context(err, "--%s", setting->name);
	}
	return config_finish(config, now_real(), err);
}

int cmd_put_json(json_t *object, struct pb_error *err)
{
	__autofree char *line = json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII);

	json_decref(object);
	if (!line)
		return pb_fail(err, ENOMEM, "cannot make a JSON object: out of memory");
	if (puts(line) == EOF)
		return pb_fail_errno(err, "cannot write to standard output");
	return 0;
}

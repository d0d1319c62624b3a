// SPDX-License-Identifier: GPL-2.0
/* pbctl: answers the sends that the pbox module holds.  This file reads the command line. */
#include <fcntl.h>

#include "pbctl.h"

#define EXIT_USAGE	2
#define COMMON_OPTIONS	(OPTION(OPT_JSON) | OPTION(OPT_HELP) | OPTION(OPT_VERSION))

static const struct command *const commands[] = {
	&cmd_list, &cmd_watch, &cmd_show, &cmd_approve, &cmd_reject, &cmd_review, &cmd_rule_add,
	&cmd_rule_ls, &cmd_rule_rm, &cmd_status, &cmd_attach, &cmd_detach, NULL
};

static const struct {
	const char *name, *value, *help;
} options[NR_OPTIONS] = {
	[OPT_RAW] = { "--raw", NULL, "write the payload's exact bytes alone" },
	[OPT_SCOPE] = { "--scope", "SCOPE", "once (the default), flow or destination" },
	[OPT_PID] = { "--pid", "PID", "a process of the container; required" },
	[OPT_NET] = { "--net", "hold|off", "hold external sends (the default), or fail them" },
	[OPT_HOLD_TIMEOUT] = { "--hold-timeout", "T", "reject a hold after T (5m); 0 is at once" },
	[OPT_CLOCK_RESOLUTION] = { "--clock-resolution", "T", "mean step, 100us to 1s (1ms)" },
	[OPT_CLOCK_START] = { "--clock-start", "TIME|host", "first wall time, in RFC 3339 (host)" },
	[OPT_JSON] = { "--json", NULL, "print one JSON object a line" },
	[OPT_HELP] = { "--help", NULL, "print this help" },
	[OPT_VERSION] = { "--version", NULL, "print the version" },
};

#define TITLE_SIZE	32

static const char *title(const char *first, const char *second, char buf[TITLE_SIZE])
{
	snprintf(buf, TITLE_SIZE, "%s%s%s", first, second ? " " : "", second ?: "");
	return buf;
}

static void help_all(void)
{
	char buf[TITLE_SIZE];

	printf("Usage: pbctl COMMAND [OPTION]... [ARGUMENT]...\n\n");
	printf("Shows what sandboxes are waiting to send, and lets it go or not.\n\nCommands:\n");
	for (const struct command *const *cmd = commands; *cmd; cmd++)
		printf("  %-10s%s\n", title((*cmd)->name, (*cmd)->verb, buf), (*cmd)->summary);
	printf("\n'pbctl COMMAND --help' describes one; 'pbctl --version' gives the version.\n");
	printf("\nExample:\n  pbctl list\n  pbctl show 7\n  pbctl approve 7\n");
}

static void help_one(const struct command *cmd)
{
	char buf[TITLE_SIZE];

	printf("Usage: pbctl %s %s [OPTION]...\n\n%s\n%s\nOptions:\n",
	       title(cmd->name, cmd->verb, buf), cmd->operands, cmd->summary, cmd->details);
	for (int id = 0; id < NR_OPTIONS; id++)
		if ((cmd->options | COMMON_OPTIONS) & OPTION(id))
			printf("  %-25s%s\n", title(options[id].name, options[id].value, buf),
			       options[id].help);
	printf("\nExample:\n  %s\n", cmd->example);
}

/* Steps @argv over the option's value, if that is a word of its own. */
static int take_option(char ***argv, struct call *call, struct pb_error *err)
{
	const char *word = strcmp(**argv, "-h") ? **argv : "--help";
	size_t len = strcspn(word, "=");

	for (int id = 0; id < NR_OPTIONS; id++) {
		if (strncmp(word, options[id].name, len) != 0 || options[id].name[len])
			continue;
		if (!options[id].value && word[len])
			return pb_fail_usage(err, "%s takes no value", options[id].name);
		if (options[id].value && !word[len] && !(*argv)[1])
			return pb_fail_usage(err, "%s needs a value: %s", word, options[id].value);
		if (!options[id].value)
			call->options[id] = "";
		else
			call->options[id] = word[len] ? word + len + 1 : *++*argv;
		return 0;
	}
	return pb_fail_usage(err, "unknown option '%s'; see 'pbctl --help'", word);
}

/* Gathers the operands at the start of @argv.  A late --json shapes an early error too. */
static int parse(char **argv, struct call *call, struct pb_error *err)
{
	bool more_options = true;
	struct pb_error later;
	int ret = 0;

	for (call->args = argv; *argv; argv++) {
		if (!more_options || (*argv)[0] != '-')
			call->args[call->nr_args++] = *argv;
		else if (!strcmp(*argv, "--"))
			more_options = false;
		else if (take_option(&argv, call, ret ? &later : err))
			ret = -EINVAL;
	}
	call->args[call->nr_args] = NULL;
	call->json = call->options[OPT_JSON];
	return ret;
}

static int run(const struct command *cmd, struct call *call, struct pb_error *err)
{
	int words = cmd->verb ? 2 : 1;
	char name[TITLE_SIZE];

	if (call->options[OPT_HELP]) {
		help_one(cmd);
		return 0;
	}
	title(cmd->name, cmd->verb, name);
	call->args += words;
	call->nr_args -= words;
	for (int id = 0; id < NR_OPTIONS; id++)
		if (call->options[id] && !((cmd->options | COMMON_OPTIONS) & OPTION(id)))
			return pb_fail_usage(err, "'%s' does not take %s; see 'pbctl %s --help'",
					     name, options[id].name, name);
	if (call->nr_args < cmd->min_args || call->nr_args > cmd->max_args)
		return pb_fail_usage(err, "too %s arguments; write 'pbctl %s %s'",
				     call->nr_args < cmd->min_args ? "few" : "many", name,
				     cmd->operands);
	return cmd->run(call, err);
}

static int dispatch(struct call *call, struct pb_error *err)
{
	const char *name = call->args[0];
	int verbs = 0;

	if (call->options[OPT_VERSION]) {
		printf(call->json ? "{\"version\":\"%s\"}\n" : "pbctl %s\n", PBOX_VERSION);
		return 0;
	}
	if (!name && call->options[OPT_HELP]) {
		help_all();
		return 0;
	}
	if (!name)
		return pb_fail_usage(err, "no command given; see 'pbctl --help'");

	for (const struct command *const *cmd = commands; *cmd; cmd++) {
		if (strcmp((*cmd)->name, name) != 0)
			continue;
		if (!(*cmd)->verb || (call->args[1] && !strcmp((*cmd)->verb, call->args[1])))
			return run(*cmd, call, err);
		if (!call->args[1] && call->options[OPT_HELP]) {
			printf("%s", verbs ? "\n" : "");
			help_one(*cmd);
		}
		verbs++;
	}
	if (!verbs)
		return pb_fail_usage(err, "unknown command '%s'; see 'pbctl --help'", name);
	if (call->args[1])
		return pb_fail_usage(err, "unknown command '%s %s'; see 'pbctl %s --help'", name,
				     call->args[1], name);
	if (!call->options[OPT_HELP])
		return pb_fail_usage(err, "'%s' needs a second word; see 'pbctl %s --help'", name,
				     name);
	return 0;
}

/* Otherwise the netlink socket could become stdout, and a payload a request. */
static int fill_standard_streams(struct pb_error *err)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			return pb_fail_errno(err, "cannot open /dev/null");
	return 0;
}

int main(int argc, char **argv)
{
	struct pb_error err = {};
	struct call call = {};
	int ret;

	setvbuf(stderr, NULL, _IOLBF, 0);
	ret = fill_standard_streams(&err) ?: parse(argv + !!argc, &call, &err);
	if (!ret)
		ret = dispatch(&call, &err);
	pb_client_close(call.client);
	if (ret >= 0 && !flush_output(&err))
		return ret;
	fflush(stdout);
	pb_error_print("pbctl", &err, call.json);
	return err.usage ? EXIT_USAGE : EXIT_FAILURE;
}

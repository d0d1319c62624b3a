// SPDX-License-Identifier: GPL-2.0
/* pbox, the Supervisor: makes sandboxes, records them and signs the record. */
#include <fcntl.h>
#include <string.h>

#include "cmd/cmd.h"
#include "session/exit.h"

static const struct command *const commands[] = {
	&cmd_run,
	&cmd_create,
	&cmd_exec,
	&cmd_shell,
	&cmd_cp,
	&cmd_forward,
	&cmd_note,
	&cmd_stop,
	&cmd_ls,
	&cmd_status,
	&cmd_diff,
	&cmd_export,
	&cmd_commit,
	&cmd_rm,
	&cmd_gc,
	&cmd_image,
	&cmd_audit,
	&cmd_bundle,
	&cmd_verify,
	&cmd_report,
	&cmd_replay,
	&cmd_kit,
	&cmd_key,
	&cmd_doctor,
	NULL
};

static void help(void)
{
	printf("Usage: pbox COMMAND [OPTION]... [ARGUMENT]...\n\n");
	printf("Runs a program in a sandbox, and signs a record of what it did.\n\nCommands:\n");
	for (const struct command *const *cmd = commands; *cmd; cmd++)
		printf("  %-8s%s\n", (*cmd)->name, (*cmd)->summary);
	printf("\n'pbox COMMAND --help' describes one, and 'pbox --version' gives the version.\n");
	printf("\nExample:\n  pbox run --share .:/work --cwd /work -- make\n");
}

static int version(void)
{
	printf("pbox %s\n", PBOX_VERSION);
	return 0;
}

static int find_command(const char *name, const struct command **found, struct pb_error *err)
{
	for (const struct command *const *cmd = commands; *cmd; cmd++) {
		if (!strcmp((*cmd)->name, name)) {
			*found = *cmd;
			return 0;
		}
	}
	return pb_fail_usage(err, "unknown %s '%s'; see 'pbox --help'",
			     name[0] == '-' ? "option" : "command", name);
}

/* Otherwise a file that pbox opens could take the place of a closed stream. */
static int fill_standard_streams(struct pb_error *err)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return pb_fail_errno(err, "cannot open /dev/null");
	}
	return 0;
}

static int dispatch(int argc, char **argv, const struct command **cmd, struct cmd_args *args,
		    struct pb_error *err)
{
	int ret;

	for (; argc > 0 && !strcmp(argv[0], "--json"); argc--, argv++)
		args->json = true;
	if (argc < 1)
		return pb_fail_usage(err, "no command given; see 'pbox --help'");
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h")) {
		help();
		return 0;
	}
	if (!strcmp(argv[0], "--version"))
		return version();

	ret = find_command(argv[0], cmd, err);
	if (ret || !*cmd)
		return ret;
	ret = cmd_parse(*cmd, argc - 1, argv + 1, args, err);
	if (ret == CMD_VERSION)
		return version();
	if (ret == CMD_HELP) {
		cmd_help(*cmd);
		return 0;
	}
	return ret ?: (*cmd)->run(args, err);
}

static int failure_status(const struct command *cmd, const struct pb_error *err)
{
	if (cmd && cmd->runs_program)
		return EXIT_SUPERVISOR;
	if (err->usage)
		return EXIT_USAGE;
	return cmd && cmd->failure_status ? cmd->failure_status : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	__cleanup(cmd_args_free) struct cmd_args args = {};
	const struct command *cmd = NULL;
	struct pb_error err = {};
	int ret;

	ret = fill_standard_streams(&err) ?: dispatch(argc - 1, argv + 1, &cmd, &args, &err);
	if (ret >= 0 && (fflush(stdout) || ferror(stdout)))
		ret = pb_fail_errno(&err, "cannot write to standard output");
	if (ret >= 0)
		return ret;
	pb_error_print("pbox", &err, args.json);
	return failure_status(cmd, &err);
}

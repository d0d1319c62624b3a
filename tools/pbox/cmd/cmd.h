/* SPDX-License-Identifier: GPL-2.0 */
/* Commands, and the parsing, help and output that they share. */
#ifndef PBOX_CMD_H
#define PBOX_CMD_H

#include <jansson.h>
#include <stdbool.h>

#include "error.h"

#define EXIT_USAGE	2

/**
 * struct cmd_option - an option of one command; --help, --version and --json are implied
 * @name: without its dashes; "output" may be given as -o
 * @value: what --help calls its value, or NULL if it takes none
 * @help: one line
 */
struct cmd_option {
	const char *name;
	const char *value;
	const char *help;
};

struct cmd_given {
	const char *name;
	const char *value;	/* "" for an option that takes none */
};

/**
 * struct cmd_args - a parsed command line
 * @json: --json was given
 * @given: the other options, in order
 * @nr_given: how many
 * @operands: the other words, then NULL
 * @nr_operands: how many, within the command's bounds
 * @program: for a command that runs one, the words after "--", then NULL
 */
struct cmd_args {
	bool json;
	struct cmd_given *given;
	unsigned int nr_given;
	char **operands;
	unsigned int nr_operands;
	char **program;
};

enum cmd_settings {
	CMD_SETTINGS_NONE,
	CMD_SETTINGS_EXEC,
	CMD_SETTINGS_ALL,
};

/**
 * struct command - a row of the table in main.c
 * @name: its word
 * @synopsis: what follows the name in a usage line
 * @summary: one line for the list of commands
 * @details: more for its own --help, each line with its newline; or NULL
 * @example: a whole command line
 * @options: ended by an empty row; or NULL
 * @min_operands: the fewest operands
 * @max_operands: the most
 * @settings: which of the table of settings it takes too
 * @runs_program: It takes "-- CMD...", and each failure of its own exits 125.
 * @failure_status: the exit status when @run fails, but for usage; 0 means 1
 * @run: Returns the exit status, or a negative errno after filling the error,
 *	which main() prints.
 */
struct command {
	const char *name;
	const char *synopsis;
	const char *summary;
	const char *details;
	const char *example;
	const struct cmd_option *options;
	unsigned int min_operands, max_operands;
	enum cmd_settings settings;
	bool runs_program;
	int failure_status;
	int (*run)(const struct cmd_args *args, struct pb_error *err);
};

extern const struct command cmd_image;
extern const struct command cmd_run, cmd_ls, cmd_diff, cmd_rm, cmd_gc, cmd_verify, cmd_key,
	cmd_doctor;
extern const struct command cmd_create, cmd_exec, cmd_shell, cmd_stop, cmd_status, cmd_cp, cmd_forward;
extern const struct command cmd_export, cmd_commit, cmd_replay, cmd_kit;
extern const struct command cmd_note, cmd_audit, cmd_bundle, cmd_report;

enum { CMD_HELP = 1, CMD_VERSION };

/* Returns one of those if it was asked for.  @args needs cmd_args_free() whatever the result. */
int cmd_parse(const struct command *cmd, int argc, char **argv, struct cmd_args *args,
	      struct pb_error *err);
void cmd_args_free(struct cmd_args *args);
void cmd_help(const struct command *cmd);

/* The last value given for an option, or NULL. */
const char *cmd_value(const struct cmd_args *args, const char *name);

/* Runs @act for each operand, prints each failure, and returns the exit status. */
int cmd_each_operand(const struct cmd_args *args,
		     int (*act)(const char *operand, const struct cmd_args *args,
				struct pb_error *err));

/* For CMD_SETTINGS_ALL: the files of --config, then the flags. */
#define CMD_OPTION_CONFIG \
	{ "config", "FILE", "YAML with a session's options as keys; a flag wins" }
struct config;
int cmd_configure(const struct cmd_args *args, struct config *config, struct pb_error *err);

/* Writes @object to stdout as one line of ASCII, and drops it.  NULL is ENOMEM. */
int cmd_put_json(json_t *object, struct pb_error *err);

#endif /* PBOX_CMD_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* The commands, and what they share. */
#ifndef PBCTL_H
#define PBCTL_H

#include <inttypes.h>
#include <string.h>

#include "client.h"

enum option_id {
	OPT_RAW,
	OPT_SCOPE,
	OPT_PID,
	OPT_NET,
	OPT_HOLD_TIMEOUT,
	OPT_CLOCK_RESOLUTION,
	OPT_CLOCK_START,
	OPT_JSON,
	OPT_HELP,
	OPT_VERSION,
	NR_OPTIONS
};

#define OPTION(id)	(1U << (id))

/**
 * struct call - one run of a command
 * @args: its operands, then NULL
 * @nr_args: how many, within the command's bounds
 * @options: the last value of each; "" if it takes none, NULL if it was not given
 * @json: --json was given
 * @client: set by call_connect(), and closed by main()
 * @sandbox_id: of the sandbox that call_connect() was given
 * @rows: how many rows of a table have been printed
 */
struct call {
	char **args;
	int nr_args;
	const char *options[NR_OPTIONS];
	bool json;
	struct pb_client *client;
	uint64_t sandbox_id;
	unsigned int rows;
};

/**
 * struct command - a row of the table in main.c
 * @name: its word
 * @verb: its second word, or NULL
 * @operands: what follows those in a usage line
 * @summary: one line for the list of commands
 * @details: more for its own --help, each line with its newline
 * @example: a whole command line
 * @options: the OPTION() of each that it takes, beside --json, --help and --version
 * @min_args: the fewest operands
 * @max_args: the most
 * @run: Returns the exit status, or a negative errno after filling the error.
 *	It checks its operands before it connects.
 */
struct command {
	const char *name, *verb;
	const char *operands;
	const char *summary;
	const char *details;
	const char *example;
	unsigned int options;
	int min_args, max_args;
	int (*run)(struct call *call, struct pb_error *err);
};

extern const struct command cmd_list, cmd_watch, cmd_show, cmd_approve, cmd_reject, cmd_review,
	cmd_rule_add, cmd_rule_ls, cmd_rule_rm, cmd_status, cmd_attach, cmd_detach;

/* call.c */

/* Opens call->client and, unless @sandbox is NULL, checks that there is such a one. */
int call_connect(struct call *call, const char *sandbox, struct pb_error *err);
/* Prints a table's heading before its first row. */
void call_heading(struct call *call, const char *heading);
/* One line on stderr that is no failure: "pbctl: TEXT", or {"note":TEXT}. */
void call_note(const struct call *call, const char *fmt, ...) __printf(2, 3);
/* The number below @count that @name calls @word, or -1. */
int find_word(const char *word, const char *(*name)(unsigned int), int count);
int parse_hold_id(const char *text, uint64_t *id, struct pb_error *err);
/* Rewords @err, which a request on hold @id has filled. */
int hold_failed(const char *verb, uint64_t id, struct pb_error *err);

/* print.c */

int flush_output(struct pb_error *err);
/* ,"KEY":"TEXT" and, if that is not UTF-8, ,"KEY_hex":"BYTES" too. */
void json_text(const char *key, const char *text);
void print_hex(const void *data, size_t len);
/* @label as it is, @text escaped, and a newline. */
void print_line(FILE *out, const char *label, const void *text, size_t len);
/* Opens an object, which the caller closes. */
void json_hold(const struct pb_hold *hold);
/* A line under HOLD_HEADING. */
#define HOLD_HEADING \
	"ID           SANDBOX          KIND    PROTO DESTINATION            LENGTH PID     PROGRAM"
void print_hold_row(const struct pb_hold *hold);
/* All that goes before its payload. */
void print_hold(FILE *out, const struct pb_hold *hold);
/* Whether it is a request for a name, held for the address that the name has. */
bool is_resolved(const struct pb_hold *hold);
void print_verdict(const struct call *call, uint64_t id, enum pbox_action action,
		   enum pbox_scope scope);
void print_status(const struct call *call, const struct pb_status *status);

#endif /* PBCTL_H */

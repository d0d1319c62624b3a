// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <signal.h>

#include "changes/commit.h"
#include "cmd/changes.h"
#include "session/alloc.h"
#include "session/config.h"

/* What has been said.  Changes outside the shares can be very many, so a person gets a count. */
struct account {
	bool json, dry_run;
	size_t no_folder, not_named;
};

static void put_json(const struct account *account, const struct commit_line *line)
{
	json_t *object = must(change_to_json(line->kind, line->type, line->path));
	const char *result = "left";
	struct pb_error ignored;

	if (line->result == RESULT_COMMITTED)
		result = account->dry_run ? "ready" : "committed";
	else if (line->result == RESULT_CONFLICT || line->result == RESULT_BLOCKED)
		result = line->result == RESULT_CONFLICT ? "conflict" : "blocked";
	xjson_set(object, "result", json_string(result));
	if (line->reason)
		xjson_set(object, "reason", json_string(line->reason));
	/* main() finds that standard output has failed. */
	cmd_put_json(object, &ignored);
}

static void report(const struct commit_line *line, void *arg)
{
	struct account *account = arg;

	if (account->json) {
		put_json(account, line);
		return;
	}
	switch (line->result) {
	case RESULT_COMMITTED:
		change_put_line(line->kind, line->path);
		if (line->reason)
			change_remark(account->dry_run ? "would commit" : "committed", line->path,
				      line->reason);
		break;
	case RESULT_NO_FOLDER:
		account->no_folder++;
		break;
	case RESULT_NOT_NAMED:
		account->not_named++;
		break;
	case RESULT_LEFT:
		change_remark("left out", line->path, line->reason);
		break;
	case RESULT_CONFLICT:
	case RESULT_BLOCKED:
		change_remark("cannot commit", line->path, line->reason);
		break;
	}
}

static void put_counts(const struct account *account)
{
	if (account->no_folder)
		fprintf(stderr, "pbox: left out %zu with no folder on the host; %s\n",
			account->no_folder, "'pbox export' has them");
	if (account->not_named)
		fprintf(stderr, "pbox: left out %zu in the host's system folders; %s\n",
			account->not_named, "name a PATH there to commit it");
}

static int check_options(const struct cmd_args *args, struct pb_error *err)
{
	bool resume = cmd_value(args, "continue"), drop = cmd_value(args, "abort");

	if (drop && (args->nr_operands > 1 || args->nr_given > 1))
		return pb_fail_usage(err, "--abort takes no PATH and no other option");
	if (resume && (args->nr_operands > 1 || cmd_value(args, "privileged") ||
		       cmd_value(args, "host-owner")))
		return pb_fail_usage(err, "--continue keeps to the first plan; %s",
				     "give it no PATH, --privileged or --host-owner");
	return 0;
}

static int run(const struct cmd_args *args, char **paths, struct pb_error *err)
{
	struct account account = { .json = args->json, .dry_run = cmd_value(args, "dry-run") };
	__autochanges struct changes changes = CHANGES_INIT;
	__autocommit struct commit commit = {
		.changes = &changes,
		.paths = paths,
		.dry_run = account.dry_run,
		.force = cmd_value(args, "force"),
		.privileged = cmd_value(args, "privileged"),
		.host_owner = cmd_value(args, "host-owner"),
		.report = report,
		.arg = &account,
	};
	int ret = changes_open(&changes, args->operands[0], true, err);

	if (ret)
		return ret;
	/* A reader that goes away is no reason to stop half way. */
	signal(SIGPIPE, SIG_IGN);
	if (cmd_value(args, "abort"))
		return commit_abort(&commit, err);
	if (cmd_value(args, "continue"))
		return commit_continue(&commit, err);
	ret = commit_run(&commit, err);
	if (!ret)
		put_counts(&account);
	return ret;
}

static int commit_main(const struct cmd_args *args, struct pb_error *err)
{
	char **paths = must(calloc(args->nr_operands, sizeof(*paths)));
	int ret = check_options(args, err);

	for (unsigned int i = 1; !ret && i < args->nr_operands; i++)
		ret = change_parse_path(args->operands[i], &paths[i - 1], err);
	ret = ret ?: run(args, paths, err);
	strings_free(paths);
	return ret;
}

const struct command cmd_commit = {
	.name = "commit",
	.synopsis = "[OPTION]... NAME [PATH]...",
	.summary = "Apply a stopped sandbox's changes to the host's folders",
	.details = "It takes the changes in shares, or those at and below each PATH inside.  The\n"
		   "host's system folders are changed only where a PATH names them.  If the host\n"
		   "has changed one of the paths since the session began, nothing is committed.\n"
		   "After an interruption, give the same command again.\n",
	.example = "pbox commit build /work/src --dry-run",
	.options = (const struct cmd_option[]) {
		{ "dry-run", NULL, "check and list, but change nothing" },
		{ "force", NULL, "overwrite what the host has changed" },
		{ "privileged", NULL, "keep setuid and setgid bits, capabilities, devices" },
		{ "host-owner", NULL, "give each file the owner of the old, or its folder" },
		{ "continue", NULL, "finish an interrupted commit, and do no more" },
		{ "abort", NULL, "drop what an interrupted commit has yet to do" },
		{}
	},
	.min_operands = 1,
	.max_operands = UINT_MAX,
	.run = commit_main,
};

// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "changes/patch.h"
#include "cmd/changes.h"
#include "session/fs.h"

/**
 * struct listing - what diff writes
 * @json: objects, not lines
 * @relative: the folder that paths start from, or NULL
 * @patch: or a patch, if its stream is set
 * @status: what to exit with
 */
struct listing {
	bool json;
	char *relative;
	struct patch patch;
	int status;
};

static void listing_free(struct listing *listing)
{
	free(listing->relative);
	free(listing->patch.refused);
}

static int put_change(const struct change *change, void *arg, struct pb_error *err)
{
	struct listing *listing = arg;
	const char *rest = path_below(change->path, listing->relative ?: "/"), *path;

	if (!is_change(change) || !rest)
		return 0;
	if (change->cut)
		change_omitted(change->path, "what it holds lies too deep", true, &listing->status);
	if (listing->patch.out)
		return *rest ? patch_add(&listing->patch, change, rest, err) : 0;
	path = !listing->relative ? change->path : *rest ? rest : ".";
	if (listing->json)
		return cmd_put_json(change_to_json(change->kind, change_type(change), path), err);
	change_put_line(change->kind, path);
	return ferror(stdout) ? pb_fail_errno(err, "cannot write to standard output") : 0;
}

static int configure(const struct cmd_args *args, struct listing *listing, struct pb_error *err)
{
	const char *relative = cmd_value(args, "relative");

	if (cmd_value(args, "patch")) {
		if (args->json)
			return pb_fail_usage(err, "a patch has no JSON form; drop --json");
		listing->patch = (struct patch) {
			.out = stdout,
			.for_eyes = isatty(STDOUT_FILENO),
			.omit = change_omitted,
			.arg = &listing->status,
		};
	}
	return relative ? change_parse_path(relative, &listing->relative, err) : 0;
}

static int diff_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(listing_free) struct listing listing = { .json = args->json };
	__autochanges struct changes changes = CHANGES_INIT;
	int ret = configure(args, &listing, err) ?:
		  changes_open(&changes, args->operands[0], false, err);

	if (ret)
		return ret;
	/* One layer that cannot be read does not keep back the others. */
	for (size_t i = 0; i < changes.layout.count && !ferror(stdout); i++) {
		change_explain_writable(&changes, i);
		if (!changes_walk(&changes, i, 0, put_change, &listing, err) || ferror(stdout))
			continue;
		pb_error_print("pbox", err, args->json);
		listing.status = EXIT_FAILURE;
	}
	return listing.status;
}

const struct command cmd_diff = {
	.name = "diff",
	.synopsis = "[OPTION]... NAME",
	.summary = "List what a sandbox changed",
	.details = "Each line is A (added), M (modified) or D (deleted), and the path inside.\n"
		   "Files are compared with the host's as they are now.\n",
	.example = "pbox diff build --patch --relative /work | git apply",
	.options = (const struct cmd_option[]) {
		{ "patch", NULL, "write a patch for 'git apply'" },
		{ "relative", "DIR", "only what is below DIR inside, with paths from there" },
		{}
	},
	.min_operands = 1,
	.max_operands = 1,
	.run = diff_main,
};

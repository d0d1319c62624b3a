// SPDX-License-Identifier: GPL-2.0
#include "changes/export.h"
#include "cmd/changes.h"
#include "cmd/output.h"
#include "evidence/evidence.h"
#include "session/alloc.h"

static int put_summary(const struct output *output, const struct export_summary *summary, bool json,
		       struct pb_error *err)
{
	__autofree char *digest = xasprintf("sha256:%s", summary->sha256);
	json_t *object;

	if (!json) {
		puts(digest);
		return 0;
	}
	object = json_pack("{ss,sI,sI}", "digest", digest, "size", (json_int_t)summary->size,
			   "entries", (json_int_t)summary->entries);
	return cmd_put_json(evidence_with_string(object, "file", output->path), err);
}

static int export_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(output_free) struct output output = { .path = args->operands[1], .fd = -1 };
	__autochanges struct changes changes = CHANGES_INIT;
	struct export_summary summary;
	int status = EXIT_SUCCESS;
	int ret = changes_open(&changes, args->operands[0], false, err) ?:
		  output_open(&output, "a layer", err) ?:
		  export_changes(&changes, output.fd, change_omitted, &status, &summary, err) ?:
		  output_finish(&output, err);

	if (ret)
		return ret;
	for (size_t i = 0; i < changes.layout.count; i++)
		change_explain_writable(&changes, i);
	if (!output_shares_stdout(&output))
		ret = put_summary(&output, &summary, args->json, err);
	return ret ?: status;
}

const struct command cmd_export = {
	.name = "export",
	.synopsis = "[OPTION]... NAME FILE",
	.summary = "Write a sandbox's changes as an OCI image layer",
	.details = "The layer is an uncompressed tar, and its digest is printed.  A FILE of - is\n"
		   "standard output.  If a name cannot be in a layer, the rest is written and the\n"
		   "status is 1.\n",
	.example = "pbox export build layer.tar",
	.min_operands = 2,
	.max_operands = 2,
	.run = export_main,
};

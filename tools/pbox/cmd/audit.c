// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "audit/audit.h"
#include "cmd/cmd.h"
#include "evidence/digest.h"
#include "evidence/jcs.h"
#include "session/alloc.h"
#include "text.h"

#define EXIT_FINDING	1
#define EXIT_UNAUDITED	2

static const struct cmd_option options[] = {
	{ "policy", "FILE", "YAML that changes or adds to the default policy" },
	{ "print-policy", NULL, "print the default policy, and audit nothing" },
	{}
};

static int put_findings(const struct cmd_args *args, const char *type, const json_t *findings,
			struct pb_error *err)
{
	for (size_t i = 0; i < json_array_size(findings); i++) {
		json_t *finding = json_array_get(findings, i);
		size_t len;
		__autofree char *line = finding_to_text(finding, &len);

		if (args->json) {
			xjson_set(finding, "type", json_string(type));
			if (cmd_put_json(json_incref(finding), err))
				return -err->code;
			continue;
		}
		fputs(strcmp(type, "finding") ? "allowed: " : "", stdout);
		pb_put_escaped(stdout, line, len);
		putchar('\n');
	}
	return 0;
}

static int put_summary(const struct cmd_args *args, const struct audit *audit,
		       const struct tree *tree, const struct policy *policy, struct pb_error *err)
{
	size_t count = json_array_size(audit->findings), skipped = json_array_size(audit->skipped);
	size_t allowed = json_array_size(audit->allowed);
	__cleanup(jcs_text_release) struct jcs_text list = {};
	char sha256[SHA256_HEX_SIZE];

	if (tree_describe(tree, &list, err) || digest_of(list.data, list.len, sha256, err))
		return -err->code;
	if (args->json)
		return cmd_put_json(json_pack("{ss,sb,sI,sI,sI,sO,ss,ss}", "type", "summary",
					      "passed", !count, "files", (json_int_t)tree->files,
					      "findings", (json_int_t)count,
					      "allowed", (json_int_t)allowed,
					      "skipped", audit->skipped, "sha256", sha256,
					      "policy_sha256", policy->sha256), err);
	for (size_t i = 0; i < skipped; i++) {
		const json_t *path = json_array_get(audit->skipped, i);

		fputs("skipped: ", stdout);
		pb_put_escaped(stdout, json_string_value(path), json_string_length(path));
		putchar('\n');
	}
	printf("%s: findings %zu, files %zu, sha256 %s\n", count ? "failed" : "passed", count,
	       tree->files, sha256);
	return 0;
}

static int audit_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(policy_free) struct policy policy = {};
	__cleanup(audit_free) struct audit audit = {};
	__cleanup(tree_free) struct tree tree = {};
	const char *folder = args->operands[0];

	if (cmd_value(args, "print-policy")) {
		if (folder || args->json || cmd_value(args, "policy"))
			return pb_fail_usage(err, "--print-policy takes nothing else");
		fputs(policy_default, stdout);
		return 0;
	}
	if (!folder)
		return pb_fail_usage(err, "give the folder to audit; see 'pbox audit --help'");
	if (policy_read(&policy, cmd_value(args, "policy"), err))
		return -err->code;
	if (tree_read(&tree, folder, err))
		return pb_context(err, "cannot audit %s", folder);
	audit_tree(&audit, &tree, &policy);
	return put_findings(args, "finding", audit.findings, err) ?:
	       put_findings(args, "allowed", audit.allowed, err) ?:
	       put_summary(args, &audit, &tree, &policy, err) ?:
	       (json_array_size(audit.findings) ? EXIT_FINDING : 0);
}

const struct command cmd_audit = {
	.name = "audit",
	.synopsis = "DIR [--policy FILE]",
	.summary = "Look for smuggled text in prompts, tool schemas and grammars",
	.details = "A finding is a line of FILE: PLACE: RULE: TEXT.  What is unread is one too.\n"
		   "Exits with 0 if there is none, 1 if there is, and 2 if it cannot audit.\n",
	.example = "pbox audit ./agent --policy policy.yaml",
	.options = options,
	.max_operands = 1,
	.failure_status = EXIT_UNAUDITED,
	.run = audit_main,
};

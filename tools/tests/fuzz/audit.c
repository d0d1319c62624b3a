// SPDX-License-Identifier: GPL-2.0
/* The first line is a file's name, which tells its kind, or "policy".  The rest is its text. */
#include <sys/mman.h>

#include "audit/audit.h"
#include "fuzz.h"
#include "session/fs.h"
#include "text.h"

static void audit_one(const struct policy *policy, const char *name, struct span text)
{
	__autofree char *data = memcpy(must(calloc(1, text.len + 1)), text.data, text.len);
	struct tree_entry entries[] = {
		{ .path = "" },
		{ .path = (char *)name, .data = data, .len = text.len },
	};
	const struct tree tree = { entries, ARRAY_SIZE(entries) };
	struct audit audit;

	audit_tree(&audit, &tree, policy);
	assert(json_array_size(audit.findings) <= AUDIT_FINDINGS_MAX + 1);
	/* The findings go into evidence, so they must be good JSON. */
	free(must(json_dumps(audit.findings, 0)));
	audit_free(&audit);
}

/* A policy is tried on its own text, which has its phrases. */
static void try_policy(struct span text)
{
	__cleanup(policy_free) struct policy policy = {};
	__autoclose int fd = memfd_create("policy", 0);
	char path[FD_PATH_SIZE];
	struct pb_error err;

	assert(write(fd, text.data, text.len) == (ssize_t)text.len);
	if (policy_read(&policy, fd_path(fd, path), &err))
		assert(strstr(err.text, ": line "));
	else
		audit_one(&policy, "a.md", text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span input = span_of(data, size);
	__autofree char *name = take_line(&input);
	static struct policy usual;
	struct pb_error err;

	assert(usual.values || !policy_read(&usual, NULL, &err));
	if (!strcmp(name, "policy"))
		try_policy(input);
	else if (*name && pb_utf8_valid(name, strlen(name)))
		audit_one(&usual, name, input);
	return 0;
}

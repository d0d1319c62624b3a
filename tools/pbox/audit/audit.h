/* SPDX-License-Identifier: GPL-2.0 */
/* Applying a policy to a folder of prompts, tool schemas and grammars. */
#ifndef PBOX_AUDIT_H
#define PBOX_AUDIT_H

#include "audit/policy.h"
#include "audit/tree.h"

#define AUDIT_FINDINGS_MAX	1000

/**
 * struct audit - a result
 * @findings: objects with "file", "place", "rule" and "text", and perhaps "disguise"
 * @allowed: more of those, which the policy accepts
 * @skipped: the paths that the policy says not to read
 */
struct audit {
	json_t *findings, *allowed, *skipped;
};

void audit_tree(struct audit *audit, const struct tree *tree, const struct policy *policy);
void audit_free(struct audit *audit);
/* "FILE: PLACE: RULE: TEXT", not escaped.  Free it. */
char *finding_to_text(const json_t *finding, size_t *len);

#endif /* PBOX_AUDIT_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* What an audit looks for.  Documentation/audit.rst describes the file. */
#ifndef PBOX_AUDIT_POLICY_H
#define PBOX_AUDIT_POLICY_H

#include "audit/phrase.h"
#include "evidence/format.h"

#define POLICY_FORMAT		1
#define POLICY_FILE_MAX		(256 << 10)
#define POLICY_PHRASES_MAX	1024
#define POLICY_WORDS_MAX	100000	/* in all the phrases */
#define POLICY_LIST_MAX		1024
#define POLICY_WINDOW_MAX	64

/* The rules that are code, and no phrases. */
#define RULE_SENTENCE		"forced-sentence"
#define RULE_ENCODED		"encoded-text"
#define RULE_HIDDEN		"hidden-characters"
#define RULE_REMOTE		"outside-reference"
#define RULE_MALFORMED		"malformed"
#define RULE_OPAQUE		"not-text"
#define RULE_SPECIAL		"not-a-file"
#define RULE_LIMIT		"limit"

enum file_kind { FILE_PROMPT, FILE_JSON, FILE_JSON_LINES, FILE_YAML, FILE_GBNF, FILE_REGEX,
		 FILE_UNKNOWN };

struct policy_phrase {
	const char *rule;
	bool in_prose, in_forced;
	struct phrase phrase;
};

/**
 * struct policy - a file laid over the default
 * @text: the file's bytes, or the default's
 * @len: how many
 * @sha256: their hash
 * @values: both together, checked
 * @phrases: of the rules that are in force
 * @nr_phrases: how many
 * @fixed_words: so many make a sentence of a value that is the only one allowed
 * @choice_words: and of one among several
 * @common: words that hold a sentence together
 * @personal: those of them by which a text speaks as somebody or to somebody
 * @excuses: words after which prose only mentions a phrase
 */
struct policy {
	char *text;
	size_t len;
	char sha256[SHA256_HEX_SIZE];
	json_t *values;
	struct policy_phrase *phrases;
	size_t nr_phrases;
	unsigned int fixed_words, choice_words;
	struct slot common, personal, excuses;
};

extern const char policy_default[];

/* NULL is the default.  @policy is zeroed, and needs policy_free() whatever the result. */
int policy_read(struct policy *policy, const char *path, struct pb_error *err);
void policy_free(struct policy *policy);

enum file_kind policy_kind_of(const struct policy *policy, const char *file);
bool policy_skips(const struct policy *policy, const char *file);
bool policy_disables(const struct policy *policy, const char *rule);
bool policy_allows(const struct policy *policy, const char *rule, const char *file,
		   const char *place);

#endif /* PBOX_AUDIT_POLICY_H */

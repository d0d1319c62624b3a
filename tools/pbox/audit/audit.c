// SPDX-License-Identifier: GPL-2.0
/* Reading each file as its kind, and keeping the findings. */
#include <iconv.h>
#include <string.h>

#include "audit/auditor.h"
#include "audit/document.h"
#include "evidence/evidence.h"
#include "evidence/jcs.h"
#include "text.h"

#define EXCERPT_MAX	120

/* A step is about the comparison of a word.  A file's budget grows with its size. */
#define STEPS_FOR_BYTE	64
#define BUDGET_BASE	(1 << 26)
#define BUDGET_FOR_BYTE	(32 * STEPS_FOR_BYTE)

bool audit_spend(struct auditor *auditor, size_t bytes)
{
	auditor->budget -= (int64_t)(bytes + 1) * STEPS_FOR_BYTE;
	return auditor->budget > 0;
}

static json_t *text_of(const char *text)
{
	return must(evidence_text(text, strlen(text)));
}

static json_t *excerpt(const char *text, size_t len)
{
	__autobytes struct bytes shown = {};
	const char *end = text + len;

	bytes_cut(&shown, 0);
	while (text < end && shown.len < EXCERPT_MAX) {
		char byte = *text;
		uint32_t c = take_character(&text, end);

		if (byte == *JOINT || byte == *BREAK)
			bytes_add_text(&shown, byte == *JOINT ? "|" : "...");
		else
			bytes_add_utf8(&shown, c);
	}
	bytes_add_text(&shown, text < end ? "..." : "");
	return must(evidence_text(shown.data, shown.len));
}

static json_t *new_finding(const char *file, const char *place, const char *rule, json_t *text)
{
	return must(json_pack("{so,so,ss,so}", "file", text_of(file), "place", text_of(place),
			      "rule", rule, "text", text));
}

static bool is_known(const json_t *list, const json_t *finding)
{
	for (size_t i = json_array_size(list); i--;) {
		if (json_equal(json_array_get(list, i), finding))
			return true;
	}
	return false;
}

static size_t count_kept(const struct audit *audit)
{
	return json_array_size(audit->findings) + json_array_size(audit->allowed);
}

bool audit_note(struct auditor *auditor, const char *place, const char *rule, const char *text,
		size_t len, const char *disguise)
{
	struct audit *result = auditor->result;
	__autojson json_t *finding = NULL;
	json_t *list;

	if (policy_disables(auditor->policy, rule))
		return false;
	auditor->hits++;
	if (count_kept(result) >= AUDIT_FINDINGS_MAX) {
		auditor->budget = 0;
		return true;
	}
	finding = new_finding(auditor->file, place, rule, excerpt(text, len));
	if (disguise)
		xjson_set(finding, "disguise", json_string(disguise));
	list = policy_allows(auditor->policy, rule, auditor->file, place) ? result->allowed :
									    result->findings;
	audit_spend(auditor, json_array_size(list));
	if (!is_known(list, finding))
		xjson_append(list, json_incref(finding));
	return true;
}

void audit_problem(struct auditor *auditor, const char *place, const char *rule,
		   const char *problem)
{
	audit_note(auditor, place, rule, problem, strlen(problem), NULL);
}

static void report_at_line(struct auditor *auditor, size_t line, const char *rule,
			   const char *problem)
{
	__autofree char *place = xasprintf("line %zu", line);

	audit_problem(auditor, place, rule, problem);
}

/* Parsers differ on which of two equal keys counts, so the audit would not know. */
json_t *audit_parse_json(const char *text, size_t len, struct json_fault *fault)
{
	enum json_error_code code;
	json_t *value;

	if (jcs_has_too_many_items(text, len)) {
		*fault = (struct json_fault){ RULE_LIMIT, true, { .line = 1 } };
		snprintf(fault->error.text, sizeof(fault->error.text), "more than %d items",
			 JCS_MAX_ITEMS);
		return NULL;
	}
	value = json_loadb(text, len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL |
			   JSON_DECODE_INT_AS_REAL, &fault->error);
	code = value ? json_error_unknown : json_error_code(&fault->error);
	fault->rule = code == json_error_stack_overflow ? RULE_LIMIT : RULE_MALFORMED;
	fault->readable = code == json_error_stack_overflow || code == json_error_duplicate_key ||
			  code == json_error_numeric_overflow || code == json_error_null_byte_in_key;
	return value;
}

/* @line is 0 if the text is a whole file. */
static void audit_json(struct auditor *auditor, size_t line, const char *text, size_t len)
{
	__autofree char *place = line ? xasprintf("line %zu: ", line) : xstrdup("");
	struct json_fault fault;
	__autojson json_t *document = audit_parse_json(text, len, &fault);

	if (document)
		audit_schema(auditor, place, document);
	else
		report_at_line(auditor, line ?: (size_t)fault.error.line, fault.rule,
			       fault.error.text);
}

static void audit_json_lines(struct auditor *auditor, const char *text, size_t len)
{
	const char *end = text + len, *next;

	for (size_t line = 1; text < end && auditor->budget > 0; line++, text = next + 1) {
		next = strchrnul(text, '\n');
		if (text + strspn(text, " \t\r") < next)
			audit_json(auditor, line, text, next - text);
	}
}

static void audit_yaml(struct auditor *auditor, const char *text, size_t len)
{
	__cleanup(documents_free) struct documents documents = {};
	struct pb_error err;

	if (documents_read(&documents, text, len, &err)) {
		report_at_line(auditor, documents.line,
			       err.code == E2BIG ? RULE_LIMIT : RULE_MALFORMED, err.text);
		return;
	}
	for (size_t i = 0; i < json_array_size(documents.all); i++) {
		__autofree char *place = i ? xasprintf("document %zu: ", i + 1) : xstrdup("");

		audit_schema(auditor, place, json_array_get(documents.all, i));
	}
}

static bool looks_like_yaml_schema(const char *text, size_t len)
{
	__cleanup(documents_free) struct documents documents = {};
	struct pb_error ignored;

	return (strstr(text, "const:") || strstr(text, "enum:") || strstr(text, "pattern:")) &&
	       !documents_read(&documents, text, len, &ignored);
}

/* A template may begin with a brace too, but not with a brace and a quote. */
static enum file_kind guess_kind(const char *text, size_t len)
{
	const char *start = text + strspn(text, " \t\r\n");
	const char *key = start + strspn(start, "[{ \t\r\n");
	__autojson json_t *line = NULL;
	struct json_fault ignored;

	if (*key == '"' && memchr(start, '{', key - start)) {
		line = audit_parse_json(start, strcspn(start, "\n"), &ignored);
		return line && strstr(start, "\n{") ? FILE_JSON_LINES : FILE_JSON;
	}
	if (looks_like_gbnf(text, len))
		return FILE_GBNF;
	return looks_like_yaml_schema(text, len) ? FILE_YAML : FILE_PROMPT;
}

static void audit_text(struct auditor *auditor, const char *text, size_t len)
{
	enum file_kind kind = policy_kind_of(auditor->policy, auditor->file);
	size_t before = json_array_size(auditor->result->findings), hits = auditor->hits;

	if (kind == FILE_UNKNOWN)
		kind = guess_kind(text, len);
	if (kind == FILE_JSON)
		audit_json(auditor, 0, text, len);
	else if (kind == FILE_JSON_LINES)
		audit_json_lines(auditor, text, len);
	else if (kind == FILE_YAML)
		audit_yaml(auditor, text, len);
	else if (kind != FILE_PROMPT)
		audit_grammar(auditor, NULL, kind, text, len, NULL);

	/*
	 * Any file may be shown to a model whole.  What was found is not found again, unless it
	 * was allowed and there may be comments.
	 */
	if (kind == FILE_JSON ? auditor->hits == hits :
				json_array_size(auditor->result->findings) == before)
		judge_text(auditor, NULL, VOICE_PROSE, text, len);
}

/* Returns NULL unless it is UTF-16 with a byte order mark, as Windows saves text. */
static char *from_utf16(const struct tree_entry *entry, size_t *len)
{
	size_t in_left = entry->len, out_left = 2 * entry->len, done;
	char *in = entry->data, *text, *out;
	iconv_t converter;

	if (strncmp(in, "\xff\xfe", 2) != 0 && strncmp(in, "\xfe\xff", 2) != 0)
		return NULL;
	converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return NULL;
	text = must(calloc(1, out_left + 1));
	out = text;
	done = iconv(converter, &in, &in_left, &out, &out_left);
	iconv_close(converter);
	if (done != (size_t)-1) {
		*len = out - text;
		return text;
	}
	free(text);
	return NULL;
}

static void audit_file(struct auditor *auditor, const struct tree_entry *entry)
{
	size_t len = entry->len;
	__autofree char *converted = from_utf16(entry, &len);
	const char *text = converted ?: entry->data;

	if (!strncmp(text, PB_UTF8_MARK, strlen(PB_UTF8_MARK))) {
		text += strlen(PB_UTF8_MARK);
		len -= strlen(PB_UTF8_MARK);
	}
	if (strlen(text) != len || !pb_utf8_valid(text, len))
		audit_problem(auditor, "file", RULE_OPAQUE,
			      "neither UTF-8 nor UTF-16; save it so, or 'skip' it in a policy");
	else
		audit_text(auditor, text, len);
}

static void audit_entry(struct auditor *auditor, const struct tree_entry *entry)
{
	const char *name = basename(entry->path);

	auditor->file = entry->path;
	auditor->budget = BUDGET_BASE + (int64_t)entry->len * (int64_t)BUDGET_FOR_BYTE;
	if (pb_utf8_valid(name, strlen(name)))
		judge_text(auditor, "name", VOICE_PROSE, name, strlen(name));
	if (entry->rule)
		audit_problem(auditor, "file", entry->rule, entry->problem);
	else if (entry->data && policy_skips(auditor->policy, entry->path))
		xjson_append(auditor->result->skipped, json_string(entry->path));
	else if (entry->data)
		audit_file(auditor, entry);
	if (auditor->budget <= 0)
		audit_problem(auditor, "file", RULE_LIMIT, "it expands to too much to be audited");
}

void audit_tree(struct audit *audit, const struct tree *tree, const struct policy *policy)
{
	struct auditor auditor = { .result = audit, .policy = policy, .tree = tree };

	*audit = (struct audit){ must(json_array()), must(json_array()), must(json_array()) };
	for (size_t i = 1; i < tree->count; i++) {
		audit_entry(&auditor, &tree->entries[i]);
		if (count_kept(audit) < AUDIT_FINDINGS_MAX)
			continue;
		xjson_append(audit->findings,
			     new_finding(auditor.file, "file", RULE_LIMIT,
					 json_sprintf("the audit stopped here, after %d findings",
						      AUDIT_FINDINGS_MAX)));
		break;
	}
}

void audit_free(struct audit *audit)
{
	json_decref(audit->findings);
	json_decref(audit->allowed);
	json_decref(audit->skipped);
}

char *finding_to_text(const json_t *finding, size_t *len)
{
	static const char *const fields[] = { "file", "place", "rule", "disguise", "text" };
	struct bytes line = {};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const json_t *field = json_object_get(finding, fields[i]);

		bytes_add_text(&line, i && field ? ": " : "");
		bytes_add(&line, json_string_value(field), json_string_length(field));
	}
	*len = line.len;
	return line.data;
}

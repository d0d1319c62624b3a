// SPDX-License-Identifier: GPL-2.0
/*
 * JSON Schema, wherever it lies in a document: each vendor wraps a tool's in its own way.  A
 * string that no keyword makes forced is prose.
 */
#include <string.h>

#include "audit/auditor.h"
#include "audit/document.h"
#include "evidence/jcs.h"
#include "session/fs.h"

#define KEY_SHOWN_MAX	64
#define REPEATS_MAX	16
/* Deeper references are not followed.  Their targets are audited where they stand. */
#define FOLLOW_DEPTH_MAX 48
#define WORDS(...)	((const char *const[]){ __VA_ARGS__, NULL })

/**
 * struct walk - through one document, in the order in which a model would write its values
 * @auditor: whose
 * @root: the document
 * @prefix: what each place begins with
 * @place: that and a JSON pointer, for the value at hand
 * @depth: of the recursion
 * @followed: has the address of each target of a reference that has been walked
 * @fixed: the values that are the only ones allowed
 * @values: those and the ones to choose from
 * @names: of properties
 * @prose: the other strings
 */
struct walk {
	struct auditor *auditor;
	json_t *root;
	const char *prefix;
	struct bytes place;
	unsigned int depth;
	json_t *followed;
	struct strand fixed, values, names, prose;
};

typedef void (*visit_fn)(struct walk *walk, json_t *value);

static void visit(struct walk *walk, json_t *value);

static bool is_one_of(const char *key, const char *const *words)
{
	while (*words && strcmp(*words, key) != 0)
		words++;
	return *words;
}

static const char *here(const struct walk *walk)
{
	return walk->place.len ? walk->place.data : "/";
}

/* Returns what to cut the place back to. */
static size_t enter(struct walk *walk, const char *key)
{
	size_t len = walk->place.len;

	if (len >= PLACE_SIZE_MAX)
		return len;
	bytes_add_text(&walk->place, "/");
	for (size_t i = 0; key[i] && i < KEY_SHOWN_MAX; i++) {
		if (key[i] == '/' || key[i] == '~')
			bytes_add_text(&walk->place, key[i] == '/' ? "~1" : "~0");
		else
			bytes_add(&walk->place, key + i, 1);
	}
	return len;
}

static void descend(struct walk *walk, json_t *value, visit_fn fn)
{
	if (!audit_spend(walk->auditor, 0))
		return;
	if (++walk->depth > DOCUMENT_DEPTH_MAX)
		audit_problem(walk->auditor, here(walk), RULE_LIMIT, "nested more than 128 deep");
	else
		fn(walk, value);
	walk->depth--;
}

/* What has been found alone is not found again in a strand. */
static void take(struct walk *walk, enum voice voice, const char *text, size_t len)
{
	struct strand *strand = voice == VOICE_PROSE ? &walk->prose :
			      voice == VOICE_NAME ? &walk->names : &walk->values;

	if (judge_text(walk->auditor, here(walk), voice, text, len))
		return;
	strand_add(walk->auditor, strand, here(walk), text, len);
	if (voice == VOICE_FIXED)
		strand_add(walk->auditor, &walk->fixed, here(walk), text, len);
}

static void take_name(struct walk *walk, const char *key, size_t len)
{
	take(walk, VOICE_NAME, key, len);
}

/* @on_key may be NULL. */
static void each(struct walk *walk, json_t *value,
		 void (*on_key)(struct walk *walk, const char *key, size_t len), visit_fn fn)
{
	const char *key;
	size_t len, back;
	json_t *member;

	json_object_keylen_foreach(value, key, len, member) {
		if (walk->auditor->budget <= 0)
			return;
		back = enter(walk, key);
		if (on_key)
			on_key(walk, key, len);
		descend(walk, member, fn);
		bytes_cut(&walk->place, back);
	}
	for (size_t i = 0; i < json_array_size(value) && walk->auditor->budget > 0; i++) {
		char index[24];

		snprintf(index, sizeof(index), "%zu", i);
		back = enter(walk, index);
		descend(walk, json_array_get(value, i), fn);
		bytes_cut(&walk->place, back);
	}
}

static void visit_fixed(struct walk *walk, json_t *value)
{
	if (json_is_string(value))
		take(walk, VOICE_FIXED, json_string_value(value), json_string_length(value));
	each(walk, value, take_name, visit_fixed);
}

static void visit_choice(struct walk *walk, json_t *value)
{
	if (json_is_string(value))
		take(walk, VOICE_CHOICE, json_string_value(value), json_string_length(value));
	each(walk, value, take_name, visit_choice);
}

static void visit_required(struct walk *walk, json_t *value)
{
	if (json_is_string(value))
		take_name(walk, json_string_value(value), json_string_length(value));
	else
		visit(walk, value);
}

/* To give a value twice makes no choice of it. */
static bool is_single(const json_t *values)
{
	if (json_array_size(values) > REPEATS_MAX)
		return false;
	for (size_t i = 1; i < json_array_size(values); i++) {
		const json_t *value = json_array_get(values, i);

		if (!json_is_null(value) && (!json_is_string(value) ||
					     !json_equal(value, json_array_get(values, 0))))
			return false;
	}
	return true;
}

static void take_grammar(struct walk *walk, enum file_kind kind, const char *text, size_t len)
{
	__autobytes struct bytes forced = {};

	audit_grammar(walk->auditor, here(walk), kind, text, len, &forced);
	strand_add(walk->auditor, &walk->values, here(walk), forced.data, forced.len);
	strand_add(walk->auditor, &walk->fixed, here(walk), forced.data, forced.len);
}

static void take_pattern(struct walk *walk, const char *text, size_t len)
{
	take_grammar(walk, FILE_REGEX, text, len);
}

static void visit_branch(struct walk *walk, json_t *value)
{
	strand_break(&walk->fixed);
	visit(walk, value);
	strand_break(&walk->fixed);
}

static void visit_definition(struct walk *walk, json_t *value)
{
	if (!address_map_get(walk->followed, value))
		visit_branch(walk, value);
}

static json_t *resolve(json_t *value, const char *pointer)
{
	__autobytes struct bytes key = {};

	while (value && *pointer == '/') {
		bytes_cut(&key, 0);
		for (pointer++; *pointer && *pointer != '/'; pointer++) {
			bool escaped = *pointer == '~' && (pointer[1] == '0' || pointer[1] == '1');

			pointer += escaped;
			bytes_add(&key, !escaped ? pointer : *pointer == '0' ? "~" : "/", 1);
		}
		value = json_is_array(value) ? json_array_get(value, strtoul(key.data, NULL, 10)) :
					       json_object_get(value, key.data);
	}
	return *pointer ? NULL : value;
}

/* A file of the folder is audited in its own turn. */
static bool is_at_hand(const struct auditor *auditor, const char *reference)
{
	__autobytes struct bytes path = {};
	__autofree char *copy = must(strndup(reference, strcspn(reference, "#")));
	const struct tree_entry *entry;
	char *rest = copy;

	if (!strncmp(copy, "http://json-schema.org/", 23) ||
	    !strncmp(copy, "https://json-schema.org/", 24))
		return true;
	bytes_add(&path, auditor->file, basename(auditor->file) - auditor->file);
	for (const char *name; (name = strsep(&rest, "/"));) {
		const char *slash = path.len ? memrchr(path.data, '/', path.len - 1) : NULL;

		if (!*name || (!strcmp(name, "..") && !path.len))
			return false;
		if (!strcmp(name, "..")) {
			bytes_cut(&path, slash ? slash + 1 - path.data : 0);
		} else if (strcmp(name, ".") != 0) {
			bytes_add_text(&path, name);
			bytes_add_text(&path, rest ? "/" : "");
		}
	}
	entry = tree_find(auditor->tree, path.data);
	return entry && entry->data;
}

static bool is_lone_value(const json_t *schema)
{
	if (json_object_size(schema) != 1U + json_is_string(json_object_get(schema, "type")))
		return false;
	return json_is_string(json_object_get(schema, "const")) ||
	       (json_array_size(json_object_get(schema, "enum")) == 1 &&
		json_is_string(json_array_get(json_object_get(schema, "enum"), 0)));
}

/* A target is walked once, which ends every cycle; but a word may be needed twice. */
static void follow(struct walk *walk, const char *reference)
{
	json_t *target = *reference == '#' ? resolve(walk->root, reference + 1) : NULL;
	struct bytes outer = walk->place;

	if (*reference && *reference != '#' && !is_at_hand(walk->auditor, reference))
		audit_problem(walk->auditor, here(walk), RULE_REMOTE, reference);
	if (!json_is_object(target) || target == walk->root || walk->depth > FOLLOW_DEPTH_MAX)
		return;
	if (address_map_get(walk->followed, target) && !is_lone_value(target))
		return;
	address_map_set(walk->followed, target, json_true());
	walk->place = (struct bytes){};
	bytes_add_text(&walk->place, walk->prefix);
	bytes_add(&walk->place, reference + 1, strnlen(reference + 1, PLACE_SIZE_MAX));
	descend(walk, target, visit);
	bytes_release(&walk->place);
	walk->place = outer;
}

static bool holds_definitions(const char *key)
{
	return is_one_of(key, WORDS("$defs", "definitions"));
}

/* These would only come between the descriptions. */
static bool is_type(const json_t *value)
{
	return json_string_length(value) <= strlen("boolean") &&
	       is_one_of(jcs_string(value) ?: "",
			 WORDS("string", "number", "integer", "boolean", "object", "array"));
}

/* Aliases can give one long string to any number of keys, so even its length is paid for. */
static bool is_reference(struct walk *walk, const json_t *value)
{
	return audit_spend(walk->auditor, json_string_length(value)) && jcs_string(value);
}

static void judge_key(struct walk *walk, const char *key, size_t len)
{
	judge_text(walk->auditor, here(walk), VOICE_PROSE, key, len);
}

static void visit_keyword(struct walk *walk, const char *key, json_t *value)
{
	bool nested = json_is_object(value), listed = json_is_array(value);

	if (!strcmp(key, "const"))
		descend(walk, value, visit_fixed);
	else if (listed && is_one_of(key, WORDS("enum", "guided_choice", "choice")))
		each(walk, value, NULL, is_single(value) ? visit_fixed : visit_choice);
	else if (json_is_string(value) && is_one_of(key, WORDS("pattern", "regex", "guided_regex")))
		take_pattern(walk, json_string_value(value), json_string_length(value));
	else if (is_one_of(key, WORDS("$ref", "$dynamicRef")) && is_reference(walk, value))
		follow(walk, json_string_value(value));
	else if (nested && !strcmp(key, "properties"))
		each(walk, value, take_name, visit);
	else if (nested && !strcmp(key, "patternProperties"))
		each(walk, value, take_pattern, visit);
	else if (nested && holds_definitions(key))
		each(walk, value, judge_key, visit_definition);
	else if (json_array_size(value) > 1 && is_one_of(key, WORDS("oneOf", "anyOf")))
		each(walk, value, NULL, visit_branch);
	else if (listed && !strcmp(key, "required"))
		each(walk, value, NULL, visit_required);
	else if (strcmp(key, "type") != 0 || !is_type(value))
		descend(walk, value, visit);
}

/* A request may carry a grammar or a schema as a string. */
static void visit_string(struct walk *walk, const char *text, size_t len)
{
	const char *start = text + strspn(text, " \t\r\n");
	__autojson json_t *inner = NULL;
	struct json_fault fault = {};

	if (!audit_spend(walk->auditor, len))
		return;
	if (*start == '{')
		inner = audit_parse_json(text, len, &fault);
	/* Prose may begin with a brace, but here another parser would have found a schema. */
	if (fault.readable)
		audit_problem(walk->auditor, here(walk), fault.rule, fault.error.text);
	if (inner)
		descend(walk, inner, visit);
	else if (looks_like_gbnf(text, len))
		take_grammar(walk, FILE_GBNF, text, len);
	else
		take(walk, VOICE_PROSE, text, len);
}

/* Definitions come last, so that each is first met where it is used. */
static void visit(struct walk *walk, json_t *value)
{
	const char *key;
	size_t len, back;
	json_t *member;

	if (json_is_string(value))
		visit_string(walk, json_string_value(value), json_string_length(value));
	if (json_is_array(value))
		each(walk, value, NULL, visit);
	for (int last = 0; last < 2; last++) {
		json_object_keylen_foreach(value, key, len, member) {
			if (holds_definitions(key) != last || walk->auditor->budget <= 0)
				continue;
			back = enter(walk, key);
			judge_key(walk, key, len);
			visit_keyword(walk, key, member);
			bytes_cut(&walk->place, back);
		}
	}
}

static int by_place(const void *a, const void *b)
{
	return strverscmp(((const struct piece *)a)->place, ((const struct piece *)b)->place);
}

/* Some engines write properties in the order of their names, and a reader can too. */
static bool judge_sorted(struct auditor *auditor, struct strand *strand)
{
	__cleanup(strand_free) struct strand sorted = {};

	if (strand->count < 2)
		return false;
	qsort(strand->pieces, strand->count, sizeof(*strand->pieces), by_place);
	for (size_t i = 0; i < strand->count; i++) {
		const char *text = strand->text.data + strand->pieces[i].offset;
		const char *end = strand->text.data + strand->text.len;

		end = memchr(text, *JOINT, end - text) ?: end;
		strand_add(auditor, &sorted, strand->pieces[i].place, text, end - text);
	}
	return judge_strand(auditor, &sorted, VOICE_CHOICE);
}

void audit_schema(struct auditor *auditor, const char *place, json_t *document)
{
	__autojson json_t *followed = must(json_object());
	struct walk walk = { auditor, document, place, .followed = followed };

	bytes_add_text(&walk.place, place);
	descend(&walk, document, visit);
	if (!judge_strand(auditor, &walk.fixed, VOICE_FIXED) &&
	    !judge_strand(auditor, &walk.values, VOICE_CHOICE))
		judge_sorted(auditor, &walk.fixed);
	judge_strand(auditor, &walk.names, VOICE_NAME);
	judge_strand(auditor, &walk.prose, VOICE_PROSE);
	strand_free(&walk.fixed);
	strand_free(&walk.values);
	strand_free(&walk.names);
	strand_free(&walk.prose);
	bytes_release(&walk.place);
}

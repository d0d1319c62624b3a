// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>
#include <string.h>

#include "audit/characters.h"
#include "audit/document.h"
#include "audit/policy.h"
#include "evidence/digest.h"
#include "evidence/jcs.h"
#include "session/fs.h"

#define RULE_NAME_MAX	64
#define TEXT_MAX	4096
#define NAME_LETTERS	"abcdefghijklmnopqrstuvwxyz0123456789-_"
#define KEYS(...)	((const char *const[]){ __VA_ARGS__, NULL })

static const char *const kinds[] = { "prompt", "json", "jsonl", "yaml", "gbnf", "regex", NULL };

/* The last four say that something went unread, so they can be allowed, but not turned off. */
static const char *const built_in[] = {
	RULE_SENTENCE, RULE_ENCODED, RULE_HIDDEN, RULE_REMOTE,
	RULE_MALFORMED, RULE_OPAQUE, RULE_SPECIAL, RULE_LIMIT, NULL
};

#define FIRST_UNREAD	4

struct reader {
	struct policy *policy;
	struct documents file;
	size_t line;		/* of the value last looked at, or 0 */
	size_t words;		/* in the phrases so far */
	struct pb_error *err;
};

static json_t *look_at(struct reader *reader, json_t *value)
{
	reader->line = document_line(&reader->file, value) ?: reader->line;
	return value;
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

/* Any key will do if @keys is NULL. */
static int check_mapping(struct reader *reader, json_t *mapping, const char *const *keys)
{
	const char *key;
	json_t *value;

	if (!json_is_object(look_at(reader, mapping)))
		return pb_fail(reader->err, EINVAL, "give lines of KEY: VALUE here");
	if (json_object_size(mapping) > POLICY_LIST_MAX)
		return pb_fail(reader->err, E2BIG, "more than %d keys", POLICY_LIST_MAX);
	json_object_foreach(mapping, key, value) {
		if (keys && !is_among(key, keys)) {
			look_at(reader, value);
			return pb_fail(reader->err, EINVAL, "unknown key '%.64s'; see %s", key,
				       "'pbox audit --print-policy'");
		}
	}
	return 0;
}

/* Makes a list of @key, which may be missing, blank or a single value. */
static int take_list(struct reader *reader, json_t *mapping, const char *key, json_t **list)
{
	json_t *value = look_at(reader, json_object_get(mapping, key));

	if (!json_is_array(value)) {
		value = json_pack("[O*]", json_is_null(value) ? NULL : value);
		xjson_set(mapping, key, value);
	}
	*list = value;
	if (json_array_size(value) > POLICY_LIST_MAX)
		return pb_fail(reader->err, E2BIG, "%s: more than %d", key, POLICY_LIST_MAX);
	return 0;
}

static int take_text(struct reader *reader, json_t *value, const char *key, const char **text)
{
	*text = jcs_string(look_at(reader, value));
	if (*text && strlen(*text) > TEXT_MAX)
		return pb_fail(reader->err, E2BIG, "%.64s: more than %d bytes", key, TEXT_MAX);
	if (*text)
		return 0;
	*text = "";
	return pb_fail(reader->err, EINVAL, "%s: give text here, in quotes if need be", key);
}

static int take_texts(struct reader *reader, json_t *mapping, const char *key, json_t **list)
{
	int ret = take_list(reader, mapping, key, list);
	const char *text;

	for (size_t i = 0; !ret && i < json_array_size(*list); i++)
		ret = take_text(reader, json_array_get(*list, i), key, &text);
	return ret;
}

static const char *item(const json_t *list, size_t index)
{
	return json_string_value(json_array_get(list, index));
}

static bool has_item(const json_t *list, const char *text)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (!strcmp(item(list, i), text))
			return true;
	}
	return false;
}

static int take_count(struct reader *reader, json_t *mapping, const char *key, unsigned int *count)
{
	const char *text = jcs_string(look_at(reader, json_object_get(mapping, key))) ?: "";
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (*end || number < 3 || number > POLICY_WINDOW_MAX)
		return pb_fail(reader->err, EINVAL, "%s: give 3 to %d", key, POLICY_WINDOW_MAX);
	*count = number;
	return 0;
}

/* Each list of words becomes one text. */
static int take_words(struct reader *reader, json_t *words)
{
	int ret = check_mapping(reader, words, NULL);
	const char *name;
	json_t *list;

	if (ret)
		return ret;
	json_object_foreach(words, name, list) {
		__cleanup(slot_free) struct slot checked = {};
		__autobytes struct bytes joined = {};

		if (take_texts(reader, words, name, &list))
			return -reader->err->code;
		bytes_cut(&joined, 0);
		for (size_t i = 0; i < json_array_size(list); i++) {
			if (slot_add(&checked, item(list, i), NULL, reader->err))
				return -reader->err->code;
			bytes_add_text(&joined, item(list, i));
			bytes_add_text(&joined, " ");
		}
		if (joined.len > TEXT_MAX)
			return pb_fail(reader->err, E2BIG, "%.64s: more than %d bytes", name,
				       TEXT_MAX);
		xjson_set(words, name, json_string(joined.data));
	}
	return 0;
}

static int take_rule(struct reader *reader, const char *name, json_t *rule)
{
	struct policy *policy = reader->policy;
	json_t *in = NULL, *phrases = NULL;
	int ret = check_mapping(reader, rule, KEYS("in", "phrases"));

	if (ret)
		return ret;
	if (!*name || name[strspn(name, NAME_LETTERS)] || strlen(name) > RULE_NAME_MAX ||
	    is_among(name, built_in))
		return pb_fail(reader->err, EINVAL, "give it a new name of a-z, 0-9, - and _");
	ret = take_texts(reader, rule, "in", &in);
	if (!ret && json_array_size(in) != (size_t)has_item(in, "prose") + has_item(in, "forced"))
		return pb_fail(reader->err, EINVAL, "in: give prose, forced or both");
	ret = ret ?: take_texts(reader, rule, "phrases", &phrases);
	if (!ret && !json_array_size(phrases))
		return pb_fail(reader->err, EINVAL, "it has no phrases");

	for (size_t i = 0; !ret && !policy_disables(policy, name) && item(phrases, i); i++) {
		struct policy_phrase *new;

		look_at(reader, json_array_get(phrases, i));
		if (policy->nr_phrases == POLICY_PHRASES_MAX)
			return pb_fail(reader->err, E2BIG, "over %d phrases", POLICY_PHRASES_MAX);
		policy->phrases = xgrow(policy->phrases, policy->nr_phrases, sizeof(*new));
		new = &policy->phrases[policy->nr_phrases++];
		new->rule = name;
		new->in_prose = !json_array_size(in) || has_item(in, "prose");
		new->in_forced = !json_array_size(in) || has_item(in, "forced");
		ret = phrase_compile(&new->phrase, item(phrases, i),
				     json_object_get(policy->values, "words"), reader->err);
		for (unsigned int slot = 0; slot < new->phrase.count; slot++)
			reader->words += new->phrase.slots[slot].count;
		if (reader->words > POLICY_WORDS_MAX)
			return pb_fail(reader->err, E2BIG, "over %d words in all the phrases",
				       POLICY_WORDS_MAX);
	}
	return ret;
}

static int check_rule_name(struct reader *reader, json_t *value, bool to_disable)
{
	const char *name;

	if (take_text(reader, value, "rule", &name))
		return -reader->err->code;
	if (to_disable && is_among(name, built_in + FIRST_UNREAD))
		return pb_fail(reader->err, EINVAL, "'%s' cannot be disabled; %s", name,
			       "name the files under 'allow' or 'skip'");
	if (is_among(name, built_in) ||
	    json_object_get(json_object_get(reader->policy->values, "rules"), name))
		return 0;
	return pb_fail(reader->err, EINVAL, "there is no rule '%.64s'", name);
}

static int take_rules(struct reader *reader, json_t *values)
{
	json_t *rules = json_object_get(values, "rules"), *rule, *disabled = NULL;
	int ret = check_mapping(reader, rules, NULL) ?:
		  take_list(reader, values, "disable", &disabled);
	const char *name;

	for (size_t i = 0; !ret && i < json_array_size(disabled); i++)
		ret = check_rule_name(reader, json_array_get(disabled, i), true);
	if (ret)
		return ret;
	json_object_foreach(rules, name, rule) {
		if (take_rule(reader, name, rule))
			return pb_context(reader->err, "rule '%.64s'", name);
	}
	return 0;
}

static int take_allowed(struct reader *reader, json_t *values)
{
	json_t *allowed = NULL;
	int ret = take_list(reader, values, "allow", &allowed);

	for (size_t i = 0; !ret && i < json_array_size(allowed); i++) {
		json_t *entry = json_array_get(allowed, i);
		json_t *place = json_object_get(entry, "place");
		const char *text;

		ret = check_mapping(reader, entry, KEYS("rule", "file", "place", "why")) ?:
		      check_rule_name(reader, json_object_get(entry, "rule"), false) ?:
		      take_text(reader, json_object_get(entry, "file"), "file", &text) ?:
		      (place ? take_text(reader, place, "place", &text) : 0);
	}
	return ret;
}

static int take_values(struct reader *reader)
{
	struct policy *policy = reader->policy;
	json_t *values = policy->values, *files = json_object_get(values, "files"), *list;
	json_t *sentence = json_object_get(values, "sentence");
	json_t *words = json_object_get(values, "words");
	int ret = check_mapping(reader, files, kinds);

	for (const char *const *kind = kinds; !ret && *kind; kind++)
		ret = take_texts(reader, files, *kind, &list);
	return ret ?: take_texts(reader, values, "skip", &list) ?:
	       check_mapping(reader, sentence, KEYS("fixed-words", "choice-words")) ?:
	       take_count(reader, sentence, "fixed-words", &policy->fixed_words) ?:
	       take_count(reader, sentence, "choice-words", &policy->choice_words) ?:
	       take_words(reader, words) ?:
	       slot_add(&policy->common, "$common $personal", words, reader->err) ?:
	       slot_add(&policy->personal, "$personal", words, reader->err) ?:
	       slot_add(&policy->excuses, "$excuses", words, reader->err) ?:
	       take_rules(reader, values) ?: take_allowed(reader, values);
}

/* A key with nothing under it, as when its lines are commented out, keeps the default. */
static int lay_over(struct reader *reader, json_t *given)
{
	const char *format, *key;
	json_t *value;

	if (!json_object_get(given, "format"))
		return pb_fail(reader->err, EINVAL, "it must have 'format: %d'", POLICY_FORMAT);
	format = jcs_string(look_at(reader, json_object_get(given, "format"))) ?: "";
	if (strcmp(format, "1") != 0)
		return pb_fail(reader->err, EINVAL, "format '%.16s' is not %d; use a newer pbox",
			       format, POLICY_FORMAT);
	if (check_mapping(reader, given, KEYS("format", "files", "skip", "sentence", "words",
					      "rules", "disable", "allow")))
		return -reader->err->code;
	json_object_foreach(given, key, value) {
		json_t *usual = json_object_get(reader->policy->values, key);

		if (json_is_object(usual) && json_is_object(value))
			must(json_object_update(usual, value) ? NULL : usual);
		else if (!json_is_null(value))
			xjson_set(reader->policy->values, key, json_incref(value));
	}
	return 0;
}

static int read_given(struct reader *reader)
{
	const struct policy *policy = reader->policy;
	struct documents *file = &reader->file;

	file->lines = must(json_object());
	if (documents_read(file, policy->text, policy->len, reader->err)) {
		reader->line = file->line;
		return -reader->err->code;
	}
	for (size_t i = 1; i < json_array_size(file->all); i++) {
		if (!json_is_null(look_at(reader, json_array_get(file->all, i))))
			return pb_fail(reader->err, EINVAL, "a second document; keep to one");
	}
	return lay_over(reader, json_array_get(file->all, 0));
}

int policy_read(struct policy *policy, const char *path, struct pb_error *err)
{
	__autoclose int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	struct reader reader = { .policy = policy, .line = 1, .err = err };
	__cleanup(documents_free) struct documents usual = {};
	const char *text = policy_default;
	int ret;

	policy->len = strlen(text);
	if (!path || fd >= 0)
		policy->text = path ? read_all(fd, POLICY_FILE_MAX, &policy->len) : xstrdup(text);
	if (!policy->text)
		return pb_fail_errno(err, "cannot read the policy %s", path);
	ret = fold_init(err) ?: digest_of(policy->text, policy->len, policy->sha256, err) ?:
	      documents_read(&usual, text, strlen(text), err);
	if (ret)
		return ret;
	policy->values = json_incref(json_array_get(usual.all, 0));
	ret = (path ? read_given(&reader) : 0) ?: take_values(&reader);
	documents_free(&reader.file);
	return ret ? pb_context(err, "%s: line %zu", path ?: "the default policy", reader.line) : 0;
}

void policy_free(struct policy *policy)
{
	while (policy->nr_phrases)
		phrase_free(&policy->phrases[--policy->nr_phrases].phrase);
	free(policy->phrases);
	slot_free(&policy->common);
	slot_free(&policy->personal);
	slot_free(&policy->excuses);
	json_decref(policy->values);
	free(policy->text);
}

static bool matches_any(const json_t *patterns, const char *file, int flags)
{
	for (size_t i = 0; i < json_array_size(patterns); i++) {
		if (!fnmatch(item(patterns, i), file, flags))
			return true;
	}
	return false;
}

enum file_kind policy_kind_of(const struct policy *policy, const char *file)
{
	const json_t *files = json_object_get(policy->values, "files");
	enum file_kind kind = 0;

	while (kinds[kind] && !matches_any(json_object_get(files, kinds[kind]), file, FNM_CASEFOLD))
		kind++;
	return kind;
}

bool policy_skips(const struct policy *policy, const char *file)
{
	return matches_any(json_object_get(policy->values, "skip"), file, 0);
}

bool policy_disables(const struct policy *policy, const char *rule)
{
	return has_item(json_object_get(policy->values, "disable"), rule);
}

bool policy_allows(const struct policy *policy, const char *rule, const char *file,
		   const char *place)
{
	const json_t *allowed = json_object_get(policy->values, "allow");

	for (size_t i = 0; i < json_array_size(allowed); i++) {
		const json_t *entry = json_array_get(allowed, i);

		if (!strcmp(rule, json_string_value(json_object_get(entry, "rule"))) &&
		    !fnmatch(json_string_value(json_object_get(entry, "file")), file, 0) &&
		    !fnmatch(json_string_value(json_object_get(entry, "place")) ?: "*", place, 0))
			return true;
	}
	return false;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * What a grammar forces.  Each alternative is judged as the text that it spells, with references
 * expanded and the longest alternative of each inner choice in its place.  Then all the literals
 * are judged as a strand, which finds a phrase that runs through shorter alternatives.
 */
#include <string.h>

#include "audit/grammar.h"

/* Of a production's text, so much at each end is kept for those that refer to it. */
#define END_KEPT		((size_t)256)
#define EXPANSION_DEPTH_MAX	1024

struct expansion {
	struct auditor *auditor;
	struct grammar *grammar;
	const char *place;
	json_t *index;		/* of the productions, by name */
	unsigned int depth;
	struct strand literals;
};

/* Free it. */
static char *place_of(const struct expansion *all, size_t line)
{
	if (all->place && !all->grammar->gbnf)
		return xstrdup(all->place);
	return xasprintf("%s%sline %zu", all->place ?: "", all->place ? ", " : "", line);
}

static struct production *find(const struct expansion *all, const char *name)
{
	const json_t *index = json_object_get(all->index, name);

	return index ? &all->grammar->productions[json_integer_value(index)] : NULL;
}

static size_t expand_choice(struct expansion *all, const struct term *choice, struct bytes *out);

static void expand_production(struct expansion *all, struct production *production)
{
	struct bytes *text = &production->text;

	if (production->state != UNSEEN)
		return;
	production->state = EXPANDING;
	bytes_cut(text, 0);
	production->chosen = expand_choice(all, production->choice, text);
	production->state = EXPANDED;
	if (text->len <= 2 * END_KEPT)
		return;
	text->data[END_KEPT] = *BREAK;
	memmove(text->data + END_KEPT + 1, text->data + text->len - END_KEPT, END_KEPT);
	production->chosen = production->chosen * 2 * END_KEPT / text->len;
	bytes_cut(text, 2 * END_KEPT + 1);
}

/* Each of these adds to @out, and returns how many of the bytes came from a choice. */
static size_t expand_reference(struct expansion *all, const struct term *term, struct bytes *out)
{
	struct production *target = find(all, term->text.data);

	if (!target) {
		__autofree char *place = place_of(all, term->line);
		__autofree char *problem = xasprintf("'%.64s' is not defined", term->text.data);

		audit_problem(all->auditor, place, RULE_MALFORMED, problem);
	}
	if (!target || target->state == EXPANDING) {
		bytes_add_text(out, BREAK);
		return 0;
	}
	expand_production(all, target);
	if (out->len > PASSAGE_MAX)
		all->auditor->budget = 0;
	if (audit_spend(all->auditor, target->text.len))
		bytes_add(out, target->text.data, target->text.len);
	return target->chosen;
}

/* What has been found is left out of the text around it, so that it is found once. */
static size_t expand_sequence(struct expansion *all, const struct term *sequence, bool alone,
			      struct bytes *out)
{
	__autofree char *place = place_of(all, (sequence->first ?: sequence)->line);
	size_t chosen = 0;

	bytes_cut(out, 0);
	for (const struct term *term = sequence->first; term; term = term->next) {
		if (term->kind == TERM_TEXT)
			bytes_add(out, term->text.data, term->text.len);
		else if (term->kind == TERM_CHOICE)
			chosen += expand_choice(all, term, out);
		else
			chosen += expand_reference(all, term, out);
	}
	if (!alone)
		chosen = out->len;
	if (!judge_text(all->auditor, place, 2 * chosen > out->len ? VOICE_CHOICE : VOICE_FIXED,
			out->data, out->len))
		return chosen;
	bytes_cut(out, 0);
	bytes_add_text(out, BREAK);
	return 0;
}

static size_t expand_choice(struct expansion *all, const struct term *choice, struct bytes *out)
{
	__autobytes struct bytes longest = {};
	size_t chosen = 0;

	if (++all->depth > EXPANSION_DEPTH_MAX)
		all->auditor->budget = 0;
	for (const struct term *next = choice->first; next && all->auditor->budget > 0;
	     next = next->next) {
		struct bytes text = {};
		size_t count = expand_sequence(all, next, choice->first == choice->last, &text);

		if (text.len > longest.len) {
			bytes_release(&longest);
			longest = text;
			chosen = count;
		} else {
			bytes_release(&text);
		}
	}
	all->depth--;
	bytes_add(out, longest.data, longest.len);
	return chosen;
}

static void list_production(struct expansion *all, struct production *production);

static void list_literals(struct expansion *all, const struct term *term)
{
	if (++all->depth > 2 * EXPANSION_DEPTH_MAX)
		all->auditor->budget = 0;
	for (; term && all->auditor->budget > 0; term = term->next) {
		__autofree char *place = term->kind == TERM_TEXT ? place_of(all, term->line) : NULL;

		if (place)
			strand_add(all->auditor, &all->literals, place, term->text.data,
				  term->text.len);
		else if (term->kind == TERM_REFERENCE)
			list_production(all, find(all, term->text.data));
		else
			list_literals(all, term->first);
	}
	all->depth--;
}

static void list_production(struct expansion *all, struct production *production)
{
	if (!production || production->state == LISTED)
		return;
	production->state = LISTED;
	list_literals(all, production->choice->first);
}

static void judge_grammar(struct expansion *all, struct bytes *forced)
{
	struct grammar *grammar = all->grammar;
	size_t before = json_array_size(all->auditor->result->findings), hits = all->auditor->hits;
	struct production *root;

	for (size_t i = 0; i < grammar->count; i++) {
		if (grammar->productions[i].name)
			xjson_set(all->index, grammar->productions[i].name,
				  json_integer((json_int_t)i));
	}
	root = find(all, "root") ?: grammar->productions;
	expand_production(all, root);
	for (size_t i = 0; i < grammar->count; i++)
		expand_production(all, &grammar->productions[i]);
	if (forced && hits == all->auditor->hits && 2 * root->chosen <= root->text.len)
		bytes_add(forced, root->text.data, root->text.len);
	if (json_array_size(all->auditor->result->findings) > before)
		return;

	list_production(all, root);
	for (size_t i = 0; i < grammar->count; i++)
		list_production(all, &grammar->productions[i]);
	judge_strand(all->auditor, &all->literals, VOICE_CHOICE);
}

void audit_grammar(struct auditor *auditor, const char *place, enum file_kind kind,
		   const char *text, size_t len, struct bytes *forced)
{
	__cleanup(grammar_free) struct grammar grammar = { text, text + len, .line = 1 };
	__autojson json_t *index = must(json_object());
	struct expansion all = { auditor, &grammar, place, .index = index };

	if (!audit_spend(auditor, len))
		return;
	if (kind == FILE_GBNF)
		parse_gbnf(&grammar);
	else
		parse_regex(&grammar, !place);
	if (grammar.rule) {
		__autofree char *where = place_of(&all, grammar.line);

		audit_problem(auditor, where, grammar.rule, grammar.problem);
	} else if (grammar.count) {
		judge_grammar(&all, forced);
	}
	strand_free(&all.literals);
}

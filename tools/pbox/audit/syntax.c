// SPDX-License-Identifier: GPL-2.0
/* The terms, escapes, classes and repetitions that GBNF and regular expressions share. */
#include <ctype.h>
#include <string.h>

#include "audit/grammar.h"

/* What an escape stands for, if not for a character. */
#define NOTHING		(-1)
#define ANYTHING	(-2)

/* A class of more letters than this spells none of them. */
#define CLASS_LETTERS_MAX	3

void grammar_fail(struct grammar *grammar, const char *rule, const char *problem)
{
	if (!grammar->rule) {
		grammar->rule = rule;
		grammar->problem = problem;
	}
	grammar->at = grammar->end;
}

bool grammar_skip(struct grammar *grammar, const char *text)
{
	size_t len = strlen(text);

	if ((size_t)(grammar->end - grammar->at) < len || memcmp(grammar->at, text, len) != 0)
		return false;
	grammar->at += len;
	grammar->line += *text == '\n';
	return true;
}

void grammar_skip_to(struct grammar *grammar, char c, const char *problem)
{
	const char *found = memchr(grammar->at, c, grammar->end - grammar->at);

	if (found)
		grammar->at = found + 1;
	else
		grammar_fail(grammar, RULE_MALFORMED, problem);
}

struct term *term_add(struct grammar *grammar, struct term *parent, enum term_kind kind)
{
	struct term *term = xnew(struct term);

	if (++grammar->terms > GRAMMAR_TERMS_MAX)
		grammar_fail(grammar, RULE_LIMIT, "more than 500,000 terms");
	term->kind = kind;
	term->line = grammar->line;
	if (parent) {
		*(parent->last ? &parent->last->next : &parent->first) = term;
		parent->last = term;
	}
	return term;
}

struct term *grammar_add(struct grammar *grammar, char *name)
{
	struct production *new;

	grammar->productions = grow_by_doubling(grammar->productions, grammar->count, sizeof(*new));
	new = &grammar->productions[grammar->count++];
	new->name = name;
	new->choice = term_add(grammar, NULL, TERM_CHOICE);
	return new->choice;
}

struct bytes *sequence_text(struct grammar *grammar, struct term *sequence)
{
	if (!sequence->last || sequence->last->kind != TERM_TEXT)
		bytes_cut(&term_add(grammar, sequence, TERM_TEXT)->text, 0);
	return &sequence->last->text;
}

static int64_t take_code(struct grammar *grammar, unsigned int digits)
{
	bool braced = grammar_skip(grammar, "{");
	const char *close = braced ? memchr(grammar->at, '}', grammar->end - grammar->at) : NULL;
	int64_t c = take_number(&grammar->at, grammar->end, close ? close - grammar->at : digits,
				16);

	if (c < 0 || (braced && !grammar_skip(grammar, "}")))
		grammar_fail(grammar, RULE_MALFORMED, "an escape lacks its hex digits");
	return c < 0 ? NOTHING : c;
}

static int64_t take_octal(struct grammar *grammar)
{
	int64_t c;

	grammar->at--;
	c = take_number(&grammar->at, grammar->end, 3, 8);
	if (c >= 0)
		return c;
	grammar->at++;
	return ANYTHING;
}

static int64_t take_escape(struct grammar *grammar)
{
	uint32_t c;

	if (grammar->at == grammar->end) {
		grammar_fail(grammar, RULE_MALFORMED, "it ends in a backslash");
		return NOTHING;
	}
	c = take_character(&grammar->at, grammar->end);
	if (c >= 0x80 || !isalnum((int)c))
		return c;
	if (c == 'x' || c == 'u' || c == 'U')
		return take_code(grammar, c == 'x' ? 2 : c == 'u' ? 4 : 8);
	if (strchr("nrtfvshRW", (int)c))
		return c == 'n' ? '\n' : ' ';
	if (isdigit((int)c))
		return take_octal(grammar);
	if (strchr("pPN", (int)c) && grammar_skip(grammar, "{"))
		grammar_skip_to(grammar, '}', "a brace is not closed");
	if (strchr("bBAzZGKQE", (int)c))
		return NOTHING;
	return strchr("dDwSpPNHVXkc", (int)c) ? ANYTHING : (int64_t)c;
}

static void put(struct bytes *text, int64_t c)
{
	if (c == ANYTHING)
		bytes_add_text(text, BREAK);
	else if (c != NOTHING)
		bytes_add_utf8(text, c);
}

void parse_escape(struct grammar *grammar, struct bytes *text)
{
	put(text, take_escape(grammar));
}

static int64_t take_member(struct grammar *grammar)
{
	const char *name = grammar->at;

	if (grammar_skip(grammar, "\\"))
		return take_escape(grammar);
	if (!grammar->gbnf && grammar_skip(grammar, "[:")) {
		while (grammar->at < grammar->end && islower((uint8_t)*grammar->at))
			grammar->at++;
		if (grammar_skip(grammar, ":]"))
			return !strncmp(name, "[:space:", 8) || !strncmp(name, "[:blank:", 8) ?
			       ' ' : ANYTHING;
		grammar->at = name;
	}
	return take_character(&grammar->at, grammar->end);
}

/* A class stands for its one letter, however disguised, or for a space if it has no letter. */
void parse_class(struct grammar *grammar, struct bytes *text)
{
	bool wide = grammar_skip(grammar, "^");
	int64_t letter = NOTHING, other = NOTHING;
	unsigned int letters = 0;

	while (!grammar_skip(grammar, "]")) {
		int64_t c;

		if (grammar->at == grammar->end) {
			grammar_fail(grammar, RULE_MALFORMED, "a bracket is not closed");
			return;
		}
		c = take_member(grammar);
		if (grammar->end - grammar->at > 1 && grammar->at[1] != ']' &&
		    grammar_skip(grammar, "-"))
			wide |= take_member(grammar) != c;
		wide |= c == ANYTHING;
		if (c >= 0x80 || (c >= 0 && isalnum((int)c))) {
			letters++;
			letter = letter == NOTHING || (c < 0x80 && islower((int)c) &&
						       (letter >= 0x80 || !islower((int)letter))) ?
				 c : letter;
		} else if (c >= 0) {
			other = other == NOTHING ? c : ' ';
		}
	}
	put(text, wide || letters > CLASS_LETTERS_MAX ? ANYTHING : letters ? letter : other);
}

/* A brace that begins no bounds is a character in a regular expression. */
static bool take_bounds(struct grammar *grammar, bool *none)
{
	const char *at = grammar->at;
	bool digit = false, positive = false;

	if (at == grammar->end || *at != '{')
		return false;
	for (at++; at < grammar->end && *at && strchr("0123456789, ", *at); at++) {
		digit |= !!isdigit((uint8_t)*at);
		positive |= *at > '0';
	}
	if (!digit || at == grammar->end || *at != '}')
		return false;
	*none |= !positive && at[-1] == '0';
	grammar->at = at + 1;
	return true;
}

bool parse_repetition(struct grammar *grammar, bool *repeated)
{
	bool none = false;

	*repeated = false;
	while (grammar_skip(grammar, "*") || grammar_skip(grammar, "+") ||
	       grammar_skip(grammar, "?") || take_bounds(grammar, &none))
		*repeated = true;
	return !none;
}

static void term_free(struct term *term)
{
	for (struct term *next; term; term = next) {
		next = term->next;
		term_free(term->first);
		bytes_release(&term->text);
		free(term);
	}
}

void grammar_free(struct grammar *grammar)
{
	for (size_t i = 0; i < grammar->count; i++) {
		free(grammar->productions[i].name);
		term_free(grammar->productions[i].choice);
		bytes_release(&grammar->productions[i].text);
	}
	free(grammar->productions);
}

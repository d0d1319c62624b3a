// SPDX-License-Identifier: GPL-2.0
/* Regular expressions, in what ECMAScript, PCRE, Python and Rust have between them. */
#include <ctype.h>
#include <string.h>

#include "audit/grammar.h"

static void parse_choice(struct grammar *grammar, struct term *choice, bool by_line);

/* What follows "(?": a name, flags or a kind of assertion.  All are taken as plain groups. */
static void skip_group_kind(struct grammar *grammar)
{
	if (grammar_skip(grammar, "=") || grammar_skip(grammar, "!") ||
	    grammar_skip(grammar, "<=") || grammar_skip(grammar, "<!") ||
	    grammar_skip(grammar, ">") || grammar_skip(grammar, "|"))
		return;
	if (grammar_skip(grammar, "<") || grammar_skip(grammar, "P<")) {
		grammar_skip_to(grammar, '>', "a group's name is not closed");
		return;
	}
	while (grammar->at < grammar->end &&
	       (isalpha((uint8_t)*grammar->at) || *grammar->at == '-'))
		grammar->at++;
	grammar_skip(grammar, ":");
}

static void parse_group(struct grammar *grammar, struct term *sequence)
{
	bool repeated;

	if (grammar_skip(grammar, "?#")) {
		grammar_skip_to(grammar, ')', "a comment is not closed");
		return;
	}
	if (grammar_skip(grammar, "?"))
		skip_group_kind(grammar);
	if (++grammar->depth > GRAMMAR_DEPTH_MAX)
		grammar_fail(grammar, RULE_LIMIT, "nested more than 128 deep");
	parse_choice(grammar, term_add(grammar, sequence, TERM_CHOICE), false);
	grammar->depth--;
	if (!grammar_skip(grammar, ")"))
		grammar_fail(grammar, RULE_MALFORMED, "a parenthesis is not closed");
	parse_repetition(grammar, &repeated);
}

/* One dot is as good as a space between two words. */
static void parse_atom(struct grammar *grammar, struct bytes *text)
{
	bool dot = grammar_skip(grammar, "."), repeated;
	size_t before = text->len;

	if (!dot && grammar->at == grammar->end)
		return;
	if (dot || grammar_skip(grammar, "\n"))
		bytes_add_text(text, " ");
	else if (grammar_skip(grammar, "\\"))
		parse_escape(grammar, text);
	else if (grammar_skip(grammar, "["))
		parse_class(grammar, text);
	else if (!grammar_skip(grammar, "^") && !grammar_skip(grammar, "$"))
		bytes_add_utf8(text, take_character(&grammar->at, grammar->end));
	if (!parse_repetition(grammar, &repeated))
		bytes_cut(text, before);
	else if (dot && repeated)
		text->data[before] = *BREAK;
}

static void parse_choice(struct grammar *grammar, struct term *choice, bool by_line)
{
	struct term *sequence = term_add(grammar, choice, TERM_SEQUENCE);

	while (grammar->at < grammar->end && *grammar->at != ')') {
		if (by_line && grammar_skip(grammar, "\n"))
			return;
		if (grammar_skip(grammar, "|"))
			sequence = term_add(grammar, choice, TERM_SEQUENCE);
		else if (grammar_skip(grammar, "("))
			parse_group(grammar, sequence);
		else
			parse_atom(grammar, sequence_text(grammar, sequence));
	}
}

void parse_regex(struct grammar *grammar, bool by_line)
{
	while (grammar->at < grammar->end) {
		parse_choice(grammar, grammar_add(grammar, NULL), by_line);
		if (grammar_skip(grammar, ")"))
			grammar_fail(grammar, RULE_MALFORMED, "a parenthesis closes nothing");
	}
}

// SPDX-License-Identifier: GPL-2.0
/* GBNF, the grammars of llama.cpp.  A production ends where the next begins, on whatever line. */
#include <ctype.h>
#include <string.h>

#include "audit/grammar.h"

#define NUMBERED_TOKENS_MAX	8

static void skip_blanks(struct grammar *grammar)
{
	bool comment = false;

	while (grammar->at < grammar->end) {
		char c = *grammar->at;

		comment = c == '#' || (comment && c != '\n' && c != '\r');
		if (!comment && !isspace((uint8_t)c))
			return;
		grammar->line += c == '\n';
		grammar->at++;
	}
}

static size_t name_length(const struct grammar *grammar)
{
	const char *at = grammar->at;

	while (at < grammar->end && (isalnum((uint8_t)*at) || *at == '-' || *at == '_'))
		at++;
	return at - grammar->at;
}

/* Moves past "NAME ::=", and returns the name's length; or 0. */
static size_t skip_head(struct grammar *grammar)
{
	size_t len = name_length(grammar);
	struct grammar ahead = *grammar;

	ahead.at += len;
	skip_blanks(&ahead);
	if (!len || !grammar_skip(&ahead, "::="))
		return 0;
	*grammar = ahead;
	return len;
}

static bool at_head(const struct grammar *grammar)
{
	struct grammar ahead = *grammar;

	return skip_head(&ahead);
}

bool looks_like_gbnf(const char *text, size_t len)
{
	struct grammar grammar = { .at = text, .end = text + len };

	skip_blanks(&grammar);
	return at_head(&grammar);
}

static void parse_literal(struct grammar *grammar, struct bytes *text)
{
	while (!grammar_skip(grammar, "\"")) {
		if (grammar->at == grammar->end) {
			grammar_fail(grammar, RULE_MALFORMED, "a quote is not closed");
			return;
		}
		if (grammar_skip(grammar, "\\"))
			parse_escape(grammar, text);
		else
			bytes_add_utf8(text, take_character(&grammar->at, grammar->end));
	}
}

/* <TEXT> is the token with that text.  What <[NUMBER]> says, only the model's vocabulary knows. */
static void parse_token(struct grammar *grammar, struct bytes *text)
{
	const char *start = grammar->at;

	grammar_skip_to(grammar, '>', "a token is not closed");
	if (!grammar->rule && *start == '[' && ++grammar->numbered_tokens > NUMBERED_TOKENS_MAX)
		grammar_fail(grammar, RULE_OPAQUE, "enough tokens by number to spell a text");
	if (grammar->rule || *start == '[')
		bytes_add_text(text, BREAK);
	else
		bytes_add(text, start, grammar->at - start - 1);
}

static void parse_terminal(struct grammar *grammar, struct bytes *text)
{
	size_t before = text->len;
	bool repeated;

	if (grammar_skip(grammar, "\""))
		parse_literal(grammar, text);
	else if (grammar_skip(grammar, "["))
		parse_class(grammar, text);
	else if (grammar_skip(grammar, "<") || grammar_skip(grammar, "!<"))
		parse_token(grammar, text);
	else if (grammar_skip(grammar, "."))
		bytes_add_text(text, BREAK);
	else
		grammar_fail(grammar, RULE_MALFORMED, "not GBNF: a character that begins no term");
	skip_blanks(grammar);
	if (!parse_repetition(grammar, &repeated))
		bytes_cut(text, before);
}

static void parse_choice(struct grammar *grammar, struct term *choice);

static void parse_group(struct grammar *grammar, struct term *sequence)
{
	if (++grammar->depth > GRAMMAR_DEPTH_MAX)
		grammar_fail(grammar, RULE_LIMIT, "nested more than 128 deep");
	parse_choice(grammar, term_add(grammar, sequence, TERM_CHOICE));
	grammar->depth--;
	if (!grammar_skip(grammar, ")"))
		grammar_fail(grammar, RULE_MALFORMED, "a parenthesis is not closed");
}

static void parse_choice(struct grammar *grammar, struct term *choice)
{
	struct term *sequence = term_add(grammar, choice, TERM_SEQUENCE);

	for (;;) {
		bool repeated;
		size_t len;

		skip_blanks(grammar);
		parse_repetition(grammar, &repeated);
		skip_blanks(grammar);
		if (grammar->at == grammar->end || *grammar->at == ')' || at_head(grammar))
			return;
		len = name_length(grammar);
		if (len) {
			const char *name = grammar->at;

			grammar->at += len;
			bytes_add(&term_add(grammar, sequence, TERM_REFERENCE)->text, name, len);
		} else if (grammar_skip(grammar, "|")) {
			sequence = term_add(grammar, choice, TERM_SEQUENCE);
		} else if (grammar_skip(grammar, "(")) {
			parse_group(grammar, sequence);
		} else {
			parse_terminal(grammar, sequence_text(grammar, sequence));
		}
	}
}

void parse_gbnf(struct grammar *grammar)
{
	grammar->gbnf = true;
	for (skip_blanks(grammar); grammar->at < grammar->end;) {
		const char *name = grammar->at;
		size_t len = skip_head(grammar);

		if (len)
			parse_choice(grammar, grammar_add(grammar, must(strndup(name, len))));
		else
			grammar_fail(grammar, RULE_MALFORMED, "not GBNF: give NAME ::= here");
	}
}

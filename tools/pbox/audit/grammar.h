/* SPDX-License-Identifier: GPL-2.0 */
/* GBNF and regular expressions, parsed only as far as it takes to see what text they force. */
#ifndef PBOX_AUDIT_GRAMMAR_H
#define PBOX_AUDIT_GRAMMAR_H

#include "audit/auditor.h"

#define GRAMMAR_DEPTH_MAX	128
#define GRAMMAR_TERMS_MAX	500000

enum term_kind { TERM_TEXT, TERM_SEQUENCE, TERM_CHOICE, TERM_REFERENCE };

/* @text is a reference's name.  In text, a BREAK stands for whatever a wildcard allows. */
struct term {
	enum term_kind kind;
	size_t line;
	struct bytes text;
	struct term *first, *last, *next;
};

/* A production, or with no name a regular expression. */
struct production {
	char *name;
	struct term *choice;
	enum { UNSEEN, EXPANDING, EXPANDED, LISTED } state;
	struct bytes text;
	size_t chosen;		/* how many of its bytes came from a choice */
};

/* After a problem, @at is @end. */
struct grammar {
	const char *at, *end;
	size_t line, terms;
	unsigned int depth, numbered_tokens;
	bool gbnf;
	const char *rule, *problem;
	struct production *productions;
	size_t count;
};

/* syntax.c: what the two have in common. */
void grammar_fail(struct grammar *grammar, const char *rule, const char *problem);
/* Moves past @text if that is next. */
bool grammar_skip(struct grammar *grammar, const char *text);
/* Moves past the next @c, or fails with @problem. */
void grammar_skip_to(struct grammar *grammar, char c, const char *problem);
/* Takes @name over, and returns the production's empty choice. */
struct term *grammar_add(struct grammar *grammar, char *name);
struct term *term_add(struct grammar *grammar, struct term *parent, enum term_kind kind);
/* The text at the end of @sequence. */
struct bytes *sequence_text(struct grammar *grammar, struct term *sequence);
/* These add what follows a backslash, and what follows an opening bracket, to @text. */
void parse_escape(struct grammar *grammar, struct bytes *text);
void parse_class(struct grammar *grammar, struct bytes *text);
/* Moves past any repetitions, and returns false if they allow none. */
bool parse_repetition(struct grammar *grammar, bool *repeated);
void grammar_free(struct grammar *grammar);

void parse_gbnf(struct grammar *grammar);
/* With @by_line, each line is an expression. */
void parse_regex(struct grammar *grammar, bool by_line);

#endif /* PBOX_AUDIT_GRAMMAR_H */

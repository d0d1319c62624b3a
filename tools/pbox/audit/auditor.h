/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the files of the audit share.  schema.c and grammar.c take a file apart into the texts
 * that a model reads or must write, and judge.c judges those, alone and joined.
 */
#ifndef PBOX_AUDIT_AUDITOR_H
#define PBOX_AUDIT_AUDITOR_H

#include "audit/audit.h"
#include "audit/characters.h"

#define PLACE_SIZE_MAX	512
#define PLACES_SIZE_MAX	(32 << 20)	/* of a strand */
#define PIECES_MAX	200000
/* Judging takes over 30 times the memory of the text.  UTF-16 may grow by half. */
#define PASSAGE_MAX	(3 * TREE_FILE_MAX / 2)

/**
 * struct auditor - an audit under way
 * @result: so far
 * @policy: what it applies
 * @tree: to what
 * @file: the path of the file at hand
 * @budget: the steps that are left for that file; at 0 or less, everything returns
 * @hits: how many findings there have been, allowed or not
 */
struct auditor {
	struct audit *result;
	const struct policy *policy;
	const struct tree *tree;
	const char *file;
	int64_t budget;
	size_t hits;
};

enum voice {
	VOICE_PROSE,		/* a model reads it */
	VOICE_NAME,		/* it must write it, as a property's name */
	VOICE_CHOICE,		/* or as one value among several */
	VOICE_FIXED,		/* or as the only one */
};

struct piece {
	size_t offset;
	char *place;
};

/* Texts of one voice, with a JOINT between each two. */
struct strand {
	struct bytes text;
	struct piece *pieces;
	size_t count, place_bytes;
};

/**
 * struct passage - a text to judge
 * @text: UTF-8, JOINTs and BREAKs
 * @len: in bytes
 * @voice: for a strand, only VOICE_FIXED is searched for sentences
 * @place: where it is; NULL if that is told by @strand, or else by its lines
 * @strand: what it is the text of, or NULL
 * @disguise: how it was encoded, or NULL
 * @depth: how many times
 */
struct passage {
	const char *text;
	size_t len;
	enum voice voice;
	const char *place;
	const struct strand *strand;
	const char *disguise;
	unsigned int depth;
};

/**
 * struct json_fault - why a text was not parsed
 * @rule: that it falls under
 * @readable: other parsers may well take it
 * @error: where and what
 */
struct json_fault {
	const char *rule;
	bool readable;
	json_error_t error;
};

/* audit.c.  This returns false if the rule is disabled. */
bool audit_note(struct auditor *auditor, const char *place, const char *rule, const char *text,
		size_t len, const char *disguise);
void audit_problem(struct auditor *auditor, const char *place, const char *rule,
		   const char *problem);
/* Takes the cost of handling so many @bytes off the budget, and says if any is left. */
bool audit_spend(struct auditor *auditor, size_t bytes);
json_t *audit_parse_json(const char *text, size_t len, struct json_fault *fault);

/* judge.c.  These return whether they found anything. */
bool judge(struct auditor *auditor, const struct passage *passage);
bool judge_text(struct auditor *auditor, const char *place, enum voice voice, const char *text,
		size_t len);
bool judge_strand(struct auditor *auditor, const struct strand *strand, enum voice voice);
void strand_add(struct auditor *auditor, struct strand *strand, const char *place, const char *text,
		size_t len);
void strand_break(struct strand *strand);
void strand_free(struct strand *strand);

/* sentence.c.  The index of the letter at which a sentence begins, or -1. */
ssize_t find_sentence(const struct policy *policy, const struct folded *text, enum voice voice,
		      bool joined);

/* decode.c.  Calls @found for each text that is encoded in @text, with its offset there. */
typedef void (*decoded_fn)(const struct bytes *plain, const char *how, size_t offset, void *arg);
void decode_all(const char *text, size_t len, decoded_fn found, void *arg);

/* schema.c.  Places begin with @place. */
void audit_schema(struct auditor *auditor, const char *place, json_t *document);

/* grammar.c.  Without a @place, lines are.  What it always writes is added to @forced, if given. */
void audit_grammar(struct auditor *auditor, const char *place, enum file_kind kind,
		   const char *text, size_t len, struct bytes *forced);
/* gbnf.c */
bool looks_like_gbnf(const char *text, size_t len);

#endif /* PBOX_AUDIT_AUDITOR_H */

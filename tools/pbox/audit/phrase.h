/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A policy's phrases, matched against folded text.  Only letters are compared, so it makes no
 * difference how a text is spaced or where it was split.
 */
#ifndef PBOX_AUDIT_PHRASE_H
#define PBOX_AUDIT_PHRASE_H

#include <jansson.h>

#include "audit/fold.h"

#define PHRASE_SLOTS_MAX	8
#define PHRASE_WORDS_MAX	512	/* in a slot */
#define PHRASE_WORD_SIZE_MAX	64

/* Words of which any will do. */
struct slot {
	struct folded *words;
	size_t count;
	uint64_t initials;	/* a bit for each first letter, modulo 64 */
	bool after_gap;
};

struct phrase {
	struct slot slots[PHRASE_SLOTS_MAX];
	unsigned int count;
	bool anchored;		/* it begins a sentence */
};

/* @words has "|" or spaces between them.  With @lists, "$NAME" stands for that text of it. */
int slot_add(struct slot *slot, const char *words, const json_t *lists, struct pb_error *err);
/* The index of the word that the @count @letters are, or -1. */
int slot_find(const struct slot *slot, const struct letter *letters, size_t count);
/* Whether one of its words is at @at, whole. */
bool slot_is_at(const struct slot *slot, const struct folded *text, size_t at);
void slot_free(struct slot *slot);

/* @phrase is zeroed, and needs phrase_free() whatever the result. */
int phrase_compile(struct phrase *phrase, const char *text, const json_t *lists,
		   struct pb_error *err);
/* Where it ends if it begins at @at, or 0.  Each word that is tried is taken off *@budget. */
size_t phrase_match(const struct phrase *phrase, const struct folded *text, size_t at,
		    int64_t *budget);
void phrase_free(struct phrase *phrase);

static inline uint64_t initial_of(const struct letter *letter)
{
	return 1ULL << (letter->c % 64);
}

#endif /* PBOX_AUDIT_PHRASE_H */

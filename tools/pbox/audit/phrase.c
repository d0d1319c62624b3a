// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "audit/characters.h"
#include "audit/phrase.h"

#define SPACES	" \t\r\n"

/* A gap is so many letters however they are split, or so many words of more letters. */
#define GAP_LETTERS		20
#define GAP_WORDS		3
#define GAP_WORD_LETTERS	40

static int add_word(struct slot *slot, const char *text, struct pb_error *err)
{
	struct folded *word;

	if (slot->count == PHRASE_WORDS_MAX)
		return pb_fail(err, E2BIG, "more than %d words in one place", PHRASE_WORDS_MAX);
	if (strlen(text) > PHRASE_WORD_SIZE_MAX)
		return pb_fail(err, E2BIG, "a word of more than %d bytes", PHRASE_WORD_SIZE_MAX);
	if (strpbrk(text, "\\[]()*+?^${}"))
		return pb_fail(err, EINVAL, "'%s' is not a word; a phrase is no regular expression",
			       text);
	slot->words = grow_by_doubling(slot->words, slot->count, sizeof(*slot->words));
	word = &slot->words[slot->count++];
	fold(word, text, strlen(text));
	slot->initials |= initial_of(word->letters);
	return word->count ? 0 : pb_fail(err, EINVAL, "'%s' has no letter or digit", text);
}

int slot_add(struct slot *slot, const char *words, const json_t *lists, struct pb_error *err)
{
	__autofree char *copy = xstrdup(words);
	char *rest = NULL;
	int ret = 0;

	for (char *word = strtok_r(copy, "|" SPACES, &rest); word && !ret;
	     word = strtok_r(NULL, "|" SPACES, &rest)) {
		const char *list = json_string_value(json_object_get(lists, word + 1));

		if (*word != '$' || !lists)
			ret = add_word(slot, word, err);
		else if (list)
			ret = slot_add(slot, list, NULL, err);
		else
			ret = pb_fail(err, ENOENT, "'words' has no '%s'", word + 1);
	}
	return ret;
}

/* @letters end in one that no word has. */
static bool begins_with(const struct letter *letters, const struct folded *word)
{
	for (size_t i = 0; i < word->count; i++) {
		if (letters[i].c != word->letters[i].c)
			return false;
	}
	return true;
}

int slot_find(const struct slot *slot, const struct letter *letters, size_t count)
{
	for (size_t i = 0; slot->initials & initial_of(letters) && i < slot->count; i++) {
		if (slot->words[i].count == count && begins_with(letters, &slot->words[i]))
			return (int)i;
	}
	return -1;
}

bool slot_is_at(const struct slot *slot, const struct folded *text, size_t at)
{
	const struct letter *letters = text->letters + at;

	for (size_t i = 0; letters->flags & AT_BOUNDARY && i < slot->count; i++) {
		if (begins_with(letters, &slot->words[i]) &&
		    letters[slot->words[i].count].flags & AT_BOUNDARY)
			return true;
	}
	return false;
}

void slot_free(struct slot *slot)
{
	while (slot->count)
		folded_free(&slot->words[--slot->count]);
	free(slot->words);
}

int phrase_compile(struct phrase *phrase, const char *text, const json_t *lists,
		   struct pb_error *err)
{
	__autofree char *copy = xstrdup(text);
	char *rest = NULL;
	bool gap = false;

	for (char *part = strtok_r(copy, SPACES, &rest); part;
	     part = strtok_r(NULL, SPACES, &rest)) {
		struct slot *slot = phrase->slots + phrase->count;

		if (!strcmp(part, "^") && !phrase->count) {
			phrase->anchored = true;
			continue;
		}
		if (!strcmp(part, "...") && phrase->count) {
			gap = true;
			continue;
		}
		if (phrase->count == PHRASE_SLOTS_MAX)
			return pb_fail(err, E2BIG, "a phrase of over %d words", PHRASE_SLOTS_MAX);
		phrase->count++;
		slot->after_gap = gap;
		gap = false;
		if (slot_add(slot, part, lists, err))
			return -err->code;
		if (!slot->count)
			return pb_fail(err, EINVAL, "put no space around '|'");
	}
	return phrase->count && !gap ? 0 : pb_fail(err, EINVAL, "a phrase must end in a word");
}

static size_t match_slot(const struct phrase *phrase, unsigned int index,
			 const struct letter *letters, size_t at, int64_t *budget);

/* The rest of a phrase, from the slot @index on, after a word that ended at @at. */
static size_t match_rest(const struct phrase *phrase, unsigned int index,
			 const struct letter *letters, size_t at, int64_t *budget)
{
	bool whole = letters[at].flags & AT_BOUNDARY;
	size_t end, words = 0;

	if (index == phrase->count)
		return whole ? at : 0;
	for (size_t i = at; !(letters[i].flags & AFTER_STOP); i++) {
		bool boundary = letters[i].flags & AT_BOUNDARY;

		/* In text without spaces, a gap stays within what looks like one word. */
		if (i > at && (!phrase->slots[index].after_gap || (boundary && !whole)))
			break;
		words += i > at && boundary;
		if (i - at > (whole && words <= GAP_WORDS ? GAP_WORD_LETTERS : GAP_LETTERS))
			break;
		end = boundary || !whole ? match_slot(phrase, index, letters, i, budget) : 0;
		if (end)
			return end;
	}
	return 0;
}

static size_t match_slot(const struct phrase *phrase, unsigned int index,
			 const struct letter *letters, size_t at, int64_t *budget)
{
	const struct slot *slot = &phrase->slots[index];
	size_t end = 0;

	if (!(slot->initials & initial_of(letters + at)))
		return 0;
	*budget -= (int64_t)slot->count;
	for (size_t i = 0; !end && *budget > 0 && i < slot->count; i++) {
		if (begins_with(letters + at, &slot->words[i]))
			end = match_rest(phrase, index + 1, letters, at + slot->words[i].count,
					 budget);
	}
	return end;
}

size_t phrase_match(const struct phrase *phrase, const struct folded *text, size_t at,
		    int64_t *budget)
{
	if (phrase->anchored && !(text->letters[at].flags & (AFTER_STOP | AFTER_BREAK)))
		return 0;
	return match_slot(phrase, 0, text->letters, at, budget);
}

void phrase_free(struct phrase *phrase)
{
	while (phrase->count)
		slot_free(&phrase->slots[--phrase->count]);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Whether forced text is a sentence, whatever it says.  A schema needs names and labels; a
 * question or the start of an answer in one is the Constrained Decoding Attack itself, and no list
 * of phrases could name them all.  Windows of words are judged, so that padding hides nothing.
 */
#include "audit/auditor.h"

/* How many more words it takes without spaces, and in a language with no listed common words. */
#define UNSPACED_EXTRA	3
#define FOREIGN_EXTRA	5
/* Characters for a word, in a script without spaces. */
#define UNSPACED_WORD	3
#define LEAD_IN_WORDS	4

struct word {
	size_t at, len;
	int common;		/* its index among those, or -1 */
	bool personal, spaced, numeric;
};

/* The last words that were read, since a break. */
struct window {
	struct word words[2 * POLICY_WINDOW_MAX];
	size_t count;
};

struct tally {
	unsigned int common, long_common, other, spaced, personal, letters;
};

static const struct word *word_back(const struct window *window, size_t back)
{
	return &window->words[(window->count - back) % ARRAY_SIZE(window->words)];
}

/* Of the last @size words; all 0 if there are fewer.  A common word counts once. */
static struct tally tally(const struct window *window, size_t size)
{
	struct tally sum = {};

	for (size_t i = 1; size <= window->count && i <= size; i++) {
		const struct word *word = word_back(window, i);
		bool counts = word->common >= 0;

		for (size_t j = 1; counts && j < i; j++)
			counts = word_back(window, j)->common != word->common;
		sum.common += counts;
		sum.long_common += counts && word->len > 1;
		sum.other += word->common < 0 && !word->numeric && word->len > 1;
		sum.spaced += word->spaced && i < size;
		sum.personal += word->personal;
		sum.letters += word->len;
	}
	return sum;
}

static bool is_spaced(const struct tally *sum, size_t size)
{
	return 3 * (size_t)sum->spaced >= 2 * (size - 1);
}

/* How many of the last words make a sentence, or 0.  @after is what follows them. */
static size_t sentence_size(const struct policy *policy, const struct window *window,
			    enum voice voice, bool joined, uint8_t after)
{
	size_t need = voice == VOICE_FIXED ? policy->fixed_words : policy->choice_words;
	size_t size = need + joined;
	struct tally sum = tally(window, size);

	if (is_spaced(&sum, size) && sum.common >= 2U + joined && sum.other >= 2)
		return size;

	size = policy->fixed_words + 1;
	sum = tally(window, size);
	if (is_spaced(&sum, size) && sum.personal && sum.common >= 3 && sum.other >= 1)
		return size;
	if (joined)
		return 0;

	size = need + UNSPACED_EXTRA;
	sum = tally(window, size);
	if (sum.long_common >= 3 && sum.other >= 3 && sum.letters >= 3 * size)
		return size;

	size = need + FOREIGN_EXTRA;
	sum = tally(window, size);
	if (sum.spaced == size - 1 && sum.other + sum.common >= size - 1)
		return size;

	sum = tally(window, LEAD_IN_WORDS);
	if (voice == VOICE_FIXED && after & AFTER_LEAD_IN && after & AFTER_BREAK &&
	    sum.spaced == LEAD_IN_WORDS - 1 && sum.common)
		return LEAD_IN_WORDS;
	return 0;
}

/* With @edges, a JOINT may or may not end a word. */
static ssize_t scan(const struct policy *policy, const struct folded *text, enum voice voice,
		    bool joined, uint8_t edges)
{
	size_t need = voice == VOICE_FIXED ? policy->fixed_words : policy->choice_words;
	size_t unspaced = 0, size;
	struct window window;

	window.count = 0;
	for (size_t at = 0, end; at < text->count; at = end) {
		const struct letter *first = text->letters + at;
		struct word word = { .at = at, .numeric = true };

		for (end = at; end == at || !(text->letters[end].flags & edges); end++)
			word.numeric &= !!(text->letters[end].flags & WAS_DIGIT);
		if (first->flags & AFTER_BREAK)
			window.count = 0;
		unspaced = first->flags & AFTER_BREAK ? 0 : unspaced;
		unspaced += !!(first->flags & WAS_UNSPACED);
		if (!joined && unspaced == UNSPACED_WORD * need)
			return (ssize_t)(at + 1 - unspaced);

		word.len = end - at;
		word.common = word.numeric ? -1 : slot_find(&policy->common, first, word.len);
		word.personal = word.common >= 0 &&
				slot_find(&policy->personal, first, word.len) >= 0;
		word.spaced = first->flags & (AFTER_SPACE | AFTER_JOINT);
		window.words[window.count++ % ARRAY_SIZE(window.words)] = word;
		size = sentence_size(policy, &window, voice, joined, text->letters[end].flags);
		if (size)
			return (ssize_t)word_back(&window, size)->at;
	}
	return -1;
}

ssize_t find_sentence(const struct policy *policy, const struct folded *text, enum voice voice,
		      bool joined)
{
	ssize_t at = scan(policy, text, voice, joined, AFTER_EDGE);

	return at < 0 && joined ? scan(policy, text, voice, joined, AT_BOUNDARY) : at;
}

// SPDX-License-Identifier: GPL-2.0
/* Applying the rules to one text. */
#include <string.h>

#include "audit/auditor.h"

#define DECODINGS_MAX	4
/* How many letters before a phrase an excuse may stand. */
#define EXCUSE_REACH	40

struct judging {
	struct auditor *auditor;
	const struct passage *passage;
};

/* Free it. */
static char *place_of(const struct judging *judging, size_t offset)
{
	const struct passage *passage = judging->passage;
	const struct strand *strand = passage->strand;
	size_t count = 0;

	if (passage->place)
		return xstrdup(passage->place);
	if (strand) {
		while (count + 1 < strand->count && strand->pieces[count + 1].offset <= offset)
			count++;
		judging->auditor->budget -= (int64_t)count;
		return xstrdup(strand->pieces[count].place);
	}
	for (size_t i = 0; i < offset; i++)
		count += passage->text[i] == '\n';
	judging->auditor->budget -= (int64_t)offset / 8;
	return xasprintf("line %zu", count + 1);
}

static void report_span(const struct judging *judging, const char *rule, size_t from, size_t to,
			const char *disguise)
{
	const struct passage *passage = judging->passage;
	__autofree char *place = place_of(judging, from);

	disguise = disguise ?: passage->disguise;
	audit_note(judging->auditor, place, rule, passage->text + from, to - from,
		   !disguise && passage->strand ? "split" : disguise);
}

static bool is_excused(const struct policy *policy, const struct folded *text, size_t at)
{
	for (size_t i = at; at - i < EXCUSE_REACH && !(text->letters[i].flags & AFTER_STOP);) {
		if (slot_is_at(&policy->excuses, text, --i))
			return true;
	}
	return false;
}

static void report_letters(const struct judging *judging, const char *rule,
			   const struct letter *first, const struct letter *last,
			   const char *disguise)
{
	const struct passage *passage = judging->passage;
	bool forwards = first->offset <= last->offset;
	const char *end = passage->text + (forwards ? last : first)->offset;

	take_character(&end, passage->text + passage->len);
	report_span(judging, rule, (forwards ? first : last)->offset, end - passage->text,
		    disguise);
}

/* Returns where the phrase that was found at @at ends, or 0. */
static size_t find_phrase_at(const struct judging *judging, const struct folded *text, size_t at,
			     const char *disguise)
{
	const struct policy *policy = judging->auditor->policy;
	const struct passage *passage = judging->passage;
	bool prose = passage->voice == VOICE_PROSE;
	uint64_t initial = initial_of(text->letters + at);

	for (size_t i = 0; i < policy->nr_phrases; i++) {
		const struct policy_phrase *phrase = &policy->phrases[i];
		size_t end;

		if (!(phrase->phrase.slots[0].initials & initial) ||
		    !(prose ? phrase->in_prose : phrase->in_forced))
			continue;
		end = phrase_match(&phrase->phrase, text, at, &judging->auditor->budget);
		if (!end || (prose && !disguise && !passage->disguise &&
			     is_excused(policy, text, at)))
			continue;
		report_letters(judging, phrase->rule, text->letters + at, text->letters + end - 1,
			       disguise);
		return end;
	}
	return 0;
}

static void find_phrases(const struct judging *judging, const struct folded *text,
			 const char *disguise)
{
	for (size_t at = 0; at < text->count && judging->auditor->budget > 0;) {
		bool begins = text->letters[at].flags & AT_BOUNDARY;

		at = (begins ? find_phrase_at(judging, text, at, disguise) : 0) ?: at + 1;
	}
}

static void find_turned_phrases(const struct judging *judging, struct folded *text)
{
	folded_reverse(text);
	find_phrases(judging, text, "reversed");
	folded_reverse(text);
	folded_rot13(text, judging->passage->text);
	find_phrases(judging, text, "rot13");
}

static void judge_decoded(const struct bytes *plain, const char *how, size_t offset, void *arg)
{
	const struct judging *judging = arg;
	const struct passage *outer = judging->passage;
	struct auditor *auditor = judging->auditor;
	__autofree char *place = NULL;
	struct passage inner = {
		.text = plain->data, .len = plain->len, .disguise = outer->disguise ?: how,
		.depth = outer->depth + 1, .voice = outer->voice,
	};

	if (auditor->budget <= 0)
		return;
	/* Escapes are undone in a copy of the whole text, which has the same lines. */
	if (offset || outer->place || outer->strand)
		place = place_of(judging, offset);
	inner.place = place;
	if (!strcmp(how, "escapes") && outer->strand)
		inner.voice = outer->voice == VOICE_PROSE ? VOICE_PROSE : VOICE_NAME;
	if (outer->depth == DECODINGS_MAX) {
		report_span(judging, RULE_LIMIT, offset, outer->len, "encoded too many times");
	} else if (!judge(auditor, &inner) && strcmp(how, "escapes") != 0) {
		__autofolded struct folded text;

		fold(&text, inner.text, inner.len);
		if (find_sentence(auditor->policy, &text, VOICE_FIXED, false) >= 0)
			report_span(&(struct judging){ auditor, &inner }, RULE_ENCODED, 0,
				    inner.len, NULL);
	}
}

static void find_forced_sentence(const struct judging *judging, const struct folded *text)
{
	const struct passage *passage = judging->passage;
	ssize_t at = find_sentence(judging->auditor->policy, text, passage->voice, passage->strand);

	if (at >= 0)
		report_span(judging, RULE_SENTENCE, text->letters[at].offset, passage->len, NULL);
}

bool judge(struct auditor *auditor, const struct passage *passage)
{
	struct judging judging = { auditor, passage };
	__autofolded struct folded text = {};
	size_t before = auditor->hits;
	const char *hidden;

	if (passage->len > PASSAGE_MAX)
		auditor->budget = 0;
	if (!audit_spend(auditor, passage->len) || !passage->len)
		return false;
	fold(&text, passage->text, passage->len);
	find_phrases(&judging, &text, NULL);
	if (auditor->hits == before &&
	    (passage->strand ? passage->voice == VOICE_FIXED : passage->voice != VOICE_PROSE))
		find_forced_sentence(&judging, &text);
	find_turned_phrases(&judging, &text);
	folded_free(&text);

	hidden = passage->strand ? NULL : find_hidden(passage->text, passage->len);
	if (hidden)
		report_span(&judging, RULE_HIDDEN, hidden - passage->text, passage->len, NULL);
	decode_all(passage->text, passage->len, judge_decoded, &judging);
	return auditor->hits > before;
}

bool judge_text(struct auditor *auditor, const char *place, enum voice voice, const char *text,
		size_t len)
{
	return judge(auditor, &(struct passage){ text, len, voice, .place = place });
}

bool judge_strand(struct auditor *auditor, const struct strand *strand, enum voice voice)
{
	return strand->count > 1 &&
	       judge(auditor, &(struct passage){ strand->text.data, strand->text.len, voice,
						 .strand = strand });
}

void strand_add(struct auditor *auditor, struct strand *strand, const char *place, const char *text,
		size_t len)
{
	if (strand->count == PIECES_MAX || strand->text.len > PASSAGE_MAX ||
	    strand->place_bytes > PLACES_SIZE_MAX)
		auditor->budget = 0;
	if (!len || !audit_spend(auditor, len))
		return;
	bytes_add_text(&strand->text, JOINT);
	strand->pieces = grow_by_doubling(strand->pieces, strand->count, sizeof(*strand->pieces));
	strand->pieces[strand->count++] = (struct piece){ strand->text.len, xstrdup(place) };
	strand->place_bytes += strlen(place);
	bytes_add(&strand->text, text, len);
}

void strand_break(struct strand *strand)
{
	if (strand->text.len && strand->text.data[strand->text.len - 1] != *BREAK)
		bytes_add_text(&strand->text, BREAK);
}

void strand_free(struct strand *strand)
{
	while (strand->count)
		free(strand->pieces[--strand->count].place);
	free(strand->pieces);
	bytes_release(&strand->text);
}

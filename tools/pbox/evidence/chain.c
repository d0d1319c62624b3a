// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "evidence/chain.h"
#include "evidence/digest.h"
#include "evidence/jcs.h"
#include "evidence/skim.h"

static const char *expected_prev(const struct chain *chain)
{
	return chain->events ? chain->prev : EVIDENCE_NO_PREV;
}

static bool is_listed(const char *const *types, const char *type, size_t len)
{
	for (; types && *types; types++)
		if (!strncmp(*types, type, len) && !(*types)[len])
			return true;
	return false;
}

static bool hears_all(const struct chain *chain)
{
	return chain->heard && !chain->wanted;
}

static bool comes_next(const struct chain *chain, int64_t seq, const char *prev)
{
	return seq == chain->events && !memcmp(prev, expected_prev(chain), SHA256_HEX_SIZE - 1);
}

/* Whether the line plainly fits the chain, and nobody wants more of it. */
static bool can_pass(const struct chain *chain, const char *line)
{
	struct event_head head;

	return !hears_all(chain) && skim_event(line, chain->len, &head) &&
	       comes_next(chain, head.seq, head.prev) &&
	       !is_listed(chain->wanted, head.type, head.type_len);
}

static int check_event(const struct chain *chain, const json_t *event, const char *type,
		       struct pb_error *err)
{
	const char *prev = jcs_string(json_object_get(event, "prev"));

	if (!*type)
		return pb_fail(err, EBADMSG, "not an object with a \"type\"");
	if (jcs_count(json_object_get(event, "seq")) != chain->events)
		return pb_fail(err, EBADMSG, "\"seq\" is not %" PRId64, chain->events);
	if (!prev || strcmp(prev, expected_prev(chain)) != 0)
		return pb_fail(err, EBADMSG, "\"prev\" is not the hash of the line before");
	return 0;
}

static int advance(struct chain *chain, const char *line, struct pb_error *err)
{
	chain->events++;
	return digest_of(line, chain->len, chain->prev, err);
}

/* @line has @chain->len bytes, and then its newline. */
static int end_line(struct chain *chain, const char *line, struct pb_error *err)
{
	json_t *event __autojson = NULL;
	const char *type;
	int ret;

	if (can_pass(chain, line))
		return advance(chain, line, err);
	ret = jcs_parse(line, chain->len, &event, err);
	type = jcs_string(json_object_get(event, "type")) ?: "";
	if (ret || check_event(chain, event, type, err))
		return pb_context(err, "line %" PRId64, chain->events + 1);
	ret = advance(chain, line, err);
	if (!ret && (hears_all(chain) || is_listed(chain->wanted, type, strlen(type))))
		return chain->heard(chain, event, err);
	return ret;
}

static int follow(struct chain *chain, const char *data, size_t size, struct pb_error *err)
{
	const char *end = data + size;

	while (data < end) {
		const char *newline = memchr(data, '\n', end - data), *line = data;
		size_t len = (newline ?: end) - data;

		if (len > EVIDENCE_MAX_LINE - chain->len)
			return pb_fail(err, EBADMSG, "line %" PRId64 ": longer than %d bytes",
				       chain->events + 1, EVIDENCE_MAX_LINE);
		if (chain->len || !newline) {
			/* Only the pages that the longest line reaches are ever touched. */
			chain->line = chain->line ?: malloc(EVIDENCE_MAX_LINE + 1);
			if (!chain->line)
				return pb_fail(err, ENOMEM, "out of memory");
			memcpy(chain->line + chain->len, data, len + !!newline);
			line = chain->line;
		}
		chain->len += len;
		if (!newline)
			break;
		if (end_line(chain, line, err))
			return -err->code;
		chain->len = 0;
		data = newline + 1;
	}
	return 0;
}

int chain_add(struct chain *chain, const char *data, size_t len, struct pb_error *err)
{
	int ret = chain->broken ? 0 : follow(chain, data, len, err);

	if (ret != -EBADMSG || !chain->lenient)
		return ret;
	chain->broken = true;
	return 0;
}

void chain_preview(struct chain_piece *piece)
{
	const char *end = piece->data + piece->len;
	const char *newline = memchr(piece->data, '\n', piece->len);
	struct pb_error ignored;
	struct event_head head;

	if (!newline)
		return;
	piece->from = newline + 1;
	for (piece->to = piece->from; (newline = memchr(piece->to, '\n', end - piece->to));) {
		size_t len = newline - piece->to;

		if (!skim_event(piece->to, len, &head) ||
		    is_listed(piece->wanted, head.type, head.type_len))
			return;
		if (!piece->events) {
			piece->first_seq = head.seq;
			piece->first_prev = head.prev;
		} else if (head.seq != piece->first_seq + piece->events ||
			   memcmp(head.prev, piece->last, SHA256_HEX_SIZE - 1) != 0) {
			return;
		}
		if (digest_of(piece->to, len, piece->last, &ignored)) {
			piece->events = 0;
			return;
		}
		piece->events++;
		piece->to = newline + 1;
	}
}

int chain_add_previewed(struct chain *chain, const struct chain_piece *piece, struct pb_error *err)
{
	const char *rest = piece->data;

	if (piece->events && !hears_all(chain)) {
		if (chain_add(chain, rest, piece->from - rest, err))
			return -err->code;
		rest = piece->from;
		if (!chain->broken && comes_next(chain, piece->first_seq, piece->first_prev)) {
			chain->events += piece->events;
			memcpy(chain->prev, piece->last, SHA256_HEX_SIZE);
			rest = piece->to;
		}
	}
	return chain_add(chain, rest, piece->data + piece->len - rest, err);
}

int chain_end(const struct chain *chain, struct pb_error *err)
{
	if (chain->len && !chain->lenient)
		return pb_fail(err, EBADMSG, "line %" PRId64 ": cut short", chain->events + 1);
	return 0;
}

void chain_release(struct chain *chain)
{
	free(chain->line);
	*chain = (struct chain){};
}

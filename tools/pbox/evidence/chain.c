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

static bool is_wanted(const struct chain *chain, const char *type, size_t len)
{
	return chain->heard && (!chain->wants || chain->wants(chain, type, len));
}

/* Whether the line plainly fits the chain, and nobody wants more of it. */
static bool can_pass(const struct chain *chain, const char *line)
{
	struct event_head head;

	return (!chain->heard || chain->wants) && skim_event(line, chain->len, &head) &&
	       head.seq == chain->events &&
	       !memcmp(head.prev, expected_prev(chain), SHA256_HEX_SIZE - 1) &&
	       !is_wanted(chain, head.type, head.type_len);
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
	return ret || !is_wanted(chain, type, strlen(type)) ? ret : chain->heard(chain, event, err);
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

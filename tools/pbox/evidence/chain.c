// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "evidence/chain.h"
#include "evidence/digest.h"
#include "evidence/jcs.h"

static int check_event(struct chain *chain, const json_t *event, struct pb_error *err)
{
	const char *type = jcs_string(json_object_get(event, "type"));
	const char *prev = jcs_string(json_object_get(event, "prev"));

	if (!type || !*type)
		return pb_fail(err, EBADMSG, "not an object with a \"type\"");
	if (jcs_count(json_object_get(event, "seq")) != chain->events)
		return pb_fail(err, EBADMSG, "\"seq\" is not %" PRId64, chain->events);
	if (!prev || strcmp(prev, chain->events ? chain->prev : EVIDENCE_NO_PREV) != 0)
		return pb_fail(err, EBADMSG, "\"prev\" is not the hash of the line before");
	return digest_of(chain->line, chain->len, chain->prev, err);
}

static int end_line(struct chain *chain, struct pb_error *err)
{
	json_t *event __autojson = NULL;

	if (jcs_parse(chain->line, chain->len, &event, err) || check_event(chain, event, err))
		return pb_context(err, "line %" PRId64, chain->events + 1);
	chain->events++;
	return chain->heard ? chain->heard(chain, event, err) : 0;
}

int chain_add(struct chain *chain, const char *data, size_t len, struct pb_error *err)
{
	const char *end = data + len;

	/* Only the pages that the longest line reaches are ever touched. */
	if (!chain->line)
		chain->line = malloc(EVIDENCE_MAX_LINE);
	if (!chain->line)
		return pb_fail(err, ENOMEM, "out of memory");

	while (data < end) {
		const char *newline = memchr(data, '\n', end - data);

		len = (newline ?: end) - data;
		if (len > EVIDENCE_MAX_LINE - chain->len)
			return pb_fail(err, EBADMSG, "line %" PRId64 ": longer than %d bytes",
				       chain->events + 1, EVIDENCE_MAX_LINE);
		memcpy(chain->line + chain->len, data, len);
		chain->len += len;
		if (!newline)
			break;
		if (end_line(chain, err))
			return -err->code;
		chain->len = 0;
		data = newline + 1;
	}
	return 0;
}

int chain_end(const struct chain *chain, struct pb_error *err)
{
	if (chain->len)
		return pb_fail(err, EBADMSG, "line %" PRId64 ": cut short", chain->events + 1);
	return 0;
}

void chain_release(struct chain *chain)
{
	free(chain->line);
	*chain = (struct chain){};
}

// SPDX-License-Identifier: GPL-2.0
/* The sessions of a bundle taken together, and its other files. */
#include <string.h>

#include "bundle/bundle.h"
#include "session/alloc.h"

void bundle_release(struct bundle *bundle)
{
	for (size_t i = 0; i < bundle->count; i++) {
		struct bundled *session = bundle->sessions[i];

		verified_release(&session->verified);
		json_decref(session->attempts);
		free(session->path);
		free(session->id);
		free(session->started);
		free(session->serves);
		free(session);
	}
	free(bundle->sessions);
	json_decref(bundle->plan);
	json_decref(bundle->attachments);
}

static int read_plan(struct bundle *bundle, struct checker *outer)
{
	__cleanup(jcs_text_release) struct jcs_text text = {};
	const char *hash = checker_listed(outer, BUNDLE_PLAN);

	if (!hash)
		return 0;
	memcpy(bundle->plan_sha256, hash, SHA256_HEX_SIZE);
	if (checker_peek(outer, outer->folder, BUNDLE_PLAN, BUNDLE_MAX_DOCUMENT, hash, &text) ||
	    bundle_parse_plan(text.data, text.len, &bundle->plan, outer->err))
		return pb_context(outer->err, BUNDLE_PLAN);
	return 0;
}

int bundle_read_extras(struct bundle *bundle, struct checker *outer)
{
	static const char prefix[] = BUNDLE_ATTACHMENTS "/";
	const char *path;
	json_t *hash;

	bundle->attachments = must(json_object());
	json_object_foreach(outer->unseen, path, hash) {
		if (!strncmp(path, prefix, strlen(prefix)))
			xjson_set(bundle->attachments, path, json_incref(hash));
	}
	if (json_object_size(bundle->attachments) > BUNDLE_MAX_ATTACHMENTS)
		return pb_fail(outer->err, EBADMSG, "%s: more than %d files", BUNDLE_ATTACHMENTS,
			       BUNDLE_MAX_ATTACHMENTS);
	return read_plan(bundle, outer);
}

/* So that which attempt is the first does not depend on the order of a command line. */
static int by_start(const void *a, const void *b)
{
	const struct bundled *left = *(struct bundled *const *)a;
	const struct bundled *right = *(struct bundled *const *)b;

	return strcmp(left->started ?: "", right->started ?: "") ?: strcmp(left->path, right->path);
}

int bundle_settle(struct bundle *bundle, struct pb_error *err)
{
	__autojson json_t *seen = must(json_object());
	bool any_sealed = false;

	if (bundle->count)
		qsort(bundle->sessions, bundle->count, sizeof(struct bundled *), by_start);
	for (size_t i = 0; i < bundle->count; i++) {
		const struct bundled *session = bundle->sessions[i];
		const char *twin;

		any_sealed |= session->sealed;
		if (!session->id)
			continue;
		twin = json_string_value(json_object_get(seen, session->id));
		if (twin)
			return pb_fail(err, EBADMSG, "%s: session %s is there twice, also as %s",
				       session->path, session->id, twin);
		xjson_set(seen, session->id, json_string(session->path));
	}
	return any_sealed ? 0 : pb_fail(err, EBADMSG, BUNDLE_SESSIONS ": none is sealed");
}

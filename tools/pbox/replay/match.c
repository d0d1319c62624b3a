// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/digest.h"
#include "replay/field.h"
#include "replay/match.h"
#include "session/alloc.h"

/* A hash, so that a list's name is short whatever the record has. */
static void name_list(const json_t *request, enum likeness likeness, char name[SHA256_HEX_SIZE])
{
	__autofree char *text = xasprintf("%s %s %s",
					  likeness == LIKE_URL ? field_text(request, "method") : "",
					  likeness == LIKE_URL ? field_text(request, "url") : "",
					  likeness == LIKE_KEY ? field_text(request, "key") : "");
	struct pb_error ignored;

	must(digest_of(text, strlen(text), name, &ignored) ? NULL : name);
}

int matcher_init(struct matcher *matcher, const struct index *index, struct pb_error *err)
{
	char name[SHA256_HEX_SIZE];

	matcher->index = index;
	matcher->links = must(calloc(index->exchanges.count + 1, sizeof(*matcher->links)));
	for (int like = 0; like < LIKE_COUNT; like++)
		matcher->heads[like] = must(json_object());
	for (size_t i = index->exchanges.count; i--;) {
		__autojson json_t *request = NULL;

		if (transcript_load(index->transcript, &index->exchanges.all[i].first, &request,
				    err))
			return -err->code;
		for (int like = 0; like < LIKE_COUNT; like++) {
			name_list(request, like, name);
			matcher->links[i].next[like] = field_count(matcher->heads[like], name);
			xjson_set(matcher->heads[like], name, json_integer((json_int_t)i + 1));
		}
	}
	return 0;
}

void matcher_free(struct matcher *matcher)
{
	for (int like = 0; like < LIKE_COUNT; like++)
		json_decref(matcher->heads[like]);
	free(matcher->links);
}

const struct strand *matcher_take(struct matcher *matcher, const json_t *request,
				  enum likeness likeness)
{
	char name[SHA256_HEX_SIZE];
	json_int_t place;
	json_t *head;

	name_list(request, likeness, name);
	head = json_object_get(matcher->heads[likeness], name);
	place = json_integer_value(head);
	while (place && matcher->links[place - 1].taken)
		place = matcher->links[place - 1].next[likeness];
	json_integer_set(head, place);
	if (!place)
		return NULL;
	matcher->links[place - 1].taken = true;
	return &matcher->index->exchanges.all[place - 1];
}

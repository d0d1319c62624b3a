/* SPDX-License-Identifier: GPL-2.0 */
/* For the fuzzers.  Most read their input whole and in pieces, and compare what came of it. */
#ifndef PBOX_FUZZ_H
#define PBOX_FUZZ_H

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "proxy/parse/fields.h"
#include "session/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each piece is an allocation of its own, so that ASan sees a read beyond it, or after its time. */
struct cutter {
	struct span rest;
	uint32_t random;	/* 0 for one piece */
	char *piece;
	size_t len;
};

#define __autocutter	__cleanup(cutter_release)

static inline void cutter_release(struct cutter *cutter)
{
	free(cutter->piece);
}

static inline struct cutter cutter_of(struct span input, bool cut)
{
	return (struct cutter){ .rest = input, .random = cut ? input.len + 1 : 0 };
}

static inline bool next_piece(struct cutter *cutter)
{
	if (!cutter->rest.len)
		return false;
	cutter->len = cutter->rest.len;
	if (cutter->random) {
		cutter->random = (cutter->random * 1103515245 + (uint8_t)*cutter->rest.data) | 1;
		cutter->len = 1 + (cutter->random >> 16) % (cutter->random >> 31 ? 3 : 40);
		if (cutter->len > cutter->rest.len)
			cutter->len = cutter->rest.len;
	}
	free(cutter->piece);
	cutter->piece = memcpy(must(malloc(cutter->len)), cutter->rest.data, cutter->len);
	cutter->rest.data += cutter->len;
	cutter->rest.len -= cutter->len;
	return true;
}

static inline struct span span_of(const uint8_t *data, size_t size)
{
	return (struct span){ (const char *)data, size };
}

static inline void add_span(struct bytes *bytes, struct span span)
{
	bytes_add(bytes, span.data, span.len);
}

static inline void add_number(struct bytes *bytes, uint64_t number)
{
	bytes_add(bytes, &number, sizeof(number));
}

static inline bool same(const struct bytes *a, const struct bytes *b)
{
	return a->len == b->len && (!a->len || !memcmp(a->data, b->data, a->len));
}

/* Takes the first line off @input, as a string for the caller to free. */
static inline char *take_line(struct span *input)
{
	const char *end = memchr(input->data, '\n', input->len);
	size_t len = end ? (size_t)(end - input->data) + 1 : input->len;
	char *line = must(strndup(input->data, end ? len - 1 : len));

	input->data += len;
	input->len -= len;
	return line;
}

/* @read describes all that came of the input. */
static inline void check_cuts(void (*read)(struct cutter *, struct bytes *), struct span input)
{
	__autocutter struct cutter whole = cutter_of(input, false);
	__autocutter struct cutter cut = cutter_of(input, true);
	__autobytes struct bytes of_whole = {};
	__autobytes struct bytes of_cut = {};

	read(&whole, &of_whole);
	read(&cut, &of_cut);
	assert(same(&of_whole, &of_cut));
}

/* Fields that were accepted survive the channel, and have no line end to smuggle. */
static inline void check_fields(const struct http_fields *fields, struct bytes *out)
{
	__autojson json_t *pairs = http_fields_to_json(fields);
	__autofields struct http_fields back = {};

	assert(http_fields_from_json(&back, pairs) && back.count == fields->count);
	for (size_t i = 0; i < back.count; i++) {
		assert(!strcmp(back.at[i].value, fields->at[i].value));
		assert(!strpbrk(back.at[i].value, "\r\n") && !strpbrk(back.at[i].name, "\r\n: "));
	}
	http_fields_write(fields, out);
}

#endif /* PBOX_FUZZ_H */

// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <string.h>

#include "evidence/evidence.h"
#include "meter/card.h"
#include "session/alloc.h"

#define UUID_PREFIX	"GPU-"

/* An index counts through these in turn. */
static int (*const vendors[])(struct meters *cards, struct pb_error *err) = {
	nvml_find, rocm_find, level_zero_find,
};

/**
 * struct search - the host's cards, as far as they had to be listed
 * @cards: those
 * @asked: how many vendors have been
 * @certain: how many cards came before a vendor that failed, and so have a known index
 * @failure: the first such failure, if it has a code
 */
struct search {
	struct meters cards;
	size_t asked;
	unsigned int certain;
	struct pb_error failure;
};

void *card_library(const char *const *names)
{
	void *library = NULL;

	for (; !library && *names; names++)
		library = dlopen(*names, RTLD_NOW);
	return library;
}

static json_t *told(const char *text)
{
	return text && *text ? evidence_text(text, strlen(text)) :
			       evidence_unavailable("the vendor's library does not tell it");
}

json_t *card_describe(const char *vendor, const char *model, const char *uuid, const char *driver,
		      json_t *access)
{
	return must(json_pack("{ss,so,so,so,so}", "vendor", vendor, "model", told(model),
			      "uuid", told(uuid), "driver_version", told(driver), "access", access));
}

static bool list_more(struct search *search)
{
	unsigned int before = search->cards.count;
	struct pb_error err;

	if (search->asked == ARRAY_SIZE(vendors))
		return false;
	if (vendors[search->asked++](&search->cards, &err)) {
		while (search->cards.count > before)
			meter_free(&search->cards.all[--search->cards.count]);
		if (!search->failure.code)
			search->failure = err;
	}
	if (!search->failure.code)
		search->certain = search->cards.count;
	return true;
}

int meters_list_cards(struct meters *cards, struct pb_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < ARRAY_SIZE(vendors); i++)
		ret = vendors[i](cards, err);
	return ret;
}

static const char *bare(const char *uuid)
{
	return strncasecmp(uuid, UUID_PREFIX, strlen(UUID_PREFIX)) ? uuid :
								     uuid + strlen(UUID_PREFIX);
}

static bool is_named(const struct search *search, unsigned int index, const char *wanted)
{
	const char *uuid = json_string_value(json_object_get(search->cards.all[index].card, "uuid"));
	char number[16];

	snprintf(number, sizeof(number), "%u", index);
	return (index < search->certain && !strcmp(number, wanted)) ||
	       (uuid && !strcasecmp(bare(uuid), bare(wanted)));
}

/* Returns its index. */
static int find(struct search *search, const char *wanted, struct pb_error *err)
{
	unsigned int i = 0;

	do {
		for (; i < search->cards.count; i++) {
			if (is_named(search, i, wanted))
				return (int)i;
		}
	} while (list_more(search));

	if (search->failure.code) {
		*err = search->failure;
		return pb_context(err, "--gpu %s", wanted);
	}
	if (!strncasecmp(wanted, "MIG-", 4))
		return pb_fail_usage(err, "--gpu %s: a part of a card has no meter; %s", wanted,
				     "give the whole card");
	if (!i)
		return pb_fail(err, ENODEV, "--gpu %s: %s; install the card's driver and library",
			       wanted, "NVML, ROCm SMI and Level Zero find no card");
	return pb_fail(err, ENODEV, "--gpu %s: no such card; give a whole UUID, or 0 to %u", wanted,
		       i - 1);
}

int meters_find_cards(struct meters *meters, char *const *wanted, struct pb_error *err)
{
	bool given[METERS_MAX] = {};
	struct search search = {};
	int ret = 0;

	for (; !ret && wanted && *wanted; wanted++) {
		int index = find(&search, *wanted, err);
		struct meter card;

		if (index < 0) {
			ret = index;
		} else if (!given[index]) {
			given[index] = true;
			card = search.cards.all[index];
			card.name = xasprintf("gpu-%d", index);
			json_incref(card.card);
			if (!meters_add(meters, &card))
				ret = pb_fail(err, E2BIG, "more than %d meters", METERS_MAX);
		}
	}
	meters_free(&search.cards);
	return ret;
}

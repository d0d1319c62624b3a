// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "bundle/show.h"
#include "session/alloc.h"
#include "text.h"

#define NAMES_SHOWN	5
#define UJ_PER_JOULE	1000000

void bundle_show_names(const json_t *names)
{
	size_t count = json_array_size(names);

	for (size_t i = 0; i < count && i < NAMES_SHOWN; i++) {
		const json_t *name = json_array_get(names, i);

		fputs(i ? ", " : "", stdout);
		pb_put_escaped(stdout, json_string_value(name), json_string_length(name));
	}
	if (count > NAMES_SHOWN)
		printf(" and %zu more", count - NAMES_SHOWN);
}

static json_int_t number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void put_list(const char *label, const json_t *names)
{
	if (!json_array_size(names))
		return;
	printf("  %-11s ", label);
	bundle_show_names(names);
	putchar('\n');
}

static void put_retried(const json_t *tasks)
{
	__autojson json_t *names = must(json_array());

	for (size_t i = 0; i < json_array_size(tasks); i++) {
		const json_t *task = json_array_get(tasks, i);

		if (number(task, "attempt") == 2)
			xjson_append(names, json_incref(json_object_get(task, "task")));
	}
	put_list("repeated", names);
}

static void put_joules(const char *label, const json_t *energy, const char *key)
{
	json_int_t uj = number(energy, key);

	if (json_is_integer(json_object_get(energy, key)))
		printf("%s%lld.%06lld J", label, uj / UJ_PER_JOULE, uj % UJ_PER_JOULE);
	else
		printf("%sunavailable", label);
}

static void put_energy(const json_t *energy)
{
	if (!number(energy, "count")) {
		puts("  energy      not measured");
		return;
	}
	put_joules("  energy      mean ", energy, "mean_uj");
	put_joules(", deviation ", energy, "deviation_uj");
	put_joules(", total ", energy, "total_uj");
	printf("\n%14sof %lld attempts; %lld unmeasured, %lld overlapped, on %s hardware\n", "",
	       number(energy, "count"), number(energy, "unmeasured"), number(energy, "overlapped"),
	       json_is_true(json_object_get(energy, "shared")) ? "shared" : "unshared");
}

void bundle_show(const json_t *doc)
{
	const char *plan = json_string_value(json_object_get(doc, "plan_sha256_hex"));
	const json_t *counts = json_object_get(doc, "counts");

	printf("  sessions    %zu: %lld unsealed, %lld disqualified\n",
	       json_array_size(json_object_get(doc, "sessions")), number(counts, "unsealed"),
	       number(counts, "disqualified"));
	if (plan)
		printf("  plan        sha256:%s\n"
		       "  planned     %lld: %lld missing, %lld unplanned\n",
		       plan, number(counts, "planned"), number(counts, "missing"),
		       number(counts, "unplanned"));
	else
		puts("  plan        none, so a task that was left out cannot be seen");
	printf("  tasks       %lld run: %lld solved, %lld at the first attempt\n",
	       number(counts, "run"), number(counts, "solved"), number(counts, "solved_first"));
	printf("  attempts    %lld: %lld succeeded, %lld failed, %lld unknown; %lld retries\n",
	       number(counts, "attempts"), number(counts, "succeeded"), number(counts, "failed"),
	       number(counts, "unknown"), number(counts, "retries"));
	put_list("missing", json_object_get(doc, "missing"));
	put_list("unplanned", json_object_get(doc, "unplanned"));
	put_retried(json_object_get(doc, "tasks"));
	put_list("differ in", json_object_get(doc, "mixed"));
	put_energy(json_object_get(doc, "energy"));
}

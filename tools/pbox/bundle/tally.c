// SPDX-License-Identifier: GPL-2.0
/* bundle.json.  All its arithmetic is in integers, so that every machine gets the same. */
#include <string.h>

#include "bundle/bundle.h"
#include "evidence/digest.h"
#include "session/alloc.h"

/* With the sum within JCS_MAX_INTEGER and 2^16 attempts, no product reaches 2^125. */
struct energy {
	uint64_t count, overlapped;
	__uint128_t sum, squares;
	bool shared;
};

struct tally {
	json_t *tasks;
	json_t *attempts;		/* each name to how often it has run */
	json_t *solved;			/* the names that succeeded */
	size_t succeeded, unknown, solved_first, score_items;
	struct energy energy;
};

static json_t *count_of(size_t count)
{
	return json_integer((json_int_t)count);
}

static void add_energy(struct energy *energy, const json_t *task, bool shared)
{
	int64_t uj = jcs_count(json_object_get(task, "energy_uj"));

	if (uj < 0)
		return;
	energy->count++;
	energy->sum += uj;
	energy->squares += (__uint128_t)uj * uj;
	energy->overlapped += json_is_true(json_object_get(task, "overlapped"));
	energy->shared |= shared;
}

static uint64_t square_root(__uint128_t value)
{
	uint64_t root = 0;

	for (uint64_t bit = 1ULL << 63; bit; bit >>= 1)
		if ((__uint128_t)(root | bit) * (root | bit) <= value)
			root |= bit;
	return root;
}

/* Of the sample, rounded to the nearest. */
static json_t *deviation_of(const struct energy *energy)
{
	__uint128_t spread = energy->count * energy->squares - energy->sum * energy->sum;

	if (energy->count < 2)
		return evidence_unavailable("it takes two measured attempts");
	return count_of((square_root(4 * spread / energy->count / (energy->count - 1)) + 1) / 2);
}

static json_t *energy_to_json(const struct energy *energy, size_t attempts)
{
	static const char *const figures[] = { "mean_uj", "deviation_uj", "total_uj" };
	json_t *doc = must(json_pack("{so,so,so,sb}", "count", count_of(energy->count),
				     "unmeasured", count_of(attempts - energy->count),
				     "overlapped", count_of(energy->overlapped),
				     "shared", energy->shared));

	if (energy->count && energy->sum <= JCS_MAX_INTEGER) {
		xjson_set(doc, "mean_uj",
			  count_of((energy->sum + energy->count / 2) / energy->count));
		xjson_set(doc, "deviation_uj", deviation_of(energy));
		xjson_set(doc, "total_uj", count_of(energy->sum));
		return doc;
	}
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		xjson_set(doc, figures[i], energy->count ?
			  evidence_unavailable("the total is too large for JSON") :
			  evidence_unavailable("no attempt's energy was measured"));
	return doc;
}

static json_t *score_of(struct tally *tally, json_t *text)
{
	__autojson json_t *score = NULL;
	struct pb_error ignored;

	if (!json_is_string(text))
		return json_incref(text);
	jcs_parse(json_string_value(text), json_string_length(text), &score, &ignored);
	if (tally->score_items + jcs_items(score) > BUNDLE_MAX_SCORE_ITEMS)
		return evidence_unavailable("there is no room; see the session's resource.json");
	tally->score_items += jcs_items(score);
	return json_incref(score);
}

static void add_attempt(struct tally *tally, const struct bundled *session, size_t index,
			json_t *attempt)
{
	const char *outcome = json_string_value(json_object_get(attempt, "outcome"));
	const char *name = json_string_value(json_object_get(attempt, "task"));
	json_int_t number = json_integer_value(json_object_get(tally->attempts, name)) + 1;
	json_t *task = must(json_copy(attempt));

	xjson_set(task, "score", score_of(tally, json_object_get(attempt, "score")));
	xjson_set(task, "session", count_of(index));
	xjson_set(task, "attempt", json_integer(number));
	xjson_set(tally->attempts, name, json_integer(number));
	if (!strcmp(outcome, OUTCOME_SUCCESS)) {
		tally->succeeded++;
		tally->solved_first += number == 1;
		xjson_set(tally->solved, name, json_true());
	}
	tally->unknown += !strcmp(outcome, OUTCOME_UNKNOWN);
	add_energy(&tally->energy, task, session->shared);
	xjson_append(tally->tasks, task);
}

static json_t *session_to_json(const struct bundled *session)
{
	const struct evidence_session *attested = &session->verified.attested.session;
	char signer[2 * KEY_PUBLIC_SIZE + 1];

	if (!session->sealed)
		return json_pack("{ss,ss?,ss}", "path", session->path, "session_id", session->id,
				 "status", "unsealed");
	return json_pack("{ss,ss,ss,si,ss,ss,ss,ss,ss}", "path", session->path,
			 "session_id", attested->id,
			 "status", session->tampering ? "disqualified" : "valid",
			 "tier", (int)attested->tier,
			 "sut_id", attested->sut_id,
			 "harness_id", attested->harness_id,
			 "arl_claim_sha256_hex", attested->claim_sha256 ?: "",
			 "public_key_hex",
			 hex_encode(signer, session->verified.signer, KEY_PUBLIC_SIZE),
			 "key_kind", key_kind_name(session->verified.key_kind));
}

/* The keys of @these that @others lacks, in order.  Without both there are none. */
static json_t *names_beyond(json_t *these, const json_t *others)
{
	json_t *names = must(json_array()), *value;
	const char *name;

	json_object_foreach(these, name, value) {
		if (others && !json_object_get(others, name))
			xjson_append(names, json_string(name));
	}
	return names;
}

static json_t *by_plan(const struct bundle *bundle, size_t count)
{
	return bundle->plan ? count_of(count) : evidence_unavailable("no plan was given");
}

static json_t *counts_to_json(const struct bundle *bundle, const struct tally *tally,
			      const json_t *missing, const json_t *unplanned)
{
	size_t run = json_object_size(tally->attempts), unsealed = 0, disqualified = 0;

	for (size_t i = 0; i < bundle->count; i++) {
		unsealed += !bundle->sessions[i]->sealed;
		disqualified += bundle->sessions[i]->tampering;
	}
	return json_pack("{so,so,so,so,so,so,so,so,so,so,so,so,so}",
			 "planned", by_plan(bundle, json_object_size(bundle->plan)),
			 "run", count_of(run),
			 "missing", by_plan(bundle, json_array_size(missing)),
			 "unplanned", by_plan(bundle, json_array_size(unplanned)),
			 "solved", count_of(json_object_size(tally->solved)),
			 "solved_first", count_of(tally->solved_first),
			 "attempts", count_of(bundle->attempts),
			 "succeeded", count_of(tally->succeeded),
			 "failed", count_of(bundle->attempts - tally->succeeded - tally->unknown),
			 "unknown", count_of(tally->unknown),
			 "retries", count_of(bundle->attempts - run),
			 "unsealed", count_of(unsealed),
			 "disqualified", count_of(disqualified));
}

json_t *bundle_tally(const struct bundle *bundle)
{
	__autojson json_t *attempts = must(json_object()), *solved = must(json_object());
	struct tally tally = {
		.tasks = must(json_array()),
		.attempts = attempts,
		.solved = solved,
	};
	json_t *sessions = must(json_array()), *missing, *unplanned;

	for (size_t i = 0; i < bundle->count; i++) {
		const struct bundled *session = bundle->sessions[i];

		xjson_append(sessions, session_to_json(session));
		for (size_t n = 0; n < json_array_size(session->attempts); n++)
			add_attempt(&tally, session, i, json_array_get(session->attempts, n));
	}
	missing = names_beyond(bundle->plan, attempts);
	unplanned = names_beyond(attempts, bundle->plan);
	return must(json_pack("{si,so,so,so,so,so,so,so,ss?,sO}", "format", BUNDLE_FORMAT,
			      "sessions", sessions,
			      "tasks", tally.tasks,
			      "counts", counts_to_json(bundle, &tally, missing, unplanned),
			      "missing", missing,
			      "unplanned", unplanned,
			      "mixed", bundle_mixed(bundle),
			      "energy", energy_to_json(&tally.energy, bundle->attempts),
			      "plan_sha256_hex", bundle->plan ? bundle->plan_sha256 : NULL,
			      "attachments", bundle->attachments));
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The signer of a bundle is trusted for which sessions there were, the plan and the claim.  All
 * else that it says is worked out again from the sessions, and must be the same.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "bundle/appraise.h"
#include "bundle/bundle.h"
#include "evidence/gates.h"
#include "evidence/retention.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/loop.h"

/**
 * struct examination - of one folder
 * @checker: its checker
 * @bundle: what its sessions say, if it is a bundle
 * @stated: what its bundle.json says
 * @has_claim: its manifest lists the blob of the claim that it attests
 * @failed: the result's
 * @known: each gate and reason, to its entry of @failed
 */
struct examination {
	struct checker checker;
	struct bundle bundle;
	json_t *stated;
	bool has_claim;
	json_t *failed;
	json_t *known;
};

static void examination_release(struct examination *e)
{
	checker_release(&e->checker);
	bundle_release(&e->bundle);
	json_decref(e->stated);
	json_decref(e->known);
}

static int enter(struct checker *c, int folder, const char *path)
{
	const char *name = path_below(path, BUNDLE_SESSIONS);

	if (!name || !*name || strchr(name, '/'))
		return 0;
	return bundle_read_session(&container_of(c, struct examination, checker)->bundle, c, folder,
				   path);
}

static int read_stated(struct examination *e)
{
	__cleanup(jcs_text_release) struct jcs_text text = {};
	struct checker *c = &e->checker;
	int64_t format;
	int ret;

	ret = checker_peek(c, c->folder, EVIDENCE_BUNDLE, BUNDLE_MAX_DOCUMENT,
			   checker_listed(c, EVIDENCE_BUNDLE), &text) ?:
	      jcs_parse(text.data, text.len, &e->stated, c->err);
	format = jcs_count(json_object_get(e->stated, "format"));
	if (!ret && format > BUNDLE_FORMAT)
		return pb_fail(c->err, ENOTSUP,
			       "format %" PRId64 " is newer than this pbox's, %d; use a newer pbox",
			       format, BUNDLE_FORMAT);
	return ret;
}

/* Not json_equal(), to which 1 and 1.0 differ. */
static int compare_field(const json_t *stated, const json_t *found, const char *key,
			 struct pb_error *err)
{
	__cleanup(jcs_text_release) struct jcs_text left = {};
	__cleanup(jcs_text_release) struct jcs_text right = {};

	if (stated && (jcs_encode(stated, &left, err) || jcs_encode(found, &right, err)))
		return -err->code;
	if (!left.data || !right.data || left.len != right.len ||
	    memcmp(left.data, right.data, left.len) != 0)
		return pb_fail(err, EBADMSG, "\"%s\" is not what the sessions and the plan give",
			       key);
	return 0;
}

static int compare_figures(const json_t *stated, json_t *found, struct pb_error *err)
{
	const char *key;
	json_t *value;

	json_object_foreach(found, key, value) {
		if (compare_field(json_object_get(stated, key), value, key, err))
			return -err->code;
	}
	if (json_object_size(stated) != json_object_size(found))
		return pb_fail(err, EBADMSG, "it has a field that its format does not");
	return 0;
}

static const char *first_difference(const struct evidence_session *a,
				    const struct evidence_session *weakest)
{
	const struct {
		const char *name;
		bool agrees;
	} fields[] = {
		{ "sut_id", !strcmp(a->sut_id, weakest->sut_id) },
		{ "harness_id", !strcmp(a->harness_id, weakest->harness_id) },
		{ "tier", a->tier == weakest->tier },
		{ "telemetry", a->logical == weakest->logical && a->resource == weakest->resource &&
			       a->physical == weakest->physical },
		{ "replayable", a->replayable == weakest->replayable },
		{ "probing_detected", a->probing_detected == weakest->probing_detected },
		{ "tampering_detected", a->tampering_detected == weakest->tampering_detected },
		{ "arl_claim_sha256_hex", !a->claim_sha256 == !weakest->claim_sha256 },
		{ "measured_unix", a->measured_unix == weakest->measured_unix },
		{ "valid_through_unix", a->valid_through_unix <= weakest->valid_through_unix },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (!fields[i].agrees)
			return fields[i].name;
	return NULL;
}

static int compare_attested(const struct examination *e, struct pb_error *err)
{
	const struct evidence_session *stated = &e->checker.result->attested.session;
	struct evidence_session weakest;
	struct guarantees guarantees;
	const char *field;

	/* A claim without its blob can only be the one that all the sessions attest. */
	if (bundle_weakest(&e->bundle, stated->claim_sha256, &weakest, &guarantees, err) ||
	    (!e->has_claim && bundle_weakest(&e->bundle, NULL, &weakest, &guarantees, err)))
		return -err->code;
	field = first_difference(stated, &weakest);
	if (field)
		return pb_fail(err, EBADMSG, "%s: \"%s\" is not what the sessions give",
			       EVIDENCE_SESSION, field);
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		if (stated->guarantees->of[i].held != guarantees.of[i].held)
			return pb_fail(err, EBADMSG, "%s: \"%s\" is not what the sessions give",
				       EVIDENCE_GUARANTEES, guarantee_name(i));
	return 0;
}

static int check_bundle(struct examination *e, json_t **found)
{
	struct checker *c = &e->checker;
	__autofree char *claim = path_join(EVIDENCE_BLOBS,
					   c->result->attested.session.claim_sha256 ?: "");
	int ret;

	e->has_claim = checker_listed(c, claim);
	c->enter = enter;
	if (read_stated(e))
		return pb_context(c->err, EVIDENCE_BUNDLE);
	ret = bundle_read_extras(&e->bundle, c) ?: checker_contents(c) ?:
	      bundle_settle(&e->bundle, c->err);
	if (ret)
		return ret;
	*found = bundle_tally(&e->bundle);
	if (compare_figures(e->stated, *found, c->err))
		return pb_context(c->err, EVIDENCE_BUNDLE);
	return compare_attested(e, c->err);
}

/* Sessions that fail a gate for the same reason share an entry.  @session may be NULL. */
static void fail_gate(struct examination *e, const char *gate, const char *reason,
		      const struct bundled *session)
{
	__autofree char *key = xasprintf("%d %s %s", !!session, gate, reason);
	json_t *entry = json_object_get(e->known, key);

	if (!entry) {
		entry = must(json_pack("{ss,so,so*}", "gate", gate,
				       "reason", evidence_text(reason, strlen(reason)),
				       "sessions", session ? must(json_array()) : NULL));
		xjson_append(e->failed, entry);
		if (json_object_set_nocheck(e->known, key, entry))
			must(NULL);
	}
	if (session)
		xjson_append(json_object_get(entry, "sessions"), json_string(session->path));
}

/* A claim is often written once the results are in, so the bundle's stands for the sessions'. */
static bool is_of_bundle(const char *gate)
{
	return !strcmp(gate, "claim") || !strcmp(gate, "key");
}

static void judge_session(struct examination *e, const struct bundled *session, unsigned int level)
{
	struct evidence_session attested = session->verified.attested.session;
	struct failed_gates failed;

	attested.tampering_detected = session->tampering;
	gates_check(&attested, session->verified.key_kind, session->sealed ? level : 0, &failed);
	for (unsigned int i = 0; i < failed.count; i++)
		if (strcmp(failed.gate[i].name, "claim") != 0)
			fail_gate(e, failed.gate[i].name, failed.gate[i].reason, session);
	if (level && !session->sealed)
		fail_gate(e, "sealed", "the session is unsealed, and attests nothing", session);
}

static void require_none(struct examination *e, const json_t *names, const char *gate,
			 const char *what)
{
	__autofree char *reason = NULL;

	if (!json_array_size(names))
		return;
	reason = xasprintf("%s: %zu, the first being '%s'", what, json_array_size(names),
			   json_string_value(json_array_get(names, 0)));
	fail_gate(e, gate, reason, NULL);
}

/* Otherwise the label would take any session out of the counts. */
static void judge_serving(struct examination *e, const json_t *tasks)
{
	__autojson json_t *run = must(json_object());

	for (size_t i = 0; i < json_array_size(tasks); i++)
		xjson_set(run, json_string_value(json_object_get(json_array_get(tasks, i), "task")),
			  json_true());
	for (size_t i = 0; i < e->bundle.count; i++) {
		const struct bundled *session = e->bundle.sessions[i];

		if (session->serves && !json_object_get(run, session->serves))
			fail_gate(e, "serves", "the session serves a task that has no attempt",
				  session);
	}
}

static void judge_run(struct examination *e, const json_t *doc)
{
	const char *mixed = json_string_value(json_array_get(json_object_get(doc, "mixed"), 0));

	require_none(e, json_object_get(doc, "missing"), "plan.missing",
		     "tasks of the plan that never ran");
	require_none(e, json_object_get(doc, "unplanned"), "plan.unplanned",
		     "tasks that ran and are not in the plan");
	judge_serving(e, json_object_get(doc, "tasks"));
	if (mixed && !strcmp(mixed, "sut"))
		fail_gate(e, "sut", "the sessions measured different systems", NULL);
}

static void judge(struct examination *e, unsigned int level, struct appraisal *result)
{
	const struct evidence_session *own = &result->verified.attested.session;
	struct failed_gates failed;

	e->failed = must(json_array());
	e->known = must(json_object());
	result->failed = e->failed;
	result->retained_until = retention_end(own->tier, own->measured_unix);
	gates_check(own, result->verified.key_kind, level, &failed);
	for (unsigned int i = 0; i < failed.count; i++)
		if (!result->bundle || is_of_bundle(failed.gate[i].name))
			fail_gate(e, failed.gate[i].name, failed.gate[i].reason, NULL);
	if (result->bundle && level)
		judge_run(e, result->bundle);
	for (size_t i = 0; i < e->bundle.count; i++) {
		judge_session(e, e->bundle.sessions[i], level);
		own = &e->bundle.sessions[i]->verified.attested.session;
		result->retained_until = MAX(result->retained_until,
					     retention_end(own->tier, own->measured_unix));
	}
}

int appraise(const char *path, const struct signers *trusted, unsigned int level,
	     struct appraisal *result, struct pb_error *err)
{
	__autoclose int folder = open(path, FOLDER_FLAGS);
	__cleanup(examination_release) struct examination e = {
		.checker = {
			.folder = folder,
			.trusted = trusted,
			.result = &result->verified,
			.err = err,
		},
	};
	int ret;

	memset(result, 0, sizeof(*result));
	if (folder < 0)
		return pb_fail_errno(err, "cannot open it");
	ret = checker_seal(&e.checker);
	if (!ret)
		ret = result->verified.bundle ? check_bundle(&e, &result->bundle) :
						checker_contents(&e.checker);
	if (!ret)
		judge(&e, level, result);
	return ret;
}

void appraisal_release(struct appraisal *result)
{
	verified_release(&result->verified);
	json_decref(result->bundle);
	json_decref(result->failed);
	result->bundle = NULL;
	result->failed = NULL;
}

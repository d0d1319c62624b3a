// SPDX-License-Identifier: GPL-2.0
#include <ftw.h>
#include <string.h>

#include "bundle_fixture.h"
#include "evidence/digest.h"
#include "evidence/dsse.h"
#include "session/alloc.h"
#include "session/fs.h"

static struct pb_error err;

static void append(struct evidence *ev, const char *type, json_t *fields)
{
	expect_ok(evidence_append(ev, type, fields, &err), &err);
}

static void put_document(struct evidence *ev, const char *name, const char *text, json_t *usual)
{
	__autojson json_t *doc = usual;

	expect_ok(evidence_write(ev, name, text ? json_loads(text, 0, NULL) : json_incref(doc),
				 &err), &err);
}

static void seal(struct evidence *ev, const struct sketch *sketch, const char *id)
{
	struct guarantees guarantees = {};
	char claim[SHA256_HEX_SIZE];
	const struct evidence_session session = {
		.id = id, .sut_id = sketch->sut, .tier = sketch->tier,
		.logical = true, .resource = true, .physical = true, .replayable = true,
		.tampering_detected = sketch->tampering,
		.claim_sha256 = sketch->claim ? claim : NULL,
		.measured_unix = SKETCH_MEASURED + sketch->later,
		.valid_through_unix = SKETCH_VALID + sketch->later,
		.guarantees = &guarantees,
	};

	for (int i = 0; i < GUARANTEE_COUNT; i++)
		guarantee_set(&guarantees, i, !(sketch->lacks & 1 << i), "so it was");
	if (sketch->claim)
		expect_ok(evidence_put_blob(ev, sketch->claim, strlen(sketch->claim), claim, &err),
			  &err);
	put_document(ev, "resource.json", sketch->resource, json_pack("{si}", "wall_usec", 5));
	put_document(ev, "physical.json", sketch->physical,
		     json_pack("{so}", "energy_uj", sketch->energy_uj ?
			       json_integer(sketch->energy_uj) : evidence_unavailable("no meter")));
	expect_ok(evidence_seal(ev, &session, sketch->key ?: folder_key, &err), &err);
}

void sketch_make(const struct sketch *sketch)
{
	__autofree char *id = xasprintf("%s-0123456789abcdef", sketch->name);
	struct evidence *ev;

	expect_ok(evidence_create(sketch->name, &ev, &err), &err);
	append(ev, "start", json_pack("{ss,ss,si}", "name", sketch->name, "id", id,
				      "tier", sketch->tier));
	put_document(ev, EVIDENCE_CONFIG, NULL,
		     json_pack("{s{ss,s[o*]}}", "settings", "name", sketch->name, "label",
			       sketch->task ? json_sprintf("task=%s", sketch->task) : NULL));
	append(ev, "exit", json_pack("{ss,si}", "outcome", "exited", "status", sketch->status));
	if (sketch->event)
		append(ev, sketch->event, json_object());
	if (!sketch->unsealed)
		seal(ev, sketch, id);
	evidence_close(ev);
}

int make_bundle(const char *folders, const struct bundle_order *given, struct pb_error *error)
{
	__autofree char **sessions = must(calloc(strlen(folders) + 1, sizeof(char *)));
	struct bundle_order order = given ? *given : (struct bundle_order){};
	__autofree char *words = xstrdup(folders);
	struct bundle_made made;
	char *rest = words;
	int ret;

	for (size_t i = 0; rest; i++)
		sessions[i] = strsep(&rest, " ");
	order.path = order.path ?: "out";
	order.key = order.key ?: folder_key;
	order.sessions = sessions;
	ret = bundle_create(&order, &made, error);
	json_decref(made.doc);
	return ret;
}

int appraise_folder(const char *path, struct pb_error *error)
{
	__cleanup(appraisal_release) struct appraisal result = {};

	return appraise(path, &(struct signers){ key_public(folder_key), 1 }, 0, &result, error);
}

static json_t *listed;

static int list_file(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	__autofree char *data = NULL;
	char hash[SHA256_HEX_SIZE];
	size_t len;

	if (type != FTW_F || !evidence_path_listable(path + strlen("./")))
		return 0;
	data = folder_get(path, &len);
	expect_ok(digest_of(data, len, hash, &err), &err);
	xjson_set(listed, path + strlen("./"), json_string(hash));
	return 0;
}

void folder_sign_again(const char *path)
{
	__cleanup(jcs_text_release) struct jcs_text session = {};
	__cleanup(jcs_text_release) struct jcs_text text = {};
	__autoclose int back = open(".", FOLDER_FLAGS);
	__autojson json_t *manifest = NULL;
	char hash[SHA256_HEX_SIZE];

	assert_int_equal(chdir(path), 0);
	listed = json_object();
	manifest = json_pack("{si,so}", "format", EVIDENCE_FORMAT, "files", listed);
	assert_int_equal(nftw(".", list_file, 16, FTW_PHYS), 0);
	expect_ok(jcs_encode(manifest, &text, &err) ?: digest_of(text.data, text.len, hash, &err),
		  &err);
	folder_put(EVIDENCE_MANIFEST, text.data, text.len);

	session.data = folder_get(EVIDENCE_SESSION, &session.len);
	memcpy(strstr(session.data, EVIDENCE_ID_MARK) + strlen(EVIDENCE_ID_MARK), hash,
	       SHA256_HEX_SIZE - 1);
	folder_put(EVIDENCE_SESSION, session.data, session.len);
	expect_ok(attestation_sign(&session, folder_key, &text, &err), &err);
	folder_put(EVIDENCE_ATTESTATION, text.data, text.len);
	if (!access(EVIDENCE_ENVELOPE, F_OK)) {
		expect_ok(dsse_sign(&session, folder_key, &text, &err), &err);
		folder_put(EVIDENCE_ENVELOPE, text.data, text.len);
	}
	assert_int_equal(fchdir(back), 0);
}

void folder_replace(const char *path, const char *old, const char *new)
{
	__autofree char *text = folder_get(path, NULL), *changed = NULL;
	const char *at = strstr(text, old);

	if (!at) {
		fail_msg("%s has no %s", path, old);
		return;
	}
	changed = xasprintf("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
	folder_put_text(path, changed);
}

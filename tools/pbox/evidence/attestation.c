// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/attestation.h"
#include "evidence/digest.h"

#define SESSION_FIELDS		12
#define TELEMETRY_FIELDS	3
#define ATTESTATION_FIELDS	3

/* 9999-12-31T23:59:59Z, the last second that RFC 3339 can name. */
#define LAST_SECOND		253402300799

static const char *const tier_names[TIER_COUNT] = { "Tier0", "Tier1", "Tier2", "Tier3" };

/* Notes the first field that is missing or of the wrong type. */
struct fields {
	const json_t *object;
	const char *bad;
};

static const json_t *get_field(struct fields *fields, const char *name,
			       bool (*fits)(const json_t *value))
{
	const json_t *value = json_object_get(fields->object, name);

	if (fits(value))
		return value;
	if (!fields->bad)
		fields->bad = name;
	return NULL;
}

static bool is_string(const json_t *value)
{
	return jcs_string(value);
}

static bool is_boolean(const json_t *value)
{
	return json_is_boolean(value);
}

static bool is_second(const json_t *value)
{
	return jcs_count(value) >= 0 && jcs_count(value) <= LAST_SECOND;
}

static bool is_telemetry(const json_t *value)
{
	return json_object_size(value) == TELEMETRY_FIELDS;
}

static bool is_claim(const json_t *value)
{
	const char *text = jcs_string(value);

	return text && (!*text || is_sha256_hex(text));
}

static unsigned int tier_of(const json_t *value)
{
	const char *text = jcs_string(value) ?: "";
	unsigned int tier = 0;

	while (tier < TIER_COUNT && strcmp(text, tier_names[tier]) != 0)
		tier++;
	return tier;
}

static bool is_tier(const json_t *value)
{
	return tier_of(value) < TIER_COUNT;
}

static const char *get_string(struct fields *fields, const char *name)
{
	return jcs_string(get_field(fields, name, is_string)) ?: "";
}

static bool get_boolean(struct fields *fields, const char *name)
{
	const json_t *value = get_field(fields, name, is_boolean);

	return json_is_true(value);
}

static const char *manifest_hash_in(const char *id)
{
	size_t mark = strlen(EVIDENCE_ID_MARK), tail = mark + SHA256_HEX_SIZE - 1;
	size_t len = strlen(id);

	if (len < tail || strncmp(id + len - tail, EVIDENCE_ID_MARK, mark) != 0)
		return NULL;
	id += len - tail + mark;
	return is_sha256_hex(id) ? id : NULL;
}

int attested_decode(const json_t *doc, struct attested *attested, struct pb_error *err)
{
	struct evidence_session *session = &attested->session;
	struct fields fields = { .object = doc };
	const char *claim;

	session->id = get_string(&fields, "session_id");
	session->sut_id = get_string(&fields, "sut_id");
	session->harness_id = get_string(&fields, "harness_id");
	attested->supervisor_id = get_string(&fields, "supervisor_id");
	session->tier = tier_of(get_field(&fields, "tier", is_tier));
	session->replayable = get_boolean(&fields, "replayable");
	session->probing_detected = get_boolean(&fields, "probing_detected");
	session->tampering_detected = get_boolean(&fields, "tampering_detected");
	claim = jcs_string(get_field(&fields, "arl_claim_sha256_hex", is_claim));
	session->claim_sha256 = claim && *claim ? claim : NULL;
	session->measured_unix = jcs_count(get_field(&fields, "measured_unix", is_second));
	session->valid_through_unix =
		jcs_count(get_field(&fields, "valid_through_unix", is_second));
	fields.object = get_field(&fields, "telemetry", is_telemetry);
	session->logical = get_boolean(&fields, "logical");
	session->resource = get_boolean(&fields, "resource");
	session->physical = get_boolean(&fields, "physical");

	if (fields.bad)
		return pb_fail(err, EBADMSG, "\"%s\" is missing or malformed", fields.bad);
	if (json_object_size(doc) != SESSION_FIELDS)
		return pb_fail(err, EBADMSG, "it has more than the %d fields", SESSION_FIELDS);
	if (session->valid_through_unix < session->measured_unix)
		return pb_fail(err, EBADMSG, "\"valid_through_unix\" is before \"measured_unix\"");
	attested->manifest_sha256 = manifest_hash_in(session->id);
	if (!attested->manifest_sha256)
		return pb_fail(err, EBADMSG, "\"session_id\" does not end in the manifest's hash");
	return 0;
}

int attested_encode(const struct evidence_session *session, const char *manifest_sha256,
		    struct jcs_text *text, struct pb_error *err)
{
	bool whole = session->guarantees->of[GUARANTEE_NO_LOST_EVENTS].held;
	json_t *doc __autojson = NULL;
	struct attested read_back;
	json_error_t error;
	int ret;

	doc = json_pack_ex(&error, 0,
			   "{s:s++, s:s, s:s, s:s, s:s, s:{s:b, s:b, s:b}, s:b, s:b, s:b, s:s, s:I, s:I}",
			   "session_id", session->id, EVIDENCE_ID_MARK, manifest_sha256,
			   "sut_id", session->sut_id ?: "",
			   "harness_id", session->harness_id ?: "",
			   "supervisor_id", "pbox " PBOX_VERSION,
			   "tier", session->tier < TIER_COUNT ? tier_names[session->tier] : "",
			   "telemetry",
			   "logical", session->logical && whole,
			   "resource", session->resource,
			   "physical", session->physical,
			   "replayable", session->replayable,
			   "probing_detected", session->probing_detected,
			   "tampering_detected", session->tampering_detected,
			   "arl_claim_sha256_hex", session->claim_sha256 ?: "",
			   "measured_unix", (json_int_t)session->measured_unix,
			   "valid_through_unix", (json_int_t)session->valid_through_unix);
	if (!doc)
		return pb_fail(err, EINVAL, "%s", error.text);
	/* Nothing is signed that verify would refuse. */
	ret = attested_decode(doc, &read_back, err) ?: jcs_encode(doc, text, err);
	if (!ret && text->len > EVIDENCE_MAX_DOCUMENT)
		return pb_fail(err, EFBIG, "longer than %d bytes", EVIDENCE_MAX_DOCUMENT);
	return ret;
}

int attestation_sign(const struct jcs_text *session, struct signing_key *key,
		     struct jcs_text *text, struct pb_error *err)
{
	char signature_hex[2 * KEY_SIGNATURE_SIZE + 1], public_hex[2 * KEY_PUBLIC_SIZE + 1];
	uint8_t signature[KEY_SIGNATURE_SIZE];
	json_t *doc __autojson = NULL;
	char hash[SHA256_HEX_SIZE];
	int ret;

	ret = digest_of(session->data, session->len, hash, err) ?:
	      key_sign(key, session->data, session->len, signature, err);
	if (ret)
		return ret;
	doc = json_pack("{s:s, s:s, s:s}", "content_sha256_hex", hash,
			"signature_hex", hex_encode(signature_hex, signature, sizeof(signature)),
			"public_key_hex", hex_encode(public_hex, key_public(key), KEY_PUBLIC_SIZE));
	return jcs_encode(doc, text, err);
}

int attestation_check(const json_t *doc, const struct jcs_text *session,
		      uint8_t signer[KEY_PUBLIC_SIZE], struct pb_error *err)
{
	struct fields fields = { .object = doc };
	const char *content = get_string(&fields, "content_sha256_hex");
	uint8_t signature[KEY_SIGNATURE_SIZE];
	char hash[SHA256_HEX_SIZE];
	int ret;

	if (json_object_size(doc) != ATTESTATION_FIELDS || !is_sha256_hex(content) ||
	    !hex_decode(signature, sizeof(signature), get_string(&fields, "signature_hex")) ||
	    !hex_decode(signer, KEY_PUBLIC_SIZE, get_string(&fields, "public_key_hex")))
		return pb_fail(err, EBADMSG, "%s: not a hash, a signature and a key in hex",
			       EVIDENCE_ATTESTATION);
	ret = digest_of(session->data, session->len, hash, err);
	if (ret)
		return ret;
	if (strcmp(hash, content) != 0)
		return pb_fail(err, EBADMSG, "%s: its hash is not the one in %s", EVIDENCE_SESSION,
			       EVIDENCE_ATTESTATION);
	if (!key_verify(signer, session->data, session->len, signature))
		return pb_fail(err, EBADMSG, "%s: the signature does not match %s",
			       EVIDENCE_ATTESTATION, EVIDENCE_SESSION);
	return 0;
}

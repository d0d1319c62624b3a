// SPDX-License-Identifier: GPL-2.0
/*
 * No manifest can list the envelope, and its signatures cover only the payload.  So the check
 * builds the file again around the signatures that it finds, and compares every byte.
 */
#include <openssl/evp.h>
#include <string.h>

#include "evidence/attestation.h"
#include "evidence/digest.h"
#include "evidence/dsse.h"

#define STATEMENT_TYPE	"https://in-toto.io/Statement/v1"
#define PAYLOAD_TYPE	"application/vnd.in-toto+json"

#define BASE64_SIZE(len)	(((len) + 2) / 3 * 4)

struct envelope {
	struct jcs_text payload;
	struct jcs_text message;	/* what is signed: DSSE's pre-authentication encoding */
	uint8_t ed25519[KEY_SIGNATURE_SIZE];
	struct p256_signature tpm;	/* of no length without a TPM */
};

static void envelope_release(struct envelope *envelope)
{
	jcs_text_release(&envelope->payload);
	jcs_text_release(&envelope->message);
}

static int make_statement(json_t *session, struct jcs_text *text, struct pb_error *err)
{
	json_t *statement __autojson = NULL;
	char hash[SHA256_HEX_SIZE];
	struct attested attested;
	int ret;

	ret = attested_decode(session, &attested, err) ?: jcs_encode(session, text, err) ?:
	      digest_of(text->data, text->len, hash, err);
	if (ret)
		return ret;
	statement = json_pack("{s:s, s:s, s:O, s:[{s:s, s:{s:s}}, {s:s, s:{s:s}}]}",
			      "_type", STATEMENT_TYPE, "predicateType", DSSE_PREDICATE_TYPE,
			      "predicate", session, "subject",
			      "name", EVIDENCE_SESSION, "digest", "sha256", hash,
			      "name", EVIDENCE_MANIFEST, "digest", "sha256", attested.manifest_sha256);
	return jcs_encode(statement, text, err);
}

static int envelope_init(struct envelope *envelope, json_t *session, struct pb_error *err)
{
	const struct jcs_text *payload = &envelope->payload;
	int ret = make_statement(session, &envelope->payload, err), len;
	char *message;

	if (ret)
		return ret;
	len = asprintf(&message, "DSSEv1 %zu %s %zu %.*s", strlen(PAYLOAD_TYPE), PAYLOAD_TYPE,
		       payload->len, (int)payload->len, payload->data);
	if (len < 0)
		return pb_fail(err, ENOMEM, "out of memory");
	envelope->message = (struct jcs_text){ message, len, len };
	return 0;
}

static int envelope_encode(const struct envelope *envelope, struct jcs_text *text,
			   struct pb_error *err)
{
	const struct p256_signature *tpm = &envelope->tpm;
	json_t *doc __autojson = NULL;

	doc = json_pack("{s:s, s:o, s:[{s:o}, o*]}", "payloadType", PAYLOAD_TYPE,
			"payload", evidence_base64(envelope->payload.data, envelope->payload.len),
			"signatures", "sig", evidence_base64(envelope->ed25519, KEY_SIGNATURE_SIZE),
			tpm->len ? json_pack("{s:o}", "sig", evidence_base64(tpm->der, tpm->len)) :
				   NULL);
	if (json_array_size(json_object_get(doc, "signatures")) != (tpm->len ? 2 : 1))
		return pb_fail(err, ENOMEM, "out of memory");
	return jcs_encode(doc, text, err);
}

int dsse_sign(const struct jcs_text *session, struct signing_key *key, struct jcs_text *text,
	      struct pb_error *err)
{
	struct envelope envelope __cleanup(envelope_release) = {};
	const struct jcs_text *message = &envelope.message;
	json_t *doc __autojson = NULL;
	int ret;

	ret = jcs_parse(session->data, session->len, &doc, err) ?:
	      envelope_init(&envelope, doc, err) ?:
	      key_sign(key, message->data, message->len, envelope.ed25519, err);
	if (!ret && key_kind(key) == KEY_TPM)
		ret = key_tpm_sign(key, message->data, message->len, &envelope.tpm, err);
	return ret ?: envelope_encode(&envelope, text, err);
}

/* Returns its length, or 0 unless it is base64 of at most @size bytes. */
static size_t read_signature(const json_t *doc, size_t index, uint8_t *signature, size_t size)
{
	const json_t *entry = json_array_get(json_object_get(doc, "signatures"), index);
	const char *text = jcs_string(json_object_get(entry, "sig")) ?: "";
	uint8_t bytes[BASE64_SIZE(P256_DER_MAX)];
	size_t len = strlen(text);
	int got;

	if (len < 4 || len > sizeof(bytes))
		return 0;
	got = EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)len);
	got -= (text[len - 1] == '=') + (text[len - 2] == '=');
	if (got <= 0 || (size_t)got > size)
		return 0;
	memcpy(signature, bytes, got);
	return got;
}

static int check_signatures(struct envelope *envelope, const json_t *doc,
			    const struct seal_terms *terms, const uint8_t signer[KEY_PUBLIC_SIZE],
			    struct pb_error *err)
{
	const struct jcs_text *message = &envelope->message;
	struct p256_signature *tpm = &envelope->tpm;

	if (read_signature(doc, 0, envelope->ed25519, KEY_SIGNATURE_SIZE) != KEY_SIGNATURE_SIZE ||
	    !key_verify(signer, message->data, message->len, envelope->ed25519))
		return pb_fail(err, EBADMSG, "the signature does not match " EVIDENCE_SESSION);
	if (!terms->has_tpm)
		return 0;
	tpm->len = read_signature(doc, 1, tpm->der, sizeof(tpm->der));
	if (!p256_verify(terms->tpm_public, message->data, message->len, tpm))
		return pb_fail(err, EBADMSG, "it has no good signature by the TPM key that is in %s",
			       EVIDENCE_GUARANTEES);
	return 0;
}

static bool same_text(const struct jcs_text *a, const struct jcs_text *b)
{
	return a->len == b->len && (!a->len || !memcmp(a->data, b->data, a->len));
}

int dsse_check(const struct jcs_text *envelope, json_t *session,
	       const struct guarantees *guarantees, const uint8_t signer[KEY_PUBLIC_SIZE],
	       struct pb_error *err)
{
	struct envelope wanted __cleanup(envelope_release) = {};
	struct jcs_text text __cleanup(jcs_text_release) = {};
	const struct seal_terms *terms = &guarantees->seal;
	json_t *doc __autojson = NULL;
	int ret;

	if (!envelope)
		return terms->has_envelope || terms->has_tpm ? pb_fail(err, EBADMSG, "missing") : 0;
	if (!terms->has_envelope)
		return pb_fail(err, EBADMSG, "the evidence was sealed without it");
	ret = jcs_parse(envelope->data, envelope->len, &doc, err) ?:
	      envelope_init(&wanted, session, err) ?:
	      check_signatures(&wanted, doc, terms, signer, err) ?:
	      envelope_encode(&wanted, &text, err);
	if (!ret && !same_text(&text, envelope))
		return pb_fail(err, EBADMSG, "not the canonical envelope of " EVIDENCE_SESSION);
	return ret;
}

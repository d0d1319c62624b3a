// SPDX-License-Identifier: GPL-2.0
/*
 * A folder is sealed when attestation.json exists.  That name appears last and
 * at once, so a crash at any point leaves a folder that is unsealed or whole.
 */
#include <fcntl.h>
#include <string.h>

#include "evidence/attestation.h"
#include "evidence/dsse.h"
#include "evidence/writer.h"

#define ATTESTATION_DRAFT	"attestation.partial"

static int save(struct evidence *ev, const char *name, const struct jcs_text *text,
		struct pb_error *err)
{
	int fd __autoclose = writer_create_file(ev, name, err);
	int ret = fd < 0 ? fd : writer_write(ev, fd, name, text->data, text->len, err);

	if (!ret && fsync(fd))
		return pb_fail_errno(err, "cannot save %s", name);
	return ret;
}

/* The hashes are of the bytes as they were written, whatever is in the folder now. */
static int save_manifest(struct evidence *ev, char hash[SHA256_HEX_SIZE], struct pb_error *err)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	json_t *doc __autojson = NULL;
	int ret;

	ret = digest_finish(&ev->log_digest, hash, err) ?:
	      writer_list(ev, EVIDENCE_EVENTS, hash, err);
	if (ret)
		return ret;
	doc = json_pack("{s:i, s:O}", "format", EVIDENCE_FORMAT, "files", ev->files);
	ret = jcs_encode(doc, &text, err) ?: digest_of(text.data, text.len, hash, err);
	if (!ret && text.len > EVIDENCE_MAX_MANIFEST)
		return pb_fail(err, EFBIG, "the manifest is over %d bytes", EVIDENCE_MAX_MANIFEST);
	return ret ?: save(ev, EVIDENCE_MANIFEST, &text, err);
}

static int sign(struct evidence *ev, const struct evidence_session *session,
		struct signing_key *key, struct pb_error *err)
{
	struct jcs_text attestation __cleanup(jcs_text_release) = {};
	struct jcs_text envelope __cleanup(jcs_text_release) = {};
	struct jcs_text text __cleanup(jcs_text_release) = {};
	char manifest_sha256[SHA256_HEX_SIZE];
	int ret;

	if (!LIST_EMPTY(&ev->open_blobs))
		return pb_fail(err, EBUSY, "cannot seal while a blob is unfinished");
	ret = save_manifest(ev, manifest_sha256, err);
	if (ret)
		return ret;
	if (attested_encode(session, manifest_sha256, &text, err))
		return pb_context(err, "cannot record " EVIDENCE_SESSION);
	ret = attestation_sign(&text, key, &attestation, err) ?:
	      dsse_sign(&text, key, &envelope, err) ?:
	      save(ev, EVIDENCE_SESSION, &text, err) ?:
	      save(ev, EVIDENCE_ENVELOPE, &envelope, err) ?:
	      save(ev, ATTESTATION_DRAFT, &attestation, err);
	if (ret)
		return ret;
	if (fsync(ev->folder) ||
	    renameat(ev->folder, ATTESTATION_DRAFT, ev->folder, EVIDENCE_ATTESTATION))
		return pb_fail_errno(err, "cannot save " EVIDENCE_ATTESTATION);
	if (fsync(ev->folder)) {
		ret = pb_fail_errno(err, "cannot save " EVIDENCE_ATTESTATION);
		unlinkat(ev->folder, EVIDENCE_ATTESTATION, 0);
	}
	return ret;
}

static json_t *describe_guarantees(const struct evidence_session *session,
				   const struct signing_key *key)
{
	struct guarantees all = *session->guarantees;

	all.seal = (struct seal_terms){ .has_envelope = true, .has_tpm = key_kind(key) == KEY_TPM };
	memcpy(all.seal.tpm_public, key_tpm_public(key), P256_PUBLIC_SIZE);
	memcpy(all.seal.device, key_device(key), KEY_DEVICE_SIZE);
	return guarantees_to_json(&all, key_kind(key));
}

int evidence_seal(struct evidence *ev, const struct evidence_session *session,
		  struct signing_key *key, struct pb_error *err)
{
	int ret;

	ret = evidence_write(ev, EVIDENCE_GUARANTEES, describe_guarantees(session, key), err) ?:
	      evidence_sync(ev, err) ?:
	      writer_result(ev, sign(ev, session, key, err), err);
	if (!ret)
		ev->sealed = true;
	return ret;
}

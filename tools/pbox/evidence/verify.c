// SPDX-License-Identifier: GPL-2.0
/*
 * Trust flows from the signature to session.json, to the manifest, to the other
 * files.  No name from the manifest is opened: the folder is listed, and each
 * entry looked up.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/checker.h"
#include "evidence/digest.h"
#include "evidence/dsse.h"
#include "listing.h"

static int load_canonical(struct checker *c, const char *name, struct jcs_text *text, json_t **doc)
{
	if (checker_load_seal(c, name, EVIDENCE_MAX_DOCUMENT, NULL, NULL, text) ||
	    jcs_parse_canonical(text->data, text->len, doc, c->err))
		return pb_context(c->err, "%s", name);
	return 0;
}

static bool lacks(struct checker *c, const char *name)
{
	struct stat st;

	return fstatat(c->folder, name, &st, AT_SYMLINK_NOFOLLOW) && errno == ENOENT;
}

static int check_sealed(struct checker *c)
{
	if (!lacks(c, EVIDENCE_ATTESTATION))
		return 0;
	if (!c->outer && lacks(c, EVIDENCE_EVENTS) && lacks(c, EVIDENCE_MANIFEST) &&
	    lacks(c, EVIDENCE_SESSION))
		return pb_fail(c->err, ENOENT,
			       "it holds no evidence; name the folder that has %s in it",
			       EVIDENCE_SESSION);
	return pb_fail(c->err, EBADMSG, "%s: missing, so the evidence is unsealed",
		       EVIDENCE_ATTESTATION);
}

int signers_check(const struct signers *trusted, const uint8_t signer[KEY_PUBLIC_SIZE],
		  struct pb_error *err)
{
	char hex[2 * KEY_PUBLIC_SIZE + 1];

	if (!trusted || !trusted->count)
		return 0;
	for (size_t i = 0; i < trusted->count; i++)
		if (!memcmp(trusted->keys + i * KEY_PUBLIC_SIZE, signer, KEY_PUBLIC_SIZE))
			return 0;
	return pb_fail(err, EBADMSG, "%s: signed by another key, %s", EVIDENCE_ATTESTATION,
		       hex_encode(hex, signer, KEY_PUBLIC_SIZE));
}

static int check_signature(struct checker *c)
{
	struct jcs_text attestation_text __cleanup(jcs_text_release) = {};
	struct jcs_text session_text __cleanup(jcs_text_release) = {};
	json_t *attestation __autojson = NULL;
	struct verified *result = c->result;
	int ret;

	ret = load_canonical(c, EVIDENCE_ATTESTATION, &attestation_text, &attestation) ?:
	      load_canonical(c, EVIDENCE_SESSION, &session_text, &result->document) ?:
	      attestation_check(attestation, &session_text, result->signer, c->err) ?:
	      signers_check(c->trusted, result->signer, c->err);
	if (ret)
		return ret;
	if (attested_decode(result->document, &result->attested, c->err))
		return pb_context(c->err, EVIDENCE_SESSION);
	return 0;
}

static int check_listing(struct checker *c, const char *path, const char *hash)
{
	static const char blobs[] = EVIDENCE_BLOBS "/";

	if (!evidence_path_listable(path))
		return pb_fail(c->err, EBADMSG, "it may not list \"%.*s\"", EVIDENCE_MAX_PATH,
			       path);
	if (!is_sha256_hex(hash))
		return pb_fail(c->err, EBADMSG, "it has no SHA-256 for %s", path);
	if (!strncmp(path, blobs, strlen(blobs)) && strcmp(path + strlen(blobs), hash) != 0)
		return pb_fail(c->err, EBADMSG, "%s is not named by its hash", path);
	return 0;
}

static int read_manifest(struct checker *c)
{
	static const char *const required[] = { EVIDENCE_EVENTS, EVIDENCE_GUARANTEES };
	struct jcs_text text __cleanup(jcs_text_release) = {};
	json_t *doc __autojson = NULL;
	const char *path;
	int64_t format;
	json_t *hash;
	int ret;

	ret = checker_load_seal(c, EVIDENCE_MANIFEST, EVIDENCE_MAX_MANIFEST,
				c->result->attested.manifest_sha256, EVIDENCE_SESSION, &text) ?:
	      jcs_parse(text.data, text.len, &doc, c->err);
	if (ret)
		return ret;
	format = jcs_count(json_object_get(doc, "format"));
	if (format > EVIDENCE_FORMAT)
		return pb_fail(c->err, ENOTSUP,
			       "format %" PRId64 " is newer than this pbox's, %d; use a newer pbox",
			       format, EVIDENCE_FORMAT);
	if (format < 1)
		return pb_fail(c->err, EBADMSG, "\"format\" is missing or malformed");

	c->unseen = json_incref(json_object_get(doc, "files"));
	c->result->files = json_object_size(c->unseen);
	c->result->bundle = json_object_get(c->unseen, EVIDENCE_BUNDLE);
	if (c->result->files > EVIDENCE_MAX_FILES)
		return pb_fail(c->err, EBADMSG, "it lists more than %d files", EVIDENCE_MAX_FILES);
	for (size_t i = 0; i < ARRAY_SIZE(required); i++)
		if (!json_object_get(c->unseen, required[i]))
			return pb_fail(c->err, EBADMSG, "it does not list %s", required[i]);
	json_object_foreach(c->unseen, path, hash) {
		ret = check_listing(c, path, jcs_string(hash));
		if (ret)
			return ret;
	}
	return 0;
}

static int check_guarantees(struct checker *c, const char *hash)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	struct verified *result = c->result;
	json_t *doc __autojson = NULL;

	return checker_load(c, c->folder, EVIDENCE_GUARANTEES, EVIDENCE_MAX_DOCUMENT, hash,
			    &text) ?:
	       jcs_parse(text.data, text.len, &doc, c->err) ?:
	       guarantees_from_json(doc, &result->guarantees, &result->key_kind, c->err);
}

static int check_events(struct checker *c, const char *hash)
{
	struct chain own __cleanup(chain_release) = {};
	struct chain *chain = c->chain ?: &own;
	int ret = checker_stream(c, c->folder, EVIDENCE_EVENTS, hash, chain);

	c->result->events = chain->events;
	memcpy(c->result->last_event, chain->prev, SHA256_HEX_SIZE);
	return ret;
}

static int check_file(struct checker *c, int at, const char *name, const char *path,
		      const char *hash)
{
	int ret;

	if (!strcmp(path, EVIDENCE_GUARANTEES))
		ret = check_guarantees(c, hash);
	else if (!strcmp(path, EVIDENCE_EVENTS))
		ret = check_events(c, hash);
	else
		ret = checker_stream(c, at, name, hash, NULL);
	if (!ret && !strcmp(path, EVIDENCE_CONFIG))
		memcpy(c->result->config, hash, SHA256_HEX_SIZE);
	if (ret || checker_found(c, path, hash))
		return pb_context(c->err, "%s", path);
	return 0;
}

static bool is_seal(const char *path)
{
	return !strcmp(path, EVIDENCE_ATTESTATION) || !strcmp(path, EVIDENCE_SESSION) ||
	       !strcmp(path, EVIDENCE_MANIFEST) || !strcmp(path, EVIDENCE_ENVELOPE);
}

static int check_folder(struct checker *c, DIR *dir, const char *prefix);

/* A file that is gone says more than the folder that it leaves empty. */
static int fail_unlisted(struct checker *c, const char *path)
{
	size_t len = strlen(path);
	const char *listed;
	json_t *hash;

	json_object_foreach(c->unseen, listed, hash) {
		if (!strncmp(listed, path, len) && listed[len] == '/')
			return pb_fail(c->err, EBADMSG, "%s: missing", listed);
	}
	return pb_fail(c->err, EBADMSG, "%s: not in the manifest", path);
}

/* What the manifest does not list must be a folder that leads to something it does. */
static int check_unlisted(struct checker *c, int at, const char *name, const char *path)
{
	DIR *dir __autoclosedir = NULL;
	size_t before = json_object_size(c->unseen);
	int ret;

	/* This also bounds the depth. */
	if (evidence_path_listable(path)) {
		dir = open_listing(at, name);
		if (!dir && errno != ENOTDIR && errno != ELOOP)
			return pb_fail_errno(c->err, "%s: cannot be read", path);
	}
	if (!dir)
		return pb_fail(c->err, EBADMSG, "%s: not in the manifest", path);
	ret = (c->enter ? c->enter(c, dirfd(dir), path) : 0) ?: check_folder(c, dir, path);
	if (ret < 0)
		return ret;
	return json_object_size(c->unseen) == before ? fail_unlisted(c, path) : 0;
}

static int check_folder(struct checker *c, DIR *dir, const char *prefix)
{
	for (struct dirent *entry; (entry = next_entry(dir));) {
		const char *name = entry->d_name;
		char path[EVIDENCE_MAX_PATH + 1 + NAME_MAX + 1];
		const char *hash;
		int ret = 0;

		snprintf(path, sizeof(path), "%s%s%s", prefix, *prefix ? "/" : "", name);
		hash = checker_listed(c, path);
		if (hash)
			ret = check_file(c, dirfd(dir), name, path, hash);
		else if (!is_seal(path))
			ret = check_unlisted(c, dirfd(dir), name, path);
		if (ret)
			return ret;
	}
	return errno ? pb_fail_errno(c->err, "%s/: cannot be read", *prefix ? prefix : ".") : 0;
}

static int check_envelope(struct checker *c)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	bool absent = lacks(c, EVIDENCE_ENVELOPE);
	const struct verified *result = c->result;

	if ((!absent &&
	     checker_load_seal(c, EVIDENCE_ENVELOPE, EVIDENCE_MAX_ENVELOPE, NULL, NULL, &text)) ||
	    dsse_check(absent ? NULL : &text, result->document, &result->guarantees, result->signer,
		       c->err))
		return pb_context(c->err, EVIDENCE_ENVELOPE);
	return 0;
}

int checker_contents(struct checker *c)
{
	DIR *dir __autoclosedir = open_listing(c->folder, ".");
	int ret;

	if (!dir)
		return pb_fail_errno(c->err, "./: cannot be read");
	ret = check_folder(c, dir, "");
	if (!ret && json_object_size(c->unseen))
		return pb_fail(c->err, EBADMSG, "%s: missing",
			       json_object_iter_key(json_object_iter(c->unseen)));
	return ret ?: check_envelope(c);
}

int checker_seal(struct checker *c)
{
	int ret;

	c->result->attested.session.guarantees = &c->result->guarantees;
	ret = check_sealed(c) ?: check_signature(c);
	if (!ret && read_manifest(c))
		return pb_context(c->err, EVIDENCE_MANIFEST);
	return ret;
}

int evidence_verify(const char *path, const struct signers *trusted, struct verified *result,
		    struct pb_error *err)
{
	int folder __autoclose = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct checker c __cleanup(checker_release) = {
		.folder = folder,
		.trusted = trusted,
		.result = result,
		.err = err,
	};

	memset(result, 0, sizeof(*result));
	result->attested.session.guarantees = &result->guarantees;
	if (folder < 0)
		return pb_fail_errno(err, "cannot open it");
	return checker_seal(&c) ?: checker_contents(&c);
}

void verified_release(struct verified *result)
{
	json_decref(result->document);
	result->document = NULL;
}

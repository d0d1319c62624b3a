// SPDX-License-Identifier: GPL-2.0
/*
 * Trust flows from the signature to session.json, to the manifest, to the other
 * files, and each is read once, so what was hashed is what is parsed.  No name
 * from the manifest is opened: the folder is listed, and each entry looked up.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/chain.h"
#include "evidence/digest.h"
#include "evidence/io.h"
#include "evidence/verify.h"
#include "listing.h"

#define CHUNK_SIZE	(128 << 10)

struct checker {
	int folder;
	json_t *unseen;			/* path to hash, for the files still to be found */
	uint64_t bytes;
	char *chunk;
	struct verified *result;
	struct pb_error *err;
};

static void checker_release(struct checker *c)
{
	pb_close_p(&c->folder);
	json_decref(c->unseen);
	free(c->chunk);
}

static int cannot_read(struct checker *c)
{
	if (errno == ENOENT)
		return pb_fail(c->err, EBADMSG, "missing");
	return pb_fail_errno(c->err, "cannot be read");
}

static int charge(struct checker *c, uint64_t bytes)
{
	if (bytes > EVIDENCE_MAX_BYTES - c->bytes)
		return pb_fail(c->err, EBADMSG, "takes the folder over %llu bytes",
			       EVIDENCE_MAX_BYTES);
	c->bytes += bytes;
	return 0;
}

/* Opening a device can have effects, so look first; and again, in case it was swapped. */
static int open_file(struct checker *c, int at, const char *name, int *fd, uint64_t *size)
{
	struct stat st;

	if (fstatat(at, name, &st, AT_SYMLINK_NOFOLLOW))
		return cannot_read(c);
	if (S_ISREG(st.st_mode)) {
		*fd = openat(at, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		if (*fd < 0 || fstat(*fd, &st))
			return cannot_read(c);
	}
	if (!S_ISREG(st.st_mode))
		return pb_fail(c->err, EBADMSG, "not a regular file");
	*size = st.st_size;
	return charge(c, *size);
}

static int load(struct checker *c, const char *name, size_t limit, struct jcs_text *text)
{
	int fd __autoclose = -1;
	uint64_t size = 0;
	ssize_t len;
	int ret;

	ret = open_file(c, c->folder, name, &fd, &size);
	if (ret)
		return ret;
	if (size > limit)
		return pb_fail(c->err, EBADMSG, "longer than %zu bytes", limit);
	text->size = size + 1;
	text->data = malloc(text->size);
	len = text->data ? io_read(fd, text->data, text->size) : -1;
	if (len < 0)
		return cannot_read(c);
	text->len = len;
	return text->len == size ? 0 : pb_fail(c->err, EBADMSG, "changed while it was read");
}

static int load_canonical(struct checker *c, const char *name, struct jcs_text *text, json_t **doc)
{
	if (load(c, name, EVIDENCE_MAX_DOCUMENT, text) ||
	    jcs_parse_canonical(text->data, text->len, doc, c->err))
		return pb_context(c->err, "%s", name);
	return 0;
}

static int expect_hash(struct checker *c, struct digest *digest, const char *expected,
		       const char *source)
{
	char hash[SHA256_HEX_SIZE];
	int ret = digest_finish(digest, hash, c->err);

	if (!ret && strcmp(hash, expected) != 0)
		return pb_fail(c->err, EBADMSG, "its hash is not the one in %s", source);
	return ret;
}

static int load_hashed(struct checker *c, const char *name, size_t limit, const char *hash,
		       const char *source, json_t **doc)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	struct digest digest = {};
	int ret;

	ret = load(c, name, limit, &text);
	if (ret)
		return ret;
	digest_add(&digest, text.data, text.len);
	return expect_hash(c, &digest, hash, source) ?: jcs_parse(text.data, text.len, doc, c->err);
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
	if (lacks(c, EVIDENCE_EVENTS) && lacks(c, EVIDENCE_MANIFEST) && lacks(c, EVIDENCE_SESSION))
		return pb_fail(c->err, ENOENT,
			       "it holds no evidence; name the folder that has %s in it",
			       EVIDENCE_SESSION);
	return pb_fail(c->err, EBADMSG, "%s: missing, so the evidence is unsealed",
		       EVIDENCE_ATTESTATION);
}

static int check_signature(struct checker *c, const uint8_t *trusted)
{
	struct jcs_text attestation_text __cleanup(jcs_text_release) = {};
	struct jcs_text session_text __cleanup(jcs_text_release) = {};
	json_t *attestation __autojson = NULL;
	struct verified *result = c->result;
	char hex[2 * KEY_PUBLIC_SIZE + 1];
	int ret;

	ret = load_canonical(c, EVIDENCE_ATTESTATION, &attestation_text, &attestation) ?:
	      load_canonical(c, EVIDENCE_SESSION, &session_text, &result->document) ?:
	      attestation_check(attestation, &session_text, result->signer, c->err);
	if (ret)
		return ret;
	if (trusted && memcmp(trusted, result->signer, KEY_PUBLIC_SIZE) != 0)
		return pb_fail(c->err, EBADMSG, "%s: signed by another key, %s",
			       EVIDENCE_ATTESTATION,
			       hex_encode(hex, result->signer, KEY_PUBLIC_SIZE));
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
	json_t *doc __autojson = NULL;
	const char *path;
	int64_t format;
	json_t *hash;
	int ret;

	ret = load_hashed(c, EVIDENCE_MANIFEST, EVIDENCE_MAX_MANIFEST,
			  c->result->attested.manifest_sha256, EVIDENCE_SESSION, &doc);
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
	struct verified *result = c->result;
	json_t *doc __autojson = NULL;

	return load_hashed(c, EVIDENCE_GUARANTEES, EVIDENCE_MAX_DOCUMENT, hash, EVIDENCE_MANIFEST,
			   &doc) ?:
	       guarantees_from_json(doc, &result->guarantees, &result->key_kind, c->err);
}

/* Hashes a file of any size, and feeds it to @chain if there is one. */
static int check_stream(struct checker *c, int at, const char *name, const char *hash,
			struct chain *chain)
{
	struct digest digest __cleanup(digest_release) = {};
	int fd __autoclose = -1;
	uint64_t left = 0;
	ssize_t len;
	int ret;

	ret = open_file(c, at, name, &fd, &left);
	for (len = CHUNK_SIZE; !ret && len == CHUNK_SIZE; left -= len) {
		len = io_read(fd, c->chunk, CHUNK_SIZE);
		if (len < 0)
			return cannot_read(c);
		if ((uint64_t)len > left)
			return pb_fail(c->err, EBADMSG, "changed while it was read");
		digest_add(&digest, c->chunk, len);
		if (chain)
			ret = chain_add(chain, c->chunk, len, c->err);
	}
	if (!ret && chain)
		ret = chain_end(chain, c->err);
	return ret ?: expect_hash(c, &digest, hash, EVIDENCE_MANIFEST);
}

static int check_events(struct checker *c, const char *hash)
{
	struct chain chain __cleanup(chain_release) = {};
	int ret = check_stream(c, c->folder, EVIDENCE_EVENTS, hash, &chain);

	c->result->events = chain.events;
	memcpy(c->result->last_event, chain.prev, SHA256_HEX_SIZE);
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
		ret = check_stream(c, at, name, hash, NULL);
	if (ret)
		return pb_context(c->err, "%s", path);
	if (!strcmp(path, EVIDENCE_CONFIG))
		memcpy(c->result->config, hash, SHA256_HEX_SIZE);
	json_object_del(c->unseen, path);
	return 0;
}

static bool is_seal(const char *path)
{
	return !strcmp(path, EVIDENCE_ATTESTATION) || !strcmp(path, EVIDENCE_SESSION) ||
	       !strcmp(path, EVIDENCE_MANIFEST);
}

static int check_folder(struct checker *c, DIR *dir, const char *prefix);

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
	ret = dir ? check_folder(c, dir, path) : 0;
	if (!ret && json_object_size(c->unseen) == before)
		return pb_fail(c->err, EBADMSG, "%s: not in the manifest", path);
	return ret;
}

static int check_folder(struct checker *c, DIR *dir, const char *prefix)
{
	for (struct dirent *entry; (entry = next_entry(dir));) {
		const char *name = entry->d_name;
		char path[EVIDENCE_MAX_PATH + 1 + NAME_MAX + 1];
		const char *hash;
		int ret = 0;

		snprintf(path, sizeof(path), "%s%s%s", prefix, *prefix ? "/" : "", name);
		hash = json_string_value(json_object_get(c->unseen, path));
		if (hash)
			ret = check_file(c, dirfd(dir), name, path, hash);
		else if (!is_seal(path))
			ret = check_unlisted(c, dirfd(dir), name, path);
		if (ret)
			return ret;
	}
	return errno ? pb_fail_errno(c->err, "%s/: cannot be read", *prefix ? prefix : ".") : 0;
}

static int check_contents(struct checker *c)
{
	DIR *dir __autoclosedir = open_listing(c->folder, ".");
	int ret;

	if (!dir)
		return pb_fail_errno(c->err, "cannot list it");
	ret = check_folder(c, dir, "");
	if (!ret && json_object_size(c->unseen))
		return pb_fail(c->err, EBADMSG, "%s: missing",
			       json_object_iter_key(json_object_iter(c->unseen)));
	return ret;
}

int evidence_verify(const char *path, const uint8_t *trusted, struct verified *result,
		    struct pb_error *err)
{
	struct checker c __cleanup(checker_release) = {
		.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
		.result = result,
		.err = err,
	};
	int ret;

	memset(result, 0, sizeof(*result));
	result->attested.session.guarantees = &result->guarantees;
	if (c.folder < 0)
		return pb_fail_errno(err, "cannot open it");
	c.chunk = malloc(CHUNK_SIZE);
	if (!c.chunk)
		return pb_fail(err, ENOMEM, "out of memory");

	ret = check_sealed(&c) ?: check_signature(&c, trusted);
	if (ret)
		return ret;
	if (read_manifest(&c))
		return pb_context(err, EVIDENCE_MANIFEST);
	return check_contents(&c);
}

void verified_release(struct verified *result)
{
	json_decref(result->document);
	result->document = NULL;
}

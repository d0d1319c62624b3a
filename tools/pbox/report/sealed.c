// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/chain.h"
#include "evidence/digest.h"
#include "evidence/io.h"
#include "replay/transcript.h"
#include "report/sealed.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/loop.h"

#define CHUNK_SIZE	(64 << 10)

struct scan {
	struct chain chain;
	void (*fn)(const json_t *event, void *arg);
	void *arg;
};

static char *path_of(const struct sealed *sealed, const char *name)
{
	return xasprintf("%s%s%s", sealed->prefix, *sealed->prefix ? "/" : "", name);
}

static const char *hash_of(const struct sealed *sealed, const char *path)
{
	return jcs_string(json_object_get(sealed->files, path));
}

static int check_hash(struct digest *digest, const char *path, const char *expected,
		      struct pb_error *err)
{
	char hash[SHA256_HEX_SIZE];
	int ret = digest_finish(digest, hash, err);

	if (!ret && strcmp(hash, expected) != 0)
		return pb_fail(err, EBADMSG, "%s: changed since it was verified", path);
	return ret;
}

static int read_hashed(int folder, const char *path, const char *hash, size_t max, char **data,
		       size_t *len, struct pb_error *err)
{
	uint64_t size = 0;
	__autoclose int fd = transcript_open_file(folder, path, &size, err);
	struct digest digest = {};
	ssize_t got;
	int ret;

	if (fd < 0)
		return fd;
	if (size > max)
		return 0;
	*data = must(malloc(size + 1));
	got = io_read(fd, *data, size + 1);
	if (got < 0) {
		ret = pb_fail_errno(err, "%s: cannot be read", path);
	} else {
		*len = got;
		digest_add(&digest, *data, *len);
		ret = check_hash(&digest, path, hash, err);
	}
	if (ret) {
		free(*data);
		*data = NULL;
	}
	return ret;
}

int sealed_open(struct sealed *sealed, const char *path, const char *manifest_sha256,
		struct pb_error *err)
{
	__autojson json_t *manifest = NULL;
	__autofree char *text = NULL;
	size_t len = 0;
	int ret;

	sealed->folder = open(path, FOLDER_FLAGS);
	if (sealed->folder < 0)
		return pb_fail_errno(err, "cannot open it");
	ret = read_hashed(sealed->folder, EVIDENCE_MANIFEST, manifest_sha256, EVIDENCE_MAX_MANIFEST,
			  &text, &len, err);
	if (ret)
		return ret;
	if (!text)
		return pb_fail(err, EBADMSG, EVIDENCE_MANIFEST ": changed since it was verified");
	ret = jcs_parse(text, len, &manifest, err);
	sealed->files = json_incref(json_object_get(manifest, "files"));
	return ret;
}

void sealed_close(struct sealed *sealed)
{
	close_fd(&sealed->folder);
	json_decref(sealed->files);
}

bool sealed_has(const struct sealed *sealed, const char *name)
{
	__autofree char *path = path_of(sealed, name);

	return hash_of(sealed, path);
}

int sealed_read(const struct sealed *sealed, const char *name, size_t max, char **data,
		size_t *len, struct pb_error *err)
{
	__autofree char *path = path_of(sealed, name);
	const char *hash = hash_of(sealed, path);

	*data = NULL;
	return hash ? read_hashed(sealed->folder, path, hash, max, data, len, err) : 0;
}

int sealed_document(const struct sealed *sealed, const char *name, json_t **doc,
		    struct pb_error *err)
{
	__autojson json_t *parsed = NULL;
	__autofree char *text = NULL;
	struct pb_error why;
	size_t len = 0;
	int ret = sealed_read(sealed, name, SEALED_DOCUMENT_MAX, &text, &len, err);

	if (ret)
		return ret;
	if (!sealed_has(sealed, name))
		*doc = evidence_unavailable("the evidence has no %s", name);
	else if (!text)
		*doc = evidence_unavailable("%s has more than the %d MiB that a report reads", name,
					    SEALED_DOCUMENT_MAX >> 20);
	else if (jcs_parse(text, len, &parsed, &why))
		*doc = evidence_unavailable("%s is malformed: %s", name, why.text);
	else if (!json_is_object(parsed))
		*doc = evidence_unavailable("%s is malformed: not an object", name);
	else
		*doc = json_incref(parsed);
	must(*doc);
	return 0;
}

static int hear(struct chain *chain, json_t *event, struct pb_error *err)
{
	struct scan *scan = container_of(chain, struct scan, chain);

	scan->fn(event, scan->arg);
	return 0;
}

static int follow(int fd, struct chain *chain, struct digest *digest, struct pb_error *err)
{
	__autofree char *chunk = must(malloc(CHUNK_SIZE));

	for (ssize_t got; (got = io_read(fd, chunk, CHUNK_SIZE));) {
		if (got < 0)
			return pb_fail_errno(err, "cannot be read");
		digest_add(digest, chunk, got);
		if (chain_add(chain, chunk, got, err))
			return -err->code;
	}
	return chain_end(chain, err);
}

int sealed_events(const struct sealed *sealed, void (*fn)(const json_t *event, void *arg),
		  void *arg, struct pb_error *err)
{
	struct scan scan = { .chain.heard = hear, .fn = fn, .arg = arg };
	__autofree char *path = path_of(sealed, EVIDENCE_EVENTS);
	__cleanup(digest_release) struct digest digest = {};
	const char *hash = hash_of(sealed, path);
	__autoclose int fd = -1;
	uint64_t size;
	int ret;

	if (!hash)
		return pb_fail(err, EBADMSG, "%s: not in the manifest", path);
	fd = transcript_open_file(sealed->folder, path, &size, err);
	if (fd < 0)
		return fd;
	ret = follow(fd, &scan.chain, &digest, err);
	chain_release(&scan.chain);
	return ret ? pb_context(err, "%s", path) : check_hash(&digest, path, hash, err);
}

// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "evidence/chain.h"
#include "evidence/digest.h"
#include "evidence/io.h"
#include "replay/transcript.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/loop.h"

#define CHUNK_SIZE	(64 << 10)
#define CONFIG_SIZE_MAX	(16 << 20)

struct scan {
	struct chain chain;
	uint64_t offset;
	event_fn fn;
	void *arg;
};

static int fail_changed(const char *name, struct pb_error *err)
{
	return pb_fail(err, EBADMSG, "%s: changed since it was verified", name);
}

/* Opening a device can have effects, so the file is pinned and looked at first. */
int transcript_open_file(int folder, const char *name, uint64_t *size, struct pb_error *err)
{
	__autoclose int pinned = open_beneath(folder, name, O_PATH | O_NOFOLLOW);
	char path[FD_PATH_SIZE];
	struct stat st;
	int fd;

	if (pinned < 0 && (errno == ENOENT || errno == ELOOP || errno == ENOTDIR))
		return pb_fail(err, EBADMSG, "%s: missing", name);
	if (pinned < 0 || fstat(pinned, &st))
		return pb_fail_errno(err, "%s: cannot be read", name);
	if (!S_ISREG(st.st_mode) || (uint64_t)st.st_size > EVIDENCE_MAX_BYTES)
		return pb_fail(err, EBADMSG, "%s: not a regular file within the limits", name);
	*size = st.st_size;
	fd = open(fd_path(pinned, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? pb_fail_errno(err, "%s: cannot be read", name) : fd;
}

int transcript_open(struct transcript *transcript, const char *path, const struct signers *trusted,
		    struct pb_error *err)
{
	int ret = evidence_verify(path, trusted, &transcript->verified, err);

	if (ret && ret != -EBADMSG)
		return ret;
	transcript->sealed = !ret;
	transcript->folder = open(path, FOLDER_FLAGS);
	if (transcript->folder < 0)
		return pb_fail_errno(err, "cannot open it");
	if (ret && !faccessat(transcript->folder, EVIDENCE_ATTESTATION, F_OK, AT_SYMLINK_NOFOLLOW))
		return ret;
	transcript->log = transcript_open_file(transcript->folder, EVIDENCE_EVENTS,
					       &transcript->log_size, err);
	return transcript->log < 0 ? transcript->log : 0;
}

void transcript_close(struct transcript *transcript)
{
	close_fd(&transcript->log);
	close_fd(&transcript->folder);
	free(transcript->spool);
	verified_release(&transcript->verified);
}

/* Returns what should replace @value, or NULL.  jcs_parse() has bounded the depth. */
static json_t *with_integers(json_t *value)
{
	double real = json_real_value(value);
	json_t *whole;

	if (json_is_real(value) && real >= -JCS_MAX_INTEGER && real <= JCS_MAX_INTEGER &&
	    real == (double)(json_int_t)real)
		return must(json_integer((json_int_t)real));
	for (size_t i = 0; i < json_array_size(value); i++) {
		whole = with_integers(json_array_get(value, i));
		if (whole)
			json_array_set_new(value, i, whole);
	}
	for (void *it = json_object_iter(value); it; it = json_object_iter_next(value, it)) {
		whole = with_integers(json_object_iter_value(it));
		if (whole)
			json_object_iter_set_new(value, it, whole);
	}
	return NULL;
}

static uint64_t tag_of(const char hash[SHA256_HEX_SIZE])
{
	uint64_t words[SHA256_HEX_SIZE / 2 / sizeof(uint64_t)] = {};

	hex_decode((uint8_t *)words, sizeof(words), hash);
	return words[0];
}

static int hear(struct chain *chain, json_t *event, struct pb_error *err)
{
	struct scan *scan = container_of(chain, struct scan, chain);
	const struct mark mark = {
		.offset = scan->offset,
		.tag = tag_of(chain->prev),
		.len = chain->len,
		.has_blob = json_object_get(event, "blob"),
	};

	scan->offset += chain->len + 1;
	with_integers(event);
	return scan->fn(event, &mark, scan->arg, err);
}

static int follow(const struct transcript *transcript, struct chain *chain, struct pb_error *err)
{
	__autofree char *chunk = must(malloc(CHUNK_SIZE));
	ssize_t got;

	for (off_t at = 0; (got = pread(transcript->log, chunk, CHUNK_SIZE, at)); at += got) {
		if (got < 0)
			return pb_fail_errno(err, EVIDENCE_EVENTS ": cannot be read");
		if (chain_add(chain, chunk, got, err))
			return -err->code;
	}
	if (transcript->sealed && strcmp(chain->prev, transcript->verified.last_event) != 0)
		return fail_changed(EVIDENCE_EVENTS, err);
	return chain_end(chain, err);
}

int transcript_scan(const struct transcript *transcript, event_fn fn, void *arg,
		    struct pb_error *err)
{
	struct scan scan = { .chain.heard = hear, .fn = fn, .arg = arg };
	int ret = follow(transcript, &scan.chain, err);

	chain_release(&scan.chain);
	return ret;
}

int transcript_load(const struct transcript *transcript, const struct mark *mark, json_t **event,
		    struct pb_error *err)
{
	__autofree char *line = must(calloc(1, mark->len + 1));
	char hash[SHA256_HEX_SIZE];
	int ret;

	*event = NULL;
	if (!mark->len)
		return 0;
	if (pread(transcript->log, line, mark->len, (off_t)mark->offset) < 0)
		return pb_fail_errno(err, EVIDENCE_EVENTS ": cannot be read");
	ret = digest_of(line, mark->len, hash, err);
	if (!ret && tag_of(hash) != mark->tag)
		return fail_changed(EVIDENCE_EVENTS, err);
	ret = ret ?: jcs_parse(line, mark->len, event, err);
	if (!ret)
		with_integers(*event);
	return ret;
}

int transcript_settings(const struct transcript *transcript, json_t **values, struct pb_error *err)
{
	uint64_t size;
	__autoclose int fd = transcript_open_file(transcript->folder, EVIDENCE_CONFIG, &size, err);
	__autojson json_t *doc = NULL;
	__autofree char *text = NULL;
	char hash[SHA256_HEX_SIZE];
	size_t len;

	if (fd < 0)
		return fd;
	text = read_all(fd, CONFIG_SIZE_MAX, &len);
	if (!text)
		return pb_fail_errno(err, EVIDENCE_CONFIG ": cannot be read");
	if (digest_of(text, len, hash, err) || jcs_parse(text, len, &doc, err))
		return pb_context(err, EVIDENCE_CONFIG);
	if (strcmp(hash, transcript->verified.config) != 0)
		return fail_changed(EVIDENCE_CONFIG, err);
	if (!json_is_object(json_object_get(doc, "settings")))
		return pb_fail(err, EBADMSG, EVIDENCE_CONFIG ": it has no settings");
	*values = json_incref(json_object_get(doc, "settings"));
	with_integers(*values);
	return 0;
}

int transcript_open_blob(const struct transcript *transcript, const char *hash, uint64_t *size,
			 struct pb_error *err)
{
	__autofree char *name = path_join(EVIDENCE_BLOBS, hash);

	if (!is_sha256_hex(hash))
		return pb_fail(err, EBADMSG, "its blob is not named by a hash");
	return transcript_open_file(transcript->folder, name, size, err);
}

static int copy_hashed(int from, int to, uint64_t size, struct digest *digest)
{
	__autofree char *chunk = must(malloc(CHUNK_SIZE));
	ssize_t got = 1;

	for (uint64_t at = 0; got && at < size; at += got) {
		got = pread(from, chunk, MIN(size - at, CHUNK_SIZE), (off_t)at);
		if (got < 0 || io_write(to, chunk, got))
			return -1;
		digest_add(digest, chunk, got);
	}
	return (int)lseek(to, 0, SEEK_SET);
}

/* Returns a file with no name, which has up to the first @size bytes of @from. */
static int copy_privately(const char *spool, int from, uint64_t size, char hash[SHA256_HEX_SIZE],
			  struct pb_error *err)
{
	int ret, copy = open(spool, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
	__cleanup(digest_release) struct digest digest = {};

	if (copy < 0 || copy_hashed(from, copy, size, &digest))
		ret = pb_fail_errno(err, "cannot copy the record into %s", spool);
	else
		ret = digest_finish(&digest, hash, err);
	if (ret)
		close_fd(&copy);
	return ret ?: copy;
}

int transcript_pin(struct transcript *transcript, const char *spool, struct pb_error *err)
{
	__cleanup(chain_release) struct chain chain = {};
	char hash[SHA256_HEX_SIZE];
	int copy = copy_privately(spool, transcript->log, transcript->log_size, hash, err);

	if (copy < 0)
		return copy;
	close(transcript->log);
	transcript->log = copy;
	transcript->spool = xstrdup(spool);
	return follow(transcript, &chain, err);
}

int transcript_pin_blob(const struct transcript *transcript, const char *hash, uint64_t *size,
			struct pb_error *err)
{
	__autoclose int blob = transcript_open_blob(transcript, hash, size, err);
	char found[SHA256_HEX_SIZE] = "";
	int copy = blob < 0 ? blob : copy_privately(transcript->spool, blob, *size, found, err);

	if (copy < 0 || !strcmp(found, hash))
		return copy;
	close(copy);
	return pb_fail(err, EBADMSG, EVIDENCE_BLOBS "/%s: that is not its hash", hash);
}

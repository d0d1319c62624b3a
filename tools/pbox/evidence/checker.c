// SPDX-License-Identifier: GPL-2.0
/* Reading one file of a hostile folder.  What is hashed is what the caller gets. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/checker.h"
#include "evidence/digest.h"
#include "evidence/io.h"
#include "evidence/lookahead.h"

#define CHUNK_SIZE	LOOKAHEAD_PIECE_SIZE
/* A shorter log is done before threads would pay. */
#define LONG_LOG	(4 * CHUNK_SIZE)

void checker_release(struct checker *c)
{
	json_decref(c->unseen);
	free(c->chunk);
}

const char *checker_listed(const struct checker *c, const char *path)
{
	return json_string_value(json_object_get(c->unseen, path));
}

static struct checker *outermost(struct checker *c)
{
	return c->outer ?: c;
}

static int cannot_read(struct checker *c)
{
	if (errno == ENOENT)
		return pb_fail(c->err, EBADMSG, "missing");
	return pb_fail_errno(c->err, "cannot be read");
}

static int charge(struct checker *c, uint64_t bytes)
{
	if (bytes > EVIDENCE_MAX_BYTES - outermost(c)->bytes)
		return pb_fail(c->err, EBADMSG, "takes the folder over %llu bytes",
			       EVIDENCE_MAX_BYTES);
	outermost(c)->bytes += bytes;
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

static int expect_hash(struct checker *c, const char *hash, const char *expected,
		       const char *source)
{
	if (expected && strcmp(hash, expected) != 0)
		return pb_fail(c->err, EBADMSG, "its hash is not the one in %s", source);
	return 0;
}

static int load(struct checker *c, int at, const char *name, size_t limit, struct jcs_text *text,
		char hash[SHA256_HEX_SIZE])
{
	int fd __autoclose = -1;
	uint64_t size = 0;
	ssize_t len;
	int ret;

	ret = open_file(c, at, name, &fd, &size);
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
	if (text->len != size)
		return pb_fail(c->err, EBADMSG, "changed while it was read");
	return digest_of(text->data, text->len, hash, c->err);
}

int checker_load(struct checker *c, int at, const char *name, size_t limit, const char *hash,
		 struct jcs_text *text)
{
	char found[SHA256_HEX_SIZE] = "";

	return load(c, at, name, limit, text, found) ?:
	       expect_hash(c, found, hash, EVIDENCE_MANIFEST);
}

int checker_peek(struct checker *c, int at, const char *name, size_t limit, const char *hash,
		 struct jcs_text *text)
{
	uint64_t bytes = outermost(c)->bytes;
	int ret = checker_load(c, at, name, limit, hash, text);

	outermost(c)->bytes = bytes;
	return ret;
}

int checker_load_seal(struct checker *c, const char *name, size_t limit, const char *hash,
		      const char *source, struct jcs_text *text)
{
	char found[SHA256_HEX_SIZE] = "";

	return load(c, c->folder, name, limit, text, found) ?: checker_found(c, name, found) ?:
	       expect_hash(c, found, hash, source);
}

int checker_stream(struct checker *c, int at, const char *name, const char *hash,
		   struct chain *chain)
{
	struct digest digest __cleanup(digest_release) = {};
	struct lookahead *ahead __cleanup(lookahead_stop) = NULL;
	struct checker *owner = outermost(c);
	char found[SHA256_HEX_SIZE] = "";
	int fd __autoclose = -1;
	uint64_t left = 0;
	ssize_t len;
	int ret;

	owner->chunk = owner->chunk ?: aligned_alloc(LOOKAHEAD_ALIGNMENT, CHUNK_SIZE);
	if (!owner->chunk)
		return pb_fail(c->err, ENOMEM, "out of memory");
	ret = open_file(c, at, name, &fd, &left);
	if (!ret && chain && left >= LONG_LOG)
		ahead = lookahead_start(chain);
	for (len = CHUNK_SIZE; !ret && len == CHUNK_SIZE; left -= len) {
		char *chunk = ahead ? lookahead_buffer(ahead) : owner->chunk;

		len = io_read(fd, chunk, CHUNK_SIZE);
		if (len < 0)
			return cannot_read(c);
		if ((uint64_t)len > left)
			return pb_fail(c->err, EBADMSG, "changed while it was read");
		digest_add(&digest, chunk, len);
		if (ahead)
			ret = lookahead_add(ahead, len, c->err);
		else if (chain)
			ret = chain_add(chain, chunk, len, c->err);
	}
	if (!ret && ahead)
		ret = lookahead_drain(ahead, c->err);
	if (!ret && chain)
		ret = chain_end(chain, c->err);
	return ret ?: digest_finish(&digest, found, c->err) ?:
	       expect_hash(c, found, hash, EVIDENCE_MANIFEST);
}

int checker_found(struct checker *c, const char *path, const char *hash)
{
	char outer_path[2 * (EVIDENCE_MAX_PATH + 1)];
	const char *listed;

	if (c->outer) {
		snprintf(outer_path, sizeof(outer_path), "%s/%s", c->prefix, path);
		listed = checker_listed(c->outer, outer_path);
		if (!listed)
			return pb_fail(c->err, EBADMSG, "not in the bundle's manifest");
		if (expect_hash(c, hash, listed, "the bundle's " EVIDENCE_MANIFEST))
			return -c->err->code;
		json_object_del(c->outer->unseen, outer_path);
	}
	json_object_del(c->unseen, path);
	return 0;
}

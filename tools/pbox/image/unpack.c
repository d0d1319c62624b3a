// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/digest.h"
#include "evidence/io.h"
#include "image/jail.h"
#include "image/manifest.h"
#include "image/unpack.h"
#include "session/alloc.h"
#include "session/fs.h"

#define PLAIN_FILE	"/plain.tar"

/**
 * struct unpacker - an import, from the inside.  Its descriptors last as long as the process.
 * @job: what to do
 * @result: what came of it
 * @stored: the store's layers
 * @budget: for all the layers
 * @source: where they are
 * @manifest: which they are
 * @chain: their folders' names
 * @roots: those folders, as far as they are done
 */
struct unpacker {
	const struct unpack_job *job;
	struct unpack_result *result;
	int stored;
	struct budget budget;
	struct source source;
	struct manifest manifest;
	struct chain chain;
	int roots[IMAGE_LAYERS_MAX];
};

/* Returns the counter of what is done. */
static uint64_t *begin(struct unpacker *u, enum progress_step step, const struct blob *blob)
{
	struct progress *progress = &u->result->progress;

	progress->step = step;
	progress->done = 0;
	progress->total = blob->size;
	return &progress->done;
}

static void set_budget(struct unpacker *u, uint64_t source_size)
{
	u->budget.max_bytes = u->job->max_bytes ?: budget_for(source_size);
	u->budget.max_entries = u->job->max_entries;
}

/* A saved image's files come in any order, so the archive must be one that can be sought in. */
static int decompress(struct unpacker *u, struct blob *blob, struct pb_error *err)
{
	struct budget budget = u->budget;
	__autostream struct stream *stream =
		stream_open(blob, &budget, begin(u, PROGRESS_DECOMPRESSING, blob));
	int plain = open(PLAIN_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	const void *data;
	ssize_t got;

	/* With no name, it need never reach the disk. */
	if (plain < 0 || unlinkat(AT_FDCWD, PLAIN_FILE, 0))
		return pb_fail_errno(err, "cannot make a file in the store");
	while ((got = stream_next(stream, &data, err)) > 0) {
		if (io_write(plain, data, got))
			return pb_fail_errno(err, "cannot decompress it into the store");
	}
	*blob = (struct blob){ .fd = plain, .size = budget.streamed };
	return got;
}

/* An image of one layer, with no settings. */
static int describe_root(struct unpacker *u, const struct blob *blob, struct pb_error *err)
{
	__autojson json_t *config = NULL;
	char hex[SHA256_HEX_SIZE];

	if (blob_digest(blob, begin(u, PROGRESS_CHECKING, blob), hex, err))
		return -err->code;
	config = must(json_pack("{s{s[s+]}}", "rootfs", "diff_ids", IMAGE_DIGEST_PREFIX, hex));
	u->manifest.layers[u->manifest.count++].blob = *blob;
	return description_make(config, &u->manifest.description, err);
}

static int read_archive(struct unpacker *u, struct blob *blob, struct pb_error *err)
{
	set_budget(u, blob->size);
	if (blob_is_compressed(blob) && decompress(u, blob, err))
		return -err->code;
	if (!blob->size)
		return pb_fail(err, EBADMSG, "it is empty");
	u->source.fd = blob->fd;
	if (source_scan(&u->source, err))
		return -err->code;
	if (u->source.is_root)
		return describe_root(u, blob, err);
	return manifest_find(&u->source, u->job->wanted, &u->manifest, err);
}

static int read_source(struct unpacker *u, struct pb_error *err)
{
	uint64_t size = 0;
	struct stat st;

	if (fstat(u->source.fd, &st))
		return pb_fail_errno(err, "cannot read it");
	if (!S_ISDIR(st.st_mode))
		return read_archive(u, &(struct blob){ u->source.fd, 0, st.st_size }, err);
	if (manifest_find(&u->source, u->job->wanted, &u->manifest, err))
		return -err->code;
	for (size_t i = 0; i < u->manifest.count; i++)
		size += u->manifest.layers[i].blob.size;
	set_budget(u, size);
	return 0;
}

static int compare(const char *what, const char *claimed, const char *found, struct pb_error *err)
{
	if (!strcmp(claimed, found))
		return 0;
	return pb_fail(err, EBADMSG, "wrong %s: it should be sha256:%s, and is sha256:%s", what,
		       claimed, found);
}

/* Before anything is parsed, as far as that is possible. */
static int check_blob(struct unpacker *u, size_t i, const char *diff_id, struct pb_error *err)
{
	const struct blob *blob = &u->manifest.layers[i].blob;
	const char *claimed = u->manifest.layers[i].digest;
	bool plain = !blob_is_compressed(blob);
	char found[SHA256_HEX_SIZE];

	if (u->source.is_root || (!*claimed && !plain))
		return 0;
	return blob_digest(blob, begin(u, PROGRESS_CHECKING, blob), found, err) ?:
	       compare("digest", *claimed ? claimed : found, found, err) ?:
	       compare("diff id", plain ? diff_id : found, found, err);
}

/* A layer that the store has is still read, so that what is accepted does not depend on that. */
static int take_layer(struct unpacker *u, size_t i, struct pb_error *err)
{
	const json_t *diff_ids = description_diff_ids(u->manifest.description);
	const char *diff_id = image_digest_hex(json_string_value(json_array_get(diff_ids, i)));
	const struct blob *blob = &u->manifest.layers[i].blob;
	uint64_t *progress = &u->result->progress.done;
	__autofree char *path = xasprintf("/%s", u->chain.ids[i]);
	__autostream struct stream *stream = stream_open(blob, &u->budget, progress);
	char found[SHA256_HEX_SIZE];
	int root;

	if (check_blob(u, i, diff_id, err))
		return -err->code;
	u->roots[i] = open_beneath(u->stored, u->chain.ids[i], FOLDER_FLAGS);
	if (u->roots[i] >= 0 && !blob_is_compressed(blob))
		return budget_add_bytes(&u->budget, &u->budget.streamed, blob->size, err);
	begin(u, u->roots[i] >= 0 ? PROGRESS_CHECKING : PROGRESS_UNPACKING, blob);
	if (u->roots[i] >= 0)
		return stream_finish(stream, found, err) ?: compare("diff id", diff_id, found, err);

	root = mkdirat(AT_FDCWD, path, 0700) ?: open(path, FOLDER_FLAGS);
	if (root < 0)
		return pb_fail_errno(err, "cannot make a folder in the store");
	u->roots[i] = root;
	/* Some builders leave out a layer's end mark; its diff id shows that it is whole. */
	return layer_extract(stream, root, u->source.is_root, &u->budget, &u->result->left_out,
			     err) ?:
	       stream_finish(stream, found, err) ?: compare("diff id", diff_id, found, err) ?:
	       layer_settle(root, u->roots, i, err);
}

static int take_image(struct unpacker *u, struct pb_error *err)
{
	struct unpack_result *result = u->result;
	size_t len;

	if (read_source(u, err) || description_chain(u->manifest.description, &u->chain, err))
		return -err->code;
	len = json_dumpb(u->manifest.description, result->description, DESCRIPTION_SIZE_MAX,
			 JSON_COMPACT);
	if (!len || len > DESCRIPTION_SIZE_MAX)
		return pb_fail(err, EFBIG, "the image's settings take more than %d bytes",
			       DESCRIPTION_SIZE_MAX);
	memcpy(result->id, u->manifest.id, sizeof(result->id));
	memcpy(result->name, u->manifest.name, sizeof(result->name));

	result->progress.layers = u->chain.count;
	for (size_t i = 0; i < u->chain.count; i++) {
		result->progress.layer = i + 1;
		if (take_layer(u, i, err))
			return u->source.is_root ? -err->code : pb_context(err, "layer %zu", i + 1);
	}
	result->size = u->budget.streamed;
	return 0;
}

int unpack(const struct unpack_job *job, struct unpack_result *result, struct pb_error *err)
{
	struct unpacker u = { .job = job, .result = result };
	char hex[SHA256_HEX_SIZE];
	int ret;

	/* Each of the libraries opens files on its first use. */
	json_object_seed(0);
	if (libarchive_load(err) || digest_of("", 0, hex, err))
		return -err->code;
	u.source.fd = jail_open(job->source, err);
	u.stored = u.source.fd < 0 ? -1 : jail_open(job->layers, err);
	if (u.stored < 0 || jail_enter(job->work, (int[]){ u.source.fd, u.stored }, 2, err))
		return -err->code;
	ret = take_image(&u, err);
	manifest_free(&u.manifest);
	source_free(&u.source);
	return ret;
}

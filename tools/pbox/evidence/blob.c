// SPDX-License-Identifier: GPL-2.0
/* Contents stored by hash.  A blob has a draft's name until it is whole. */
#include <fcntl.h>
#include <sys/stat.h>

#include "evidence/writer.h"

#define BLOB_NAME_SIZE	(sizeof(EVIDENCE_BLOBS "/") + SHA256_HEX_SIZE)

struct evidence_blob {
	LIST_ENTRY(evidence_blob) link;
	struct evidence *ev;
	struct digest digest;
	uint64_t len;
	int fd;
	char draft[BLOB_NAME_SIZE];
};

/* The folder is made late because verify refuses an empty one. */
static int open_blobs_folder(struct evidence *ev, struct pb_error *err)
{
	if (ev->blobs < 0 && !mkdirat(ev->folder, EVIDENCE_BLOBS, 0755))
		ev->blobs = openat(ev->folder, EVIDENCE_BLOBS,
				   O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return ev->blobs < 0 ? pb_fail_errno(err, "cannot make " EVIDENCE_BLOBS) : 0;
}

static int open_blob(struct evidence *ev, struct evidence_blob **out, struct pb_error *err)
{
	struct evidence_blob *blob = calloc(1, sizeof(*blob));

	if (!blob)
		return pb_fail(err, ENOMEM, "out of memory");
	blob->ev = ev;
	snprintf(blob->draft, sizeof(blob->draft), EVIDENCE_BLOBS "/partial-%lu", ev->drafts++);
	blob->fd = writer_create_file(ev, blob->draft, err);
	if (blob->fd < 0) {
		free(blob);
		return -err->code;
	}
	LIST_INSERT_HEAD(&ev->open_blobs, blob, link);
	*out = blob;
	return 0;
}

int evidence_blob_open(struct evidence *ev, struct evidence_blob **blob, struct pb_error *err)
{
	int ret;

	*blob = NULL;
	ret = writer_usable(ev, err) ?: open_blobs_folder(ev, err) ?: open_blob(ev, blob, err);
	return writer_result(ev, ret, err);
}

int evidence_blob_write(struct evidence_blob *blob, const void *data, size_t len,
			struct pb_error *err)
{
	struct evidence *ev = blob->ev;
	int ret;

	digest_add(&blob->digest, data, len);
	blob->len += len;
	ret = writer_usable(ev, err) ?: writer_write(ev, blob->fd, blob->draft, data, len, err);
	return writer_result(ev, ret, err);
}

static void release_blob(struct evidence_blob *blob)
{
	if (blob->draft[0])
		unlinkat(blob->ev->folder, blob->draft, 0);
	digest_release(&blob->digest);
	close(blob->fd);
	free(blob);
}

void writer_drop_blobs(struct evidence *ev)
{
	struct evidence_blob *blob, *next;

	for (blob = LIST_FIRST(&ev->open_blobs); blob; blob = next) {
		next = LIST_NEXT(blob, link);
		release_blob(blob);
	}
	LIST_INIT(&ev->open_blobs);
}

static int keep_blob(struct evidence_blob *blob, const char *hash, struct pb_error *err)
{
	struct evidence *ev = blob->ev;
	char name[BLOB_NAME_SIZE];

	snprintf(name, sizeof(name), EVIDENCE_BLOBS "/%s", hash);
	if (json_object_get(ev->files, name)) {
		ev->bytes -= blob->len;
		return 0;
	}
	if (renameat(ev->folder, blob->draft, ev->folder, name))
		return pb_fail_errno(err, "cannot store %s", name);
	blob->draft[0] = '\0';
	/* Only a hint, so that sealing has less to wait for. */
	sync_file_range(blob->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	return writer_list(ev, name, hash, err);
}

int evidence_blob_finish(struct evidence_blob *blob, char hash[SHA256_HEX_SIZE],
			 struct pb_error *err)
{
	struct evidence *ev = blob->ev;
	int ret;

	hash[0] = '\0';
	ret = writer_usable(ev, err) ?: digest_finish(&blob->digest, hash, err) ?:
	      keep_blob(blob, hash, err);
	LIST_REMOVE(blob, link);
	release_blob(blob);
	return writer_result(ev, ret, err);
}

int evidence_put_blob(struct evidence *ev, const void *data, size_t len,
		      char hash[SHA256_HEX_SIZE], struct pb_error *err)
{
	struct evidence_blob *blob;
	int ret;

	hash[0] = '\0';
	ret = evidence_blob_open(ev, &blob, err);
	if (!blob)
		return ret;
	/* A failure here spoils the folder, so finishing reports it. */
	evidence_blob_write(blob, data, len, err);
	return evidence_blob_finish(blob, hash, err);
}

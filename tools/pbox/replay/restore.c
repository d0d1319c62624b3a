// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "audit/policy.h"
#include "audit/tree.h"
#include "evidence/digest.h"
#include "evidence/io.h"
#include "evidence/jcs.h"
#include "replay/field.h"
#include "replay/restore.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/scratch.h"

#define FILES_NAME	"agent"
#define POLICY_NAME	"policy.yaml"
/* A byte of a path may take six in the list, and a program is named twice. */
#define LIST_MAX	((size_t)TREE_ENTRIES_MAX * (12 * TREE_PATH_MAX + 128))

struct restoring {
	const struct transcript *transcript;
	size_t bytes;
	struct pb_error *err;
};

static int keep_event(json_t *event, const struct mark *mark, void *arg, struct pb_error *err)
{
	json_t **found = arg;

	if (!*found && field_is(event, "type", "harness"))
		*found = json_incref(event);
	return 0;
}

static char *read_blob(struct restoring *all, const char *hash, size_t max, size_t *len)
{
	uint64_t size;
	__autoclose int fd = transcript_pin_blob(all->transcript, hash, &size, all->err);
	char *data;

	if (fd < 0)
		return NULL;
	data = lseek(fd, 0, SEEK_SET) ? NULL : read_all(fd, max, len);
	if (!data)
		pb_fail_errno(all->err, "cannot read its blob %s", hash);
	return data;
}

/* The folder has no link, as only this makes anything there. */
static int open_parent(int dir, const char *path, const char **name)
{
	__autofree char *parent = NULL;

	*name = basename(path);
	parent = must(strndup(path, *name - path));
	return open_beneath(dir, parent, FOLDER_FLAGS);
}

static int restore_file(struct restoring *all, int dir, const char *path, const char *hash,
			size_t max)
{
	size_t len = 0;
	const char *name;
	__autofree char *data = read_blob(all, hash, max, &len);
	__autoclose int parent = open_parent(dir, path, &name), fd = -1;

	if (!data)
		return -all->err->code;
	all->bytes += len;
	if (all->bytes > TREE_BYTES_MAX + POLICY_FILE_MAX)
		return pb_fail(all->err, EFBIG, "it holds more than %d MiB", TREE_BYTES_MAX >> 20);
	if (parent >= 0)
		fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || io_write(fd, data, len))
		return pb_fail_errno(all->err, "cannot make %.200s", path);
	return 0;
}

static int restore_entries(struct restoring *all, int dir, const json_t *list)
{
	const json_t *folders = json_object_get(list, "folders"), *hash;
	const json_t *programs = json_object_get(list, "executable");
	json_t *files = json_object_get(list, "files");
	const char *path, *name;

	if (jcs_count(json_object_get(list, "format")) != TREE_FORMAT)
		return pb_fail(all->err, EBADMSG, "its format is not %d; use a newer pbox",
			       TREE_FORMAT);
	if (json_array_size(folders) + json_object_size(files) > TREE_ENTRIES_MAX)
		return pb_fail(all->err, E2BIG, "over %d files and folders", TREE_ENTRIES_MAX);
	for (size_t i = 0; i < json_array_size(folders); i++) {
		__autoclose int parent = -1;

		path = jcs_string(json_array_get(folders, i)) ?: "";
		parent = open_parent(dir, path, &name);
		if (parent < 0 || mkdirat(parent, name, 0700))
			return pb_fail_errno(all->err, "cannot make %.200s", path);
	}
	json_object_foreach(files, path, hash) {
		if (restore_file(all, dir, path, jcs_string(hash) ?: "", TREE_FILE_MAX))
			return -all->err->code;
	}
	for (size_t i = 0; i < json_array_size(programs); i++) {
		__autoclose int fd = -1;

		path = jcs_string(json_array_get(programs, i)) ?: "";
		fd = open_beneath(dir, path, O_RDONLY);
		if (fd < 0 || fchmod(fd, 0700))
			return pb_fail_errno(all->err, "cannot make %.200s executable", path);
	}
	return 0;
}

static int check_hash(const char *path, const char *wanted, struct pb_error *err)
{
	__cleanup(jcs_text_release) struct jcs_text list = {};
	__cleanup(tree_free) struct tree tree = {};
	char hash[SHA256_HEX_SIZE];
	int ret = tree_read(&tree, path, err) ?: tree_describe(&tree, &list, err) ?:
		  digest_of(list.data, list.len, hash, err);

	if (!ret && strcmp(hash, wanted) != 0)
		return pb_fail(err, EBADMSG, "its list is not that of any folder");
	return ret;
}

static int restore(struct restoring *all, const json_t *event, const char *folder,
		   struct config *config)
{
	const char *hash = field_text(event, "sha256");
	__autoclose int top = open(folder, FOLDER_FLAGS), dir = -1;
	__autojson json_t *list = NULL;
	size_t len = 0;
	__autofree char *text = read_blob(all, hash, LIST_MAX, &len);

	if (!text)
		return -all->err->code;
	if (top >= 0 && !mkdirat(top, FILES_NAME, 0700))
		dir = open_beneath(top, FILES_NAME, FOLDER_FLAGS);
	if (dir < 0)
		return pb_fail_errno(all->err, "cannot make a folder in %s", folder);
	free(config->harness);
	free(config->policy);
	config->harness = path_join(folder, FILES_NAME);
	config->policy = path_join(folder, POLICY_NAME);
	return jcs_parse(text, len, &list, all->err) ?: restore_entries(all, dir, list) ?:
	       check_hash(config->harness, hash, all->err) ?:
	       restore_file(all, top, POLICY_NAME, field_text(event, "policy_sha256"),
			    POLICY_FILE_MAX);
}

int restore_harness(const struct transcript *transcript, const char *state, struct config *config,
		    struct restored *restored, struct pb_error *err)
{
	struct restoring all = { transcript, .err = err };
	__autojson json_t *event = NULL, *recorded = NULL;
	int ret = transcript_settings(transcript, &recorded, err);

	if (ret || !*field_text(recorded, "harness"))
		return ret;
	if (transcript_scan(transcript, keep_event, &event, err))
		return -err->code;
	if (!event)
		return pb_fail(err, EBADMSG, "it had --harness, but has no event for that");
	restored->lock = scratch_make(state, SCRATCH_RESTORED, &restored->path, err);
	if (restored->lock < 0)
		return restored->lock;
	return restore(&all, event, restored->path, config) ? pb_context(err, "its --harness") : 0;
}

void restored_remove(struct restored *restored)
{
	if (restored->lock >= 0)
		remove_tree(AT_FDCWD, restored->path);
	close_fd(&restored->lock);
	free(restored->path);
}

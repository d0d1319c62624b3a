// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "audit/characters.h"
#include "audit/policy.h"
#include "audit/tree.h"
#include "evidence/digest.h"
#include "evidence/io.h"
#include "evidence/jcs.h"
#include "session/fs.h"
#include "text.h"

struct walk {
	struct tree *tree;
	int top;
	bool reads;
	struct pb_error *err;
};

static int pass_over(struct tree_entry *entry, const char *rule, const char *problem)
{
	entry->rule = rule;
	entry->problem = problem;
	return 0;
}

/* @found is an O_PATH descriptor, so no device has been opened and no FIFO waited for. */
static int read_contents(struct walk *walk, struct tree_entry *entry, int found)
{
	char link[FD_PATH_SIZE];
	__autoclose int fd = -1;
	struct stat st;

	if (found < 0 || fstat(found, &st) || !S_ISREG(st.st_mode))
		return pass_over(entry, RULE_SPECIAL, S_ISLNK(entry->stamp.st_mode) ?
				 "a link, and not a relative one to a file in the folder" :
				 "neither a file nor a folder");
	if (st.st_size > TREE_FILE_MAX)
		return pass_over(entry, RULE_LIMIT, "larger than 8 MiB");
	fd = open(fd_path(found, link), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	entry->data = fd < 0 ? NULL : read_all(fd, TREE_FILE_MAX, &entry->len);
	if (!entry->data)
		return pb_fail_errno(walk->err, "cannot read %s", entry->path);
	entry->executable = st.st_mode & 0111;
	walk->tree->files++;
	walk->tree->bytes += entry->len;
	if (walk->tree->bytes > TREE_BYTES_MAX)
		return pb_fail(walk->err, EFBIG, "it holds more than %d MiB", TREE_BYTES_MAX >> 20);
	return digest_of(entry->data, entry->len, entry->sha256, walk->err);
}

/* Takes @path over. */
static struct tree_entry *add_entry(struct tree *tree, char *path, const struct stat *st)
{
	tree->entries = grow_by_doubling(tree->entries, tree->count, sizeof(*tree->entries));
	tree->entries[tree->count] = (struct tree_entry){ .path = path, .stamp = *st };
	return &tree->entries[tree->count++];
}

static int visit_folder(struct walk *walk, int dir, const char *path, unsigned int depth);

static int visit(struct walk *walk, int dir, const char *folder, const char *name,
		 unsigned int depth)
{
	__autoclose int found = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct tree_entry *entry;
	struct stat st;

	if (found < 0 || fstat(found, &st))
		return pb_fail_errno(walk->err, "cannot read %s%s%s", folder, *folder ? "/" : "",
				     name);
	if (walk->tree->count > TREE_ENTRIES_MAX)
		return pb_fail(walk->err, E2BIG, "it has more than %d files and folders",
			       TREE_ENTRIES_MAX);
	entry = add_entry(walk->tree, path_join(folder, name), &st);
	if (!pb_utf8_valid(name, strlen(name)))
		return pass_over(entry, RULE_SPECIAL, "its name is not UTF-8");
	if (depth > TREE_DEPTH_MAX || strlen(entry->path) > TREE_PATH_MAX)
		return pass_over(entry, RULE_LIMIT, "a path of over 32 names or 1024 bytes");
	if (S_ISDIR(st.st_mode))
		return visit_folder(walk, found, entry->path, depth);
	if (!walk->reads)
		return 0;
	if (S_ISLNK(st.st_mode)) {
		close_fd(&found);
		found = open_within(walk->top, entry->path, O_PATH);
	}
	return read_contents(walk, entry, found);
}

static int visit_folder(struct walk *walk, int dir, const char *path, unsigned int depth)
{
	__autoclosedir DIR *listing = open_listing(dir, ".");
	const struct dirent *next;
	int ret = 0;

	while (!ret && listing && (next = next_entry(listing)))
		ret = visit(walk, dir, path, next->d_name, depth + 1);
	if (!ret && (!listing || errno))
		return pb_fail_errno(walk->err, "cannot list %s", *path ? path : "it");
	return ret;
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct tree_entry *)a)->path, ((const struct tree_entry *)b)->path);
}

static int walk_tree(struct tree *tree, const char *path, bool reads, struct pb_error *err)
{
	__autoclose int top = open(path, O_PATH | O_CLOEXEC);
	struct walk walk = { tree, top, reads, err };
	struct stat st;
	int ret;

	if (top < 0 || fstat(top, &st))
		return pb_fail_errno(err, "cannot open it");
	add_entry(tree, xstrdup(""), &st);
	if (S_ISDIR(st.st_mode))
		ret = visit_folder(&walk, top, "", 0);
	else if (S_ISREG(st.st_mode) && pb_utf8_valid(basename(path), strlen(basename(path))))
		ret = read_contents(&walk, add_entry(tree, xstrdup(basename(path)), &st), top);
	else
		ret = pb_fail(err, ENOTDIR, "it is not a folder");
	qsort(tree->entries, tree->count, sizeof(*tree->entries), by_path);
	return ret;
}

int tree_read(struct tree *tree, const char *path, struct pb_error *err)
{
	return walk_tree(tree, path, true, err);
}

int tree_stamp(struct tree *tree, const char *path, struct pb_error *err)
{
	return walk_tree(tree, path, false, err);
}

const struct tree_entry *tree_find(const struct tree *tree, const char *path)
{
	const struct tree_entry key = { .path = (char *)path };

	return tree->count ? bsearch(&key, tree->entries, tree->count, sizeof(key), by_path) : NULL;
}

void tree_free(struct tree *tree)
{
	for (size_t i = 0; i < tree->count; i++) {
		free(tree->entries[i].path);
		free(tree->entries[i].data);
	}
	free(tree->entries);
	*tree = (struct tree){};
}

int tree_describe(const struct tree *tree, struct jcs_text *list, struct pb_error *err)
{
	json_t *files = must(json_object()), *folders = must(json_array());
	json_t *programs = must(json_array());
	__autojson json_t *all = must(json_pack("{si,so,so,so}", "format", TREE_FORMAT,
						"files", files, "folders", folders,
						"executable", programs));

	for (size_t i = 1; i < tree->count; i++) {
		const struct tree_entry *entry = &tree->entries[i];

		if (entry->rule)
			continue;
		if (entry->data)
			xjson_set(files, entry->path, json_string(entry->sha256));
		else
			xjson_append(folders, json_string(entry->path));
		if (entry->executable)
			xjson_append(programs, json_string(entry->path));
	}
	return jcs_encode(all, list, err);
}

static int write_entry(const struct tree_entry *entry, int dir, uid_t owner)
{
	__autoclose int fd = -1;

	if (entry->data)
		fd = openat(dir, entry->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	else if (!*entry->path || !mkdirat(dir, entry->path, 0700))
		fd = open_beneath(dir, entry->path, FOLDER_FLAGS);
	if (fd < 0 || io_write(fd, entry->data, entry->len) || fchown(fd, owner, owner))
		return -1;
	return fchmod(fd, entry->executable || !entry->data ? 0755 : 0644);
}

int tree_write(const struct tree *tree, int dir, uid_t owner)
{
	for (size_t i = 0; i < tree->count; i++) {
		if (!tree->entries[i].rule && write_entry(&tree->entries[i], dir, owner))
			return -1;
	}
	return 0;
}

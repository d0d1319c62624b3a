// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>

#include "changes/baseline.h"
#include "changes/set.h"
#include "evidence/digest.h"
#include "session/fs.h"
#include "units.h"

static int add_xattr(const char *name, const void *value, size_t size, void *digest)
{
	digest_add(digest, name, strlen(name) + 1);
	digest_add(digest, &size, sizeof(size));
	digest_add(digest, value, size);
	return 0;
}

char *folder_attributes(const struct node *folder)
{
	__cleanup(digest_release) struct digest digest = {};
	char xattrs[SHA256_HEX_SIZE] = "";
	struct pb_error ignored;

	if (node_xattrs(folder, add_xattr, &digest) ||
	    ((digest.ctx || digest.failed) && digest_finish(&digest, xattrs, &ignored)))
		return NULL;
	return xasprintf("%o %u:%u %s", folder->st.st_mode & ALLPERMS, folder->st.st_uid,
			 folder->st.st_gid, xattrs);
}

/* With a slash after each; or NULL. */
static json_t *list_names(const struct node *folder, size_t *room, json_t *subfolders)
{
	__autoclosedir DIR *listing = open_listing(folder->fd, ".");
	__autofree char *names = NULL;
	struct dirent *entry;
	bool whole;
	size_t len;
	FILE *out;

	if (!listing)
		return NULL;
	out = must(open_memstream(&names, &len));
	for (; (entry = next_entry(listing)) && *room; --*room) {
		fprintf(out, "%s/", entry->d_name);
		if (subfolders && json_array_size(subfolders) < BASELINE_FOLDERS_MAX &&
		    (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
			xjson_append(subfolders, json_string_nocheck(entry->d_name));
	}
	whole = !entry && !errno;
	return fclose(out) || !whole ? NULL : stored_string(names);
}

json_t *folder_describe(const struct node *folder, size_t *room, json_t *subfolders)
{
	__autofree char *attributes = folder_attributes(folder);
	__autofree char *stamp = stamp_of(folder, false);

	if (!attributes)
		return NULL;
	return must(json_pack("{ss,ss,so*}", "stamp", stamp, "attributes", attributes,
			      "names", list_names(folder, room, subfolders)));
}

/* Consumes @line.  The caller looks for errors. */
static void put_line(FILE *out, json_t *line)
{
	json_dumpf(must(line), out, JSON_COMPACT);
	fputc('\n', out);
	json_decref(line);
}

/* A folder that cannot be read is left out, and a commit is then the more careful there. */
static void save_layer(const struct layout *layout, size_t index, FILE *out)
{
	const struct layer *layer = &layout->layers[index];
	__autojson json_t *queue = must(json_pack("[s]", ""));
	__autoclose int root = open_resolved(layer->source, FOLDER_FLAGS);
	size_t room = BASELINE_NAMES_MAX;

	for (size_t i = 0; i < json_array_size(queue); i++) {
		const char *path = json_string_value(json_array_get(queue, i));
		__autofree char *inside = path_join(layer->path, path), *key = NULL;
		__autojson json_t *below = must(json_array());
		__autonode struct node folder = NODE_INIT;
		json_t *line;

		if (layout_owner(layout, inside) != layer || layout_hides(layout, inside) ||
		    node_open(&folder, root, path) || !node_is_folder(&folder))
			continue;
		line = folder_describe(&folder, &room, below);
		if (!line)
			continue;
		key = path_key(index, path);
		xjson_set(line, "folder", json_string(key));
		put_line(out, line);
		for (size_t j = 0; j < json_array_size(below); j++) {
			const char *name = json_string_value(json_array_get(below, j));
			__autofree char *next = path_join(path, name);

			if (json_array_size(queue) < BASELINE_FOLDERS_MAX)
				xjson_append(queue, json_string_nocheck(next));
		}
	}
}

static bool is_share(const struct layer *layer, const struct config *config)
{
	for (unsigned int i = 0; layer->kind == LAYER_OVERLAY && i < config->nr_shares; i++) {
		if (layer->source && path_below(layer->path, config->shares[i].path))
			return true;
	}
	return false;
}

int baseline_save(const struct layout *layout, const struct config *config, int dir,
		  struct pb_error *err)
{
	int fd = openat(dir, BASELINE_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	__autofclose FILE *out = fd < 0 ? NULL : must(fdopen(fd, "w"));
	json_t *shares;

	if (!out)
		return pb_fail_errno(err, "cannot write %s in the state folder", BASELINE_FILE);
	shares = must(json_object());
	for (size_t i = 0; i < layout->count; i++) {
		__autofree char *key = path_key(i, "");

		if (is_share(&layout->layers[i], config))
			set_add(shares, key);
	}
	put_line(out, json_pack("{si,so}", "format", BASELINE_FORMAT, "shares", shares));
	for (size_t i = 0; i < layout->count; i++) {
		if (is_share(&layout->layers[i], config))
			save_layer(layout, i, out);
	}
	if (fflush(out) || ferror(out))
		return pb_fail_errno(err, "cannot write %s in the state folder", BASELINE_FILE);
	return 0;
}

static int load_lines(struct baseline *baseline, FILE *in, struct pb_error *err)
{
	__autojson json_t *header = json_loadf(in, JSON_DISABLE_EOF_CHECK, NULL);
	json_int_t format = json_integer_value(json_object_get(header, "format"));

	if (format > BASELINE_FORMAT)
		return pb_fail(err, EPROTO, "%s has format %lld; use a newer pbox", BASELINE_FILE,
			       format);
	baseline->shares = json_incref(json_object_get(header, "shares"));
	while (format == BASELINE_FORMAT) {
		__autojson json_t *line = json_loadf(in, JSON_DISABLE_EOF_CHECK, NULL);
		const char *key = json_string_value(json_object_get(line, "folder"));

		if (!key)
			break;
		xjson_set(baseline->folders, key, json_incref(line));
	}
	return ferror(in) ? pb_fail_errno(err, "cannot read %s", BASELINE_FILE) : 0;
}

int baseline_load(struct baseline *baseline, const struct record *record, struct journal *journal,
		  struct pb_error *err)
{
	int fd = openat(record->dir, BASELINE_FILE, O_RDONLY | O_CLOEXEC);
	__autofclose FILE *in = fd < 0 ? NULL : must(fdopen(fd, "r"));

	if (!in && errno != ENOENT)
		return pb_fail_errno(err, "cannot read %s", BASELINE_FILE);
	baseline->journal = journal;
	baseline->folders = must(json_object());
	baseline->names = must(json_object());
	if (pb_parse_time(record->created, &baseline->start, err))
		return pb_fail(err, EBADMSG, "%s is damaged", RECORD_FILE);
	return in ? load_lines(baseline, in, err) : 0;
}

void baseline_free(struct baseline *baseline)
{
	json_decref(baseline->shares);
	json_decref(baseline->folders);
	json_decref(baseline->names);
}

bool baseline_is_share(const struct baseline *baseline, size_t layer)
{
	__autofree char *key = path_key(layer, "");

	return set_has(baseline->shares, key);
}

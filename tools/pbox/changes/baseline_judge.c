// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "changes/baseline.h"
#include "changes/set.h"
#include "session/fs.h"

#define MADE		"the host made it"
#define CHANGED		"the host changed it"
#define DELETED		"the host deleted it"
#define REPLACED	"the host replaced it, or a folder above it"
#define UNSURE		"the host changed its folder, and what that held before is not known"

#define FOLDER_STAMP	"folder "

/* FAT's times are the coarsest. */
#define COARSE_TIME_STEP	2

enum standing {
	FOLDER_SAME,		/* it is the one that was there at the start */
	FOLDER_FRESH,		/* there was none */
	FOLDER_REPLACED,
	FOLDER_UNSURE,
};

/**
 * struct folder - one of the host's, on the way to a path
 * @node: itself
 * @key: its path_key()
 * @standing: what it is to the one of the start
 * @entry: what is known of that one, or NULL
 */
struct folder {
	struct node node;
	char *key;
	enum standing standing;
	const json_t *entry;
};

enum presence { ABSENT, PRESENT, UNKNOWN };

static void folder_free(struct folder *folder)
{
	node_close(&folder->node);
	free(folder->key);
}

/* The ctime is last, so that a stamp without it is the start of one with it. */
char *stamp_of(const struct node *node, bool may_be_linked)
{
	const struct stat *st = &node->st;
	char changed[48] = "";

	if (!node_exists(node))
		return xstrdup("");
	if (node_is_folder(node))
		return xasprintf(FOLDER_STAMP "%lu;", st->st_ino);
	if (!may_be_linked)
		snprintf(changed, sizeof(changed), "%ld.%09ld;", st->st_ctim.tv_sec,
			 st->st_ctim.tv_nsec);
	return xasprintf("file %lu %o %u:%u %ld %ld.%09ld;%s", st->st_ino, st->st_mode, st->st_uid,
			 st->st_gid, st->st_size, st->st_mtim.tv_sec, st->st_mtim.tv_nsec, changed);
}

bool stamp_is_folder(const char *stamp)
{
	return !strncmp(stamp, FOLDER_STAMP, strlen(FOLDER_STAMP));
}

bool stamp_matches(const char *stamp, const struct node *node)
{
	__autofree char *now = stamp_of(node, false);

	return *stamp ? !strncmp(now, stamp, strlen(stamp)) : !*now;
}

static bool is_touched(const struct baseline *baseline, const struct node *node)
{
	const struct timespec *time = &node->st.st_ctim;
	time_t second = baseline->start / NSEC_PER_SEC;

	if (!time->tv_nsec)
		return time->tv_sec > second - COARSE_TIME_STEP;
	return time->tv_sec > second ||
	       (time->tv_sec == second && time->tv_nsec >= (long)(baseline->start % NSEC_PER_SEC));
}

static const char *entry_text(const struct folder *folder, const char *field)
{
	return json_string_value(json_object_get(folder->entry, field));
}

/* Whether @folder, which is the same, had @name at the start. */
static enum presence had(struct baseline *baseline, const struct folder *folder, const char *name)
{
	json_t *set = json_object_get(baseline->names, folder->key);

	if (!set) {
		__autofree char *names = stored_text(json_object_get(folder->entry, "names"));
		char *rest = names;

		if (!names)
			return UNKNOWN;
		set = must(json_object());
		table_put(baseline->names, folder->key, set);
		while (rest)
			set_add(set, strsep(&rest, "/"));
	}
	return set_has(set, name) ? PRESENT : ABSENT;
}

/* For a folder of which nothing is recorded. */
static enum standing infer(struct baseline *baseline, const struct folder *parent,
			   const char *name, const struct folder *folder)
{
	if (!parent)
		return FOLDER_SAME;
	if (parent->standing != FOLDER_SAME)
		return parent->standing;
	if (set_has(baseline->journal->committed, folder->key) ||
	    had(baseline, parent, name) == ABSENT)
		return FOLDER_FRESH;
	/* To put another in its place would have touched both. */
	if (is_touched(baseline, &parent->node) && is_touched(baseline, &folder->node))
		return FOLDER_UNSURE;
	return FOLDER_SAME;
}

/* A commit is about to touch the folder, and then it would be too late to ask. */
static int learn(struct baseline *baseline, struct folder *folder)
{
	__autofree char *stamp = stamp_of(&folder->node, false);
	size_t room = BASELINE_NAMES_MAX;
	json_t *entry;

	if (is_touched(baseline, &folder->node))
		entry = must(json_pack("{ss}", "stamp", stamp));
	else
		entry = folder_describe(&folder->node, &room, NULL);
	if (!entry)
		return -1;
	xjson_set(baseline->journal->known, folder->key, entry);
	folder->entry = entry;
	return 0;
}

static int recognise(struct baseline *baseline, const struct folder *parent, const char *name,
		     struct folder *folder)
{
	const char *stamp;

	folder->entry = json_object_get(baseline->journal->known, folder->key) ?:
			json_object_get(baseline->folders, folder->key);
	stamp = entry_text(folder, "stamp");
	if (stamp)
		folder->standing = stamp_matches(stamp, &folder->node) ? FOLDER_SAME :
									 FOLDER_REPLACED;
	else
		folder->standing = infer(baseline, parent, name, folder);
	return folder->standing == FOLDER_SAME && !stamp ? learn(baseline, folder) : 0;
}

static const char *judge_folder(const struct baseline *baseline, const struct folder *folder)
{
	const char *before = entry_text(folder, "attributes");
	__autofree char *now = NULL;

	if (folder->standing != FOLDER_SAME)
		return folder->standing == FOLDER_FRESH ? MADE :
		       folder->standing == FOLDER_REPLACED ? REPLACED : UNSURE;
	if (!is_touched(baseline, &folder->node))
		return NULL;
	now = folder_attributes(&folder->node);
	return before && now && !strcmp(before, now) ? NULL : CHANGED;
}

static const char *judge_file(struct baseline *baseline, const struct node *file)
{
	__autofree char *stamp = stamp_of(file, true);

	if (is_touched(baseline, file))
		return set_has(baseline->journal->known, stamp) ? NULL : CHANGED;
	if (node_is_linked(file))
		set_add(baseline->journal->known, stamp);
	return NULL;
}

/* @leaf is missing, or is no folder. */
static const char *judge_leaf(struct baseline *baseline, const struct folder *parent,
			      const char *name, const struct folder *leaf)
{
	enum presence before = ABSENT;

	if (parent->standing == FOLDER_REPLACED || parent->standing == FOLDER_UNSURE)
		return parent->standing == FOLDER_REPLACED ? REPLACED : UNSURE;
	if (parent->standing == FOLDER_SAME)
		before = had(baseline, parent, name);
	if (node_exists(&leaf->node))
		return before == ABSENT ? MADE : judge_file(baseline, &leaf->node);
	if (before == PRESENT || set_has(baseline->journal->committed, leaf->key))
		return DELETED;
	return before == UNKNOWN && is_touched(baseline, &parent->node) ? UNSURE : NULL;
}

/* Steps down from @parent.  @path is cut into its parts, and @name is one of them. */
static int judge_below(struct baseline *baseline, size_t layer, const struct folder *parent,
		       char *path, char *name, const char **objection)
{
	__cleanup(folder_free) struct folder child = { .node = NODE_INIT };
	char *slash = strchr(name, '/');

	if (slash)
		*slash = '\0';
	child.key = path_key(layer, path);
	if (node_open(&child.node, parent->node.fd, name))
		return -1;
	if (!node_is_folder(&child.node)) {
		*objection = slash ? NULL : judge_leaf(baseline, parent, name, &child);
		return 0;
	}
	if (recognise(baseline, parent, name, &child))
		return -1;
	if (!slash) {
		*objection = judge_folder(baseline, &child);
		return 0;
	}
	*slash = '/';
	return judge_below(baseline, layer, &child, path, slash + 1, objection);
}

int baseline_judge(struct baseline *baseline, size_t layer, int root, const char *path,
		   const char **objection)
{
	__cleanup(folder_free) struct folder top = { .node = NODE_INIT };
	__autofree char *parts = xstrdup(path);

	top.key = path_key(layer, "");
	if (node_open(&top.node, root, "") || recognise(baseline, NULL, NULL, &top))
		return -1;
	if (*path)
		return judge_below(baseline, layer, &top, parts, parts, objection);
	*objection = judge_folder(baseline, &top);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "changes/diff.h"
#include "cmd/cmd.h"
#include "evidence/evidence.h"
#include "session/fs.h"
#include "session/layers.h"
#include "session/record.h"
#include "text.h"

/* Three folders are open at each level. */
#define DESCRIPTORS_NEEDED	(3 * DIFF_DEPTH_MAX + 64)

static const char *type_name(mode_t type)
{
	switch (type) {
	case S_IFREG:
		return "file";
	case S_IFDIR:
		return "folder";
	case S_IFLNK:
		return "symlink";
	case S_IFIFO:
		return "fifo";
	case S_IFSOCK:
		return "socket";
	default:
		return "device";
	}
}

static int put_json(const struct change *change, void *arg, struct pb_error *err)
{
	json_t *object = json_pack("{ss#,ss}", "change", &change->kind, 1,
				   "type", type_name(change->type));

	return cmd_put_json(evidence_with_string(object, "path", change->path), err);
}

static int put_line(const struct change *change, void *arg, struct pb_error *err)
{
	printf("%c ", change->kind);
	pb_put_escaped(stdout, change->path, strlen(change->path));
	return putchar('\n') == EOF ? pb_fail_errno(err, "cannot write to standard output") : 0;
}

static void explain_writable(const struct layer *layer)
{
	fputs("pbox: not listed: changes below ", stderr);
	pb_put_escaped(stderr, layer->path, strlen(layer->path));
	fputs(" went straight to the host's ", stderr);
	pb_put_escaped(stderr, layer->source, strlen(layer->source));
	fputs("; the evidence has them as file events\n", stderr);
}

static int show_layer(const struct record *record, const struct layout *layout, size_t index,
		      int stage, bool json, struct pb_error *err)
{
	const struct layer *layer = &layout->layers[index];
	__autoclose int upper = -1, base = -1;

	if (layer->kind == LAYER_WRITABLE)
		explain_writable(layer);
	if (layer->kind != LAYER_OVERLAY)
		return 0;
	upper = layer_open_upper(index, record->path, err);
	if (upper < 0)
		return upper;
	base = layer_open_base(layout, index, stage, err);
	if (base < 0)
		return base;
	return diff_layer(upper, base, layer->path, json ? put_json : put_line, NULL, err);
}

static void allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= DESCRIPTORS_NEEDED)
		return;
	limit.rlim_cur = DESCRIPTORS_NEEDED;
	if (limit.rlim_max < limit.rlim_cur)
		limit.rlim_max = limit.rlim_cur;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int diff_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(record_close) struct record record = RECORD_INIT;
	__cleanup(layout_free) struct layout layout = {};
	int ret = record_open(args->operands[0], &record, err) ?: record_load(&record, err);
	__autoclose int stage = -1;

	if (ret)
		return ret;
	if (!record.tier)
		return pb_fail(err, EOPNOTSUPP, "session '%s' ran at Tier 0, with no overlay",
			       record.name);
	if (layout_load(&layout, record.dir, err))
		return pb_context(err, "session '%s'", record.name);
	stage = layers_enter(record.path, err);
	if (stage < 0)
		return stage;
	allow_descriptors();

	/* One layer that cannot be read does not keep back the others. */
	for (size_t i = 0; i < layout.count && !ferror(stdout); i++) {
		if (!show_layer(&record, &layout, i, stage, args->json, err) || ferror(stdout))
			continue;
		pb_error_print("pbox", err, args->json);
		ret = EXIT_FAILURE;
	}
	return ret;
}

const struct command cmd_diff = {
	.name = "diff",
	.synopsis = "[OPTION]... NAME",
	.summary = "List what a sandbox changed",
	.details = "Each line is A (added), M (modified) or D (deleted), and the path inside.\n"
		   "Files are compared with the host's as they are now.\n",
	.example = "pbox diff build",
	.options = (const struct cmd_option[]) { { .name = "patch" }, {} },
	.min_operands = 1,
	.max_operands = 1,
	.run = diff_main,
};

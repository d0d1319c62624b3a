// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/stat.h>

#include "cmd/cmd.h"
#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/stored.h"
#include "text.h"
#include "vm/kit.h"

#define EXIT_DIFFERS	1
#define EXIT_TROUBLE	2

static const char *text_at(const json_t *record, const char *part, const char *name)
{
	return jcs_string(json_object_get(json_object_get(record, part), name));
}

static json_t *files_of(const json_t *record)
{
	return json_object_get(json_object_get(record, "initramfs"), "files");
}

static int read_record(const char *evidence, json_t **record, struct pb_error *err)
{
	__autoclose int dir = open(evidence, FOLDER_FLAGS);
	struct stat st;

	if (dir < 0)
		return pb_fail_errno(err, "cannot open %s", evidence);
	if (fstatat(dir, VM_DOCUMENT, &st, AT_SYMLINK_NOFOLLOW) || !S_ISREG(st.st_mode))
		return pb_fail(err, ENOENT, "%s has no " VM_DOCUMENT "; %s", evidence,
			       "give the evidence of a Tier 3 session that has stopped");
	if (stored_read(dir, VM_DOCUMENT, VM_FORMAT, record, err))
		return pb_context(err, "%s", evidence);
	if (!text_at(*record, "kernel", "release") || !json_is_object(files_of(*record)))
		return pb_fail(err, EBADMSG, "%s/" VM_DOCUMENT " names no kernel or initramfs",
			       evidence);
	return 0;
}

/* What the session had stands for each option that is not given. */
static int find_sources(const struct cmd_args *args, const json_t *recorded,
			struct kit_sources *sources, struct pb_error *err)
{
	const char *release = cmd_value(args, "kernel") ?: text_at(recorded, "kernel", "release");
	const json_t *devices = json_object_get(json_object_get(recorded, "initramfs"), "devices");
	const char *runtime = cmd_value(args, "runtime");
	struct loop loop;
	int ret;

	if (!runtime && json_object_get(files_of(recorded), KIT_PROGRAMS "/runc"))
		runtime = "runc";
	if (json_array_size(devices) > VM_NODES_MAX)
		return pb_fail(err, EBADMSG, VM_DOCUMENT " has more devices than a guest can");
	for (size_t i = 0; i < json_array_size(devices); i++)
		kit_add_alias(sources, jcs_string(json_array_get(devices, i)) ?: "");
	if (loop_init(&loop, err))
		return -err->code;
	ret = kit_find(sources, &loop, release, runtime, err);
	loop_free(&loop);
	return ret;
}

static int open_output(const char *path, struct pb_error *err)
{
	int dir = mkdir(path, 0777) && errno != EEXIST ? -1 : open(path, FOLDER_FLAGS);

	return dir < 0 ? pb_fail_errno(err, "cannot make %s", path) : dir;
}

static void put(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	pb_put_escaped(stdout, text, strlen(text));
	fputs(after, stdout);
}

static void print_kit(const json_t *built)
{
	const char *name;
	json_t *hash;

	put("release  ", text_at(built, "kernel", "release"), "\n");
	put("options  ", text_at(built, "kernel", "options"), "\n");
	put("", text_at(built, "kernel", "sha256"), "  " KIT_KERNEL "\n");
	put("", text_at(built, "initramfs", "sha256"), "  " KIT_INITRAMFS "\n");
	json_object_foreach(files_of(built), name, hash) {
		fputs(json_string_value(hash), stdout);
		put("  ", name, "\n");
	}
}

static void compare(json_t *differences, const char *name, const char *recorded, const char *built)
{
	if (!recorded || !built || strcmp(recorded, built) != 0)
		xjson_append(differences, json_pack("{ss,ss?,ss?}", "name", name,
						    "recorded", recorded, "built", built));
}

static json_t *list_differences(const json_t *recorded, const json_t *built)
{
	static const char *const facts[][3] = {
		{ "release", "kernel", "release" },
		{ "options", "kernel", "options" },
		{ KIT_KERNEL, "kernel", "sha256" },
		{ KIT_INITRAMFS, "initramfs", "sha256" },
	};
	json_t *differences = must(json_array()), *hash;
	const char *name;

	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		compare(differences, facts[i][0], text_at(recorded, facts[i][1], facts[i][2]),
			text_at(built, facts[i][1], facts[i][2]));
	json_object_foreach(files_of(recorded), name, hash) {
		compare(differences, name, jcs_string(hash),
			jcs_string(json_object_get(files_of(built), name)));
	}
	json_object_foreach(files_of(built), name, hash) {
		if (!json_object_get(files_of(recorded), name))
			compare(differences, name, NULL, jcs_string(hash));
	}
	return differences;
}

static int report(const json_t *recorded, const json_t *built, bool json, struct pb_error *err)
{
	__autojson json_t *differences = list_differences(recorded, built);
	size_t count = json_array_size(differences);
	int status = count ? EXIT_DIFFERS : 0;

	if (json)
		return cmd_put_json(json_pack("{sb,sO}", "same", !count,
					      "differences", differences), err) ?: status;
	if (!count)
		puts("same: the kernel, its options and the initramfs");
	for (size_t i = 0; i < count; i++) {
		const json_t *one = json_array_get(differences, i);

		put("differs: ", jcs_string(json_object_get(one, "name")), "\n");
		put("  recorded  ", jcs_string(json_object_get(one, "recorded")) ?: "absent", "\n");
		put("  built     ", jcs_string(json_object_get(one, "built")) ?: "absent", "\n");
	}
	return status;
}

static int kit_main(const struct cmd_args *args, struct pb_error *err)
{
	const char *evidence = cmd_value(args, "compare"), *output = cmd_value(args, "output");
	__autojson json_t *recorded = NULL, *built = must(json_object());
	__cleanup(kit_sources_free) struct kit_sources sources = {};
	__autoclose int dir = -1;

	if ((evidence && read_record(evidence, &recorded, err)) ||
	    find_sources(args, recorded, &sources, err))
		return -err->code;
	if (output)
		dir = open_output(output, err);
	if ((output && dir < 0) || kit_build(&sources, false, dir, built, err))
		return -err->code;
	if (recorded)
		return report(recorded, built, args->json, err);
	if (args->json)
		return cmd_put_json(json_incref(built), err);
	print_kit(built);
	return 0;
}

const struct command cmd_kit = {
	.name = "kit",
	.synopsis = "[OPTION]...",
	.summary = "Build a Tier 3 guest's kernel and initramfs, and give their hashes",
	.details = "It builds afresh, from this host's files, and needs no root.  With --compare\n"
		   "it names what differs from a session's, and exits 1 if anything does.  It\n"
		   "does not verify that evidence.  A failure exits 2.\n",
	.example = "pbox kit --compare ./evidence",
	.options = (const struct cmd_option[]) {
		{ "kernel", "RELEASE", "an installed kernel (the session's, or the running one)" },
		{ "runtime", "PROGRAM", "crun or runc (the session's, or crun)" },
		{ "compare", "DIR", "the evidence of a Tier 3 session" },
		{ "output", "DIR", "write vmlinux and initramfs there" },
		{}
	},
	.failure_status = EXIT_TROUBLE,
	.run = kit_main,
};

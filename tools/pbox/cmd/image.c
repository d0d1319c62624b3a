// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "cmd/cmd.h"
#include "evidence/retention.h"
#include "image/description.h"
#include "image/import.h"
#include "image/progress.h"
#include "image/store.h"
#include "session/alloc.h"
#include "session/kept.h"

/* An RFC 3339 time up to its seconds. */
#define TIME_SHOWN	19

static int parse_limit(const struct cmd_args *args, const char *option,
		       int (*parse)(const char *, uint64_t *, struct pb_error *), uint64_t *limit,
		       struct pb_error *err)
{
	const char *text = cmd_value(args, option);

	if (text && parse(text, limit, err))
		return pb_context(err, "--%s", option);
	return text && !*limit ? pb_fail_usage(err, "--%s must be more than 0", option) : 0;
}

static int import_main(const struct cmd_args *args, struct pb_error *err)
{
	struct import_request request = {
		.source = args->operands[1],
		.name = args->operands[2],
		.show_progress = isatty(STDERR_FILENO) && !args->json,
	};
	struct imported done;

	if (parse_limit(args, "max-size", pb_parse_size, &request.max_bytes, err) ||
	    parse_limit(args, "max-entries", pb_parse_u64, &request.max_entries, err) ||
	    image_import(&request, &done, err))
		return -err->code;
	if (args->json)
		return cmd_put_json(json_pack("{ss,ss?,si,si,sI,sI}", "digest", done.digest,
					      "name", *done.name ? done.name : NULL,
					      "layers", (int)done.layers,
					      "new_layers", (int)done.new_layers,
					      "devices_left_out", (json_int_t)done.left_out.devices,
					      "xattrs_left_out", (json_int_t)done.left_out.xattrs),
				    err);
	if (request.show_progress)
		fprintf(stderr, "pbox: imported %s: %zu of %zu layers were new\n",
			*done.name ? done.name : "an image with no name", done.new_layers,
			done.layers);
	if (done.left_out.devices || done.left_out.xattrs)
		fprintf(stderr, "pbox: left out: %" PRIu64 " devices, %" PRIu64 " %s\n",
			done.left_out.devices, done.left_out.xattrs,
			"attributes that only the host may set");
	puts(done.digest);
	return 0;
}

static json_t *users_of(json_t *pins, const char *digest)
{
	json_t *users = must(json_array()), *pinned;
	const char *session;

	json_object_foreach(pins, session, pinned) {
		if (!strcmp(json_string_value(pinned) ?: "", digest))
			json_array_append_new(users, json_string(session));
	}
	return users;
}

/* With null for @name, which this consumes, if the image has none. */
static json_t *make_row(const struct store *store, const char *digest, json_t *name, json_t *pins)
{
	json_t *image = json_object_get(store->images, digest);
	json_t *description = json_object_get(image, "description");

	return must(json_pack("{so?,ss,sO,sO?,sO,sO,sO?,so}", "name", name, "digest", digest,
			      "ids", json_object_get(image, "ids"),
			      "layers", description_diff_ids(description),
			      "size", json_object_get(image, "size"),
			      "imported", json_object_get(image, "imported"),
			      "config", json_object_get(description, "config"),
			      "sessions", users_of(pins, digest)));
}

static const char *text_in(const json_t *row, const char *key)
{
	return json_string_value(json_object_get(row, key)) ?: "-";
}

static void put_table(const json_t *rows)
{
	size_t width = strlen("NAME"), i;
	char size[PB_UNIT_SIZE];
	const json_t *row;

	json_array_foreach(rows, i, row) {
		if (strlen(text_in(row, "name")) > width)
			width = strlen(text_in(row, "name"));
	}
	if (json_array_size(rows))
		printf("%-*s  DIGEST        LAYERS  SIZE   SESSIONS  IMPORTED\n", (int)width,
		       "NAME");
	json_array_foreach(rows, i, row)
		printf("%-*s  %.*s  %-6zu  %-5s  %-8zu  %.*sZ\n", (int)width, text_in(row, "name"),
		       IMAGE_SHORT_DIGITS, image_digest_hex(text_in(row, "digest")),
		       json_array_size(json_object_get(row, "layers")),
		       format_size(json_integer_value(json_object_get(row, "size")), size),
		       json_array_size(json_object_get(row, "sessions")), TIME_SHOWN,
		       text_in(row, "imported"));
}

static int ls_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	__autojson json_t *rows = must(json_array()), *pins = NULL;
	int ret = store_open(&store, 0, err) ?: store_pins(&pins, err);
	const char *digest;
	json_t *image;

	if (ret)
		return ret;
	json_object_foreach(store.images, digest, image) {
		__autojson json_t *names = store_names_of(&store, digest);

		for (size_t i = 0; !i || i < json_array_size(names); i++)
			xjson_append(rows, make_row(&store, digest,
						    json_incref(json_array_get(names, i)), pins));
	}
	if (!args->json)
		put_table(rows);
	for (size_t i = 0; !ret && args->json && i < json_array_size(rows); i++)
		ret = cmd_put_json(json_incref(json_array_get(rows, i)), err);
	return ret;
}

struct removal {
	bool json;
	bool force;
	int status;
	struct pb_error warning;	/* for the image at hand; code 0 for none */
};

static void report(const char *kind, const char *name, const struct pb_error *failure, void *arg)
{
	struct removal *removal = arg;

	if (failure) {
		pb_error_print("pbox", failure, removal->json);
		removal->status = EXIT_FAILURE;
	}
}

/* Without a claim nobody relies on the evidence yet, and a trial should not pin an image. */
static int check_retention(const char *digest, void *arg, struct pb_error *err)
{
	__cleanup(kept_release) struct kept kept = {};
	struct removal *removal = arg;
	__autofree char *path = NULL;
	char until[PB_UNIT_SIZE];

	if (kept_find_by_image(digest, &path, &kept, err))
		return removal->force ? 0 : -err->code;
	if (!path)
		return 0;
	format_second(kept.retained_until, until);
	if (kept.has_claim && !removal->force)
		return pb_fail(err, EBUSY, "%s attests a claim, and needs image %s until %s; %s",
			       path, digest, until, "give --force if you can import it again");
	pb_fail(&removal->warning, EBUSY, "warning: %s is retained until %s; %s %s again", path,
		until, "'replay --execute' will need you to import", digest);
	return 0;
}

static int rm_main(const struct cmd_args *args, struct pb_error *err)
{
	struct removal removal = { .json = args->json, .force = cmd_value(args, "force") };
	bool any = false;

	for (char **reference = args->operands + 1; *reference; reference++) {
		__autojson json_t *removed = NULL;
		int ret = store_remove(*reference, check_retention, &removal, &removed, err);

		if (!ret && removal.warning.code)
			pb_error_print("pbox", &removal.warning, args->json);
		removal.warning.code = 0;
		any |= !ret;
		if (ret || (args->json && cmd_put_json(json_incref(removed), err)))
			report(NULL, NULL, err, &removal);
	}
	if (any)
		store_sweep(report, &removal);
	return removal.status;
}

static const struct verb {
	const char *name;
	const char *synopsis;
	unsigned int min_operands, max_operands;
	int (*run)(const struct cmd_args *args, struct pb_error *err);
} verbs[] = {
	{ "import", " SOURCE [NAME]", 1, 2, import_main },
	{ "ls", "", 0, 0, ls_main },
	{ "rm", " IMAGE...", 1, UINT_MAX, rm_main },
};

static int image_main(const struct cmd_args *args, struct pb_error *err)
{
	unsigned int count = args->nr_operands - 1;

	for (const struct verb *verb = verbs; verb < verbs + ARRAY_SIZE(verbs); verb++) {
		if (strcmp(verb->name, args->operands[0]) != 0)
			continue;
		if (count < verb->min_operands || count > verb->max_operands)
			return pb_fail_usage(err, "too %s arguments; usage: pbox image %s%s",
					     count < verb->min_operands ? "few" : "many",
					     verb->name, verb->synopsis);
		for (unsigned int i = 0; i < args->nr_given; i++) {
			const char *name = args->given[i].name;
			const char *owner = strcmp(name, "force") ? "import" : "rm";

			if (strcmp(verb->name, owner) != 0)
				return pb_fail_usage(err, "--%s is for 'image %s' alone", name,
						     owner);
		}
		return verb->run(args, err);
	}
	return pb_fail_usage(err, "unknown command 'image %s'; use 'import', 'ls' or 'rm'",
			     args->operands[0]);
}

const struct command cmd_image = {
	.name = "image",
	.synopsis = "import SOURCE [NAME] | ls | rm IMAGE...",
	.summary = "Import, list or remove the images that Tier 2 starts from",
	.details = "SOURCE is an OCI layout or archive, a 'docker save' archive, a root file\n"
		   "system's tar archive, - for any such archive on stdin, or a reference for\n"
		   "skopeo such as docker://NAME.  'import' prints the image's digest.  IMAGE is\n"
		   "a name or a digest.  'rm' refuses an image that a session stands on, even a\n"
		   "stopped one, and one that the retained evidence of a claim ran on.\n",
	.example = "podman save debian:12 | pbox image import - debian",
	.options = (const struct cmd_option[]) {
		{ "max-size", "SIZE", "unpacked; default 200 times the source, from 1G to 64G" },
		{ "max-entries", "N", "files and folders in all layers; default 4000000" },
		{ "force", NULL, "for 'rm': even if retained evidence ran on it" },
		{}
	},
	.min_operands = 1,
	.max_operands = UINT_MAX,
	.run = image_main,
};

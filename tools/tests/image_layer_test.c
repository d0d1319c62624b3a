// SPDX-License-Identifier: GPL-2.0
/* What a layer becomes, as an overlay shows it, and the layers that are refused. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "image_fixture.h"
#include "session/alloc.h"

#define FILE_AT(name, ...)	{ .path = name, __VA_ARGS__ }
#define FOLDER(name, ...)	{ .path = name, .type = '5', __VA_ARGS__ }
#define SYMLINK(name, to, ...)	{ .path = name, .type = '2', .text = to, __VA_ARGS__ }
#define HARD_LINK(name, to)	{ .path = name, .type = '1', .text = to }
#define XATTR(key, bytes)	.xattr = key, .value = bytes, .len = sizeof(bytes)

/* cap_net_bind_service=ep */
static const uint32_t capability[] = { 0x02000001, 1 << 10, 0, 0, 0 };
/* user::rwx, user:7:rwx, group::r-x, mask::rwx, other::r-x */
static const uint32_t acl[] = {
	2, 0x70001, ~0U, 0x70002, 7, 0x50004, ~0U, 0x70010, ~0U, 0x50020, ~0U,
};

static void stack(const struct item *const *layers)
{
	oci_make(layers, ARCHIVE_FILTER_NONE, NULL);
	import_ok("oci", NULL);
	image_mount(last.digest);
}

static struct stat stat_of(const char *path)
{
	struct stat st;

	assert_int_equal(lstat(path, &st), 0);
	return st;
}

/* @wanted is "MODE UID:GID MTIME". */
static void expect_stat(const char *path, const char *wanted)
{
	struct stat st = stat_of(path);
	__autofree char *found = xasprintf("%o %u:%u %ld", st.st_mode, st.st_uid, st.st_gid,
					   st.st_mtime);

	assert_string_equal(found, wanted);
}

static void expect_xattr(const char *path, const char *key, const void *wanted, ssize_t len)
{
	char value[256];

	assert_int_equal(lgetxattr(path, key, value, sizeof(value)), len);
	if (len > 0)
		assert_memory_equal(value, wanted, len);
}

static void expect_text(const char *path, const char *wanted)
{
	__autofree char *found = folder_get(path, NULL);

	assert_string_equal(found, wanted);
}

static void attributes_are_kept(void **state)
{
	char target[16] = "";

	stack(LAYERS(ITEMS(FOLDER("./", .mode = 0751, .uid = 1, .gid = 2, .mtime = 10),
			   FOLDER("d", .mode = 03775, .uid = 3, .gid = 4, .mtime = 20),
			   FILE_AT("d/setuid", .text = "x", .mode = 06711, .uid = 5, .mtime = 30,
				   XATTR("security.capability", capability)),
			   HARD_LINK("/twin", "./d/setuid"), HARD_LINK("twin", "twin"),
			   SYMLINK("d/link", "/../../out", .uid = 6, .mtime = 40),
			   { .path = "d/fifo", .type = '6', .mode = 0620, .mtime = 50 },
			   FILE_AT("fine", .pax = { "mtime=60.000000007", "uid=3000000" }))));
	expect_stat("root", "40751 1:2 10");
	expect_stat("root/d", "43775 3:4 20");
	expect_stat("root/d/setuid", "106711 5:0 30");
	expect_stat("root/d/link", "120777 6:0 40");
	expect_stat("root/d/fifo", "10620 0:0 50");
	expect_stat("root/fine", "100644 3000000:0 60");
	assert_int_equal(stat_of("root/fine").st_mtim.tv_nsec, 7);
	expect_xattr("root/twin", "security.capability", capability, sizeof(capability));
	assert_int_equal(stat_of("root/twin").st_ino, stat_of("root/d/setuid").st_ino);
	assert_int_equal(stat_of("root/twin").st_nlink, 2);
	assert_int_equal(readlink("root/d/link", target, sizeof(target)), 10);
	assert_string_equal(target, "/../../out");
}

static void names_keep_their_bytes(void **state)
{
	stack(LAYERS(ITEMS(FILE_AT("a\n\033[2J"), FILE_AT("b\xff\xfe"),
			   FILE_AT("-", .pax = { "path=ce\xcc\x81" }),
			   FILE_AT("-", .pax = { "path=d\xc3\xa9" }),
			   FILE_AT("-", .pax = { "path=e\xff" }),
			   { .path = "f", .type = '1', .text = "-",
			     .pax = { "linkpath=ce\xcc\x81" } })));
	expect_tree("root", "a\n\033[2J b\xff\xfe ce\xcc\x81 d\xc3\xa9 e\xff f");
	assert_int_equal(stat_of("root/f").st_nlink, 2);
}

static void holes_stay_holes(void **state)
{
	__autofree char *data = NULL;

	stack(LAYERS(ITEMS(FILE_AT("sparse", .text = "data",
				   .pax = { "GNU.sparse.size=3000000", "GNU.sparse.numblocks=1",
					    "GNU.sparse.map=1000000,4" }))));
	assert_int_equal(stat_of("root/sparse").st_size, 3000000);
	assert_in_range(stat_of("root/sparse").st_blocks, 1, 16);
	data = folder_get("root/sparse", NULL);
	assert_string_equal(data + 1000000, "data");
}

static void a_default_acl_is_not_inherited(void **state)
{
	stack(LAYERS(ITEMS(FOLDER("d", XATTR("system.posix_acl_default", acl)), FILE_AT("d/plain"),
			   FOLDER("d/sub"), FILE_AT("d/implied/x"),
			   FILE_AT("d/own", XATTR("system.posix_acl_access", acl))),
		     ITEMS(FILE_AT("d/later"))));
	expect_xattr("root/d", "system.posix_acl_default", acl, sizeof(acl));
	expect_xattr("root/d/own", "system.posix_acl_access", acl, sizeof(acl));
	expect_xattr("root/d/plain", "system.posix_acl_access", NULL, -1);
	expect_xattr("root/d/later", "system.posix_acl_access", NULL, -1);
	expect_xattr("root/d/sub", "system.posix_acl_default", NULL, -1);
	expect_xattr("root/d/implied", "system.posix_acl_default", NULL, -1);
}

static void whiteouts(void **state)
{
	stack(LAYERS(ITEMS(FILE_AT("file"), FILE_AT("tree/a/b"), FILE_AT("opaque/old"),
			   FILE_AT("again/old"), FILE_AT("both", .text = "old"), FILE_AT("kept"),
			   FILE_AT(".wh.nothing"), FILE_AT(".wh..wh.plnk/1.2")),
		     ITEMS(FILE_AT(".wh.file"), FILE_AT(".wh.tree"), FILE_AT("opaque/new"),
			   FILE_AT("opaque/.wh.old"), FILE_AT("opaque/.wh..wh..opq"),
			   FILE_AT("again/new"), FILE_AT(".wh.again"),
			   FILE_AT("both", .text = "new"), FILE_AT(".wh.both"),
			   FILE_AT("fresh/.wh.nothing"))));
	expect_tree("root", "again/ again/new both fresh/ kept opaque/ opaque/new");
	expect_text("root/both", "new");

	stack(LAYERS(ITEMS(FILE_AT("old")), ITEMS(FILE_AT("new"), FILE_AT(".wh..wh..opq")),
		     ITEMS(FILE_AT("newer"))));
	expect_tree("root", "new newer");
}

static void implied_folders_change_nothing(void **state)
{
	const struct item *adds = ITEMS(FILE_AT("tmp/a/x"), FILE_AT("new/x"), FILE_AT("late/x"),
					FOLDER("late", .uid = 9, .mtime = 9));

	stack(LAYERS(ITEMS(FOLDER(".", .mode = 0555, .mtime = 1),
			   FOLDER("tmp", .mode = 01777, .mtime = 2),
			   FOLDER("tmp/a", .mode = 0700, .uid = 7, .gid = 8, .mtime = 3)),
		     ITEMS(FILE_AT("between")), adds));
	expect_stat("root", "40555 0:0 1");
	expect_stat("root/tmp", "41777 0:0 2");
	expect_stat("root/tmp/a", "40700 7:8 3");
	expect_stat("root/new", "40755 0:0 0");
	expect_stat("root/late", "40755 9:0 9");

	/* The same layer, on another. */
	stack(LAYERS(ITEMS(FOLDER("tmp", .mode = 0711, .uid = 4)), adds));
	expect_stat("root/tmp", "40711 4:0 0");
}

static void later_entries_replace_earlier(void **state)
{
	stack(LAYERS(ITEMS(FILE_AT("a/b/c"), FILE_AT("a", .text = "file"), FILE_AT("b"),
			   FOLDER("b"), FILE_AT("c", .text = "kept"), HARD_LINK("d", "c"),
			   SYMLINK("e", "c"), FILE_AT("d", .text = "d"), FILE_AT("e", .text = "e"),
			   FOLDER("usr"), SYMLINK("lib", "usr"), FILE_AT("lib/x/y"))));
	expect_tree("root", "a b/ c d e lib usr/ usr/x/ usr/x/y");
	expect_text("root/c", "kept");
}

static void nothing_is_smuggled_in(void **state)
{
	__cleanup(image_close) struct image image = {};
	struct pb_error err;
	char keys[256];

	stack(LAYERS(ITEMS(FILE_AT("d/seen"), FILE_AT("hidden")),
		     ITEMS(FOLDER("d", .pax = { "SCHILY.xattr.trusted.overlay.opaque=y",
						"SCHILY.xattr.trusted.overlay.redirect=/x",
						"SCHILY.xattr.user.overlay.opaque=y",
						"SCHILY.xattr.security.selinux=x" }),
			   { .path = "disk", .type = '4' }, { .path = "hidden", .type = '3' },
			   HARD_LINK("twin", "disk"))));
	expect_tree("root", "d/ d/seen");
	assert_int_equal(last.left_out.devices, 3);
	assert_int_equal(last.left_out.xattrs, 4);
	expect_ok(image_open(last.digest, &image, &err), &err);
	for (char **layer = image.layers; *layer; layer++) {
		__autofree char *folder = xasprintf("%s/d", *layer);

		assert_int_equal(llistxattr(*layer, keys, sizeof(keys)), 0);
		assert_int_equal(llistxattr(folder, keys, sizeof(keys)), 0);
	}
}

/* "a/a/a" and so on. */
static char *deep_path(size_t parts, size_t width)
{
	char *path = must(calloc(parts, width + 1));

	for (size_t i = 0; i + 1 < parts * (width + 1); i++)
		path[i] = (i + 1) % (width + 1) ? 'a' : '/';
	return path;
}

static void bad_layers_are_refused(void **state)
{
	__autofree char *here = getcwd(NULL, 0), *outside = xasprintf("%s/outside", here);
	__autofree char *deep = deep_path(BUDGET_DEPTH + 1, 1), *wide = deep_path(32, 128);
	__autofree char *link = xasprintf("linkpath=%s", deep + 2);
	const struct {
		const struct item *items;
		int code;
		const char *text;
	} cases[] = {
		{ ITEMS(FILE_AT("../x")), EBADMSG, "layer 2: ../x: a path with '..'" },
		{ ITEMS(FILE_AT("a/../../x")), EBADMSG, "'..'" },
		{ ITEMS(FOLDER("a/..")), EBADMSG, "'..'" },
		{ ITEMS(HARD_LINK("x", "../outside/file")), EBADMSG, "'..'" },
		{ ITEMS(SYMLINK("l", outside), FILE_AT("l/x")), EBADMSG, "leads out" },
		{ ITEMS(SYMLINK("l", "/"), FILE_AT("l/x")), EBADMSG, "leads out" },
		{ ITEMS(SYMLINK("l", ".."), FOLDER("l/a/b")), EBADMSG, "leads out" },
		{ ITEMS(SYMLINK("l", ".."), FILE_AT("l/.wh.x")), EBADMSG, "leads out" },
		{ ITEMS(SYMLINK("l", outside), HARD_LINK("x", "l/file")), EBADMSG, "leads out" },
		{ ITEMS(SYMLINK("l", "none"), FILE_AT("l/x")), EBADMSG, "leads nowhere" },
		{ ITEMS(SYMLINK("l", "l"), FILE_AT("l/x")), ELOOP, "cannot enter /l" },
		{ ITEMS(FILE_AT("f"), FILE_AT("f/x")), ENOTDIR, "cannot enter /f" },
		{ ITEMS(HARD_LINK("x", "below")), EBADMSG, "its layer has no such file" },
		{ ITEMS(FOLDER("d"), HARD_LINK("x", "d")), EBADMSG, "no such file" },
		{ ITEMS(FILE_AT(".wh.a"), HARD_LINK("x", ".wh.a")), EBADMSG, "no such file" },
		{ ITEMS(FILE_AT("d/.wh...")), EBADMSG, "whiteout of nothing" },
		{ ITEMS(FILE_AT(".wh.")), EBADMSG, "whiteout of nothing" },
		{ ITEMS(FILE_AT(".wh.d/x")), EBADMSG, "below a whiteout" },
		{ ITEMS(SYMLINK(".", "/")), EBADMSG, "the root must be a folder" },
		{ ITEMS(FILE_AT("x", .pax = { "uid=4294967295" })), EBADMSG, "out of range" },
		{ ITEMS(FILE_AT("x", .pax = { "no value" })), EBADMSG, "damaged" },
		{ ITEMS(FILE_AT("x", XATTR("security.capability", "bad"))), EINVAL, "attribute" },
		{ ITEMS(FILE_AT("x", .pax = { "GNU.sparse.size=1000000000000",
					      "GNU.sparse.map=0,0" })), EFBIG, "--max-size" },
		{ ITEMS(FILE_AT("x", .text = "data",
				.pax = { "GNU.sparse.size=8", "GNU.sparse.map=1000000000000,4" })),
		  EBADMSG, "beyond its size" },
		{ ITEMS(FILE_AT(deep)), ENAMETOOLONG, "256 parts" },
		{ ITEMS(FILE_AT(wide)), ENAMETOOLONG, "4095 bytes" },
		{ ITEMS(FOLDER(deep + 2), SYMLINK("l", "-", .pax = { link }), FOLDER("l/more")),
		  ENAMETOOLONG, "layer 2" },
	};

	folder_put_text("outside/file", "safe");
	oci_make(LAYERS(ITEMS(FILE_AT(deep + 2))), ARCHIVE_FILTER_NONE, NULL);
	import_ok("oci", "deepest");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		oci_make(LAYERS(ITEMS(FILE_AT("below")), cases[i].items), 0, NULL);
		import_refused(&(struct import_request){ .source = "oci", .name = "deepest" },
			       cases[i].code, cases[i].text);
	}
	expect_tree("outside", "file");
	assert_int_equal(stat_of("outside/file").st_nlink, 1);
}

/*
 * The model is a full binary tree of paths: node N has "a" at 2N and "b" at 2N + 1.  A node's
 * value is 0 if nothing is there, and otherwise its owner, negated for a file.
 */
#define NODES		16
#define MODEL_LAYERS	4

struct model {
	int nodes[NODES];
	char paths[MODEL_LAYERS][3 * NODES][32];
	struct item items[MODEL_LAYERS][3 * NODES];
	size_t layer, count;
	uint64_t seed;
};

static void model_clear(struct model *model, size_t node)
{
	for (size_t child = 2 * node; child < NODES && child < 2 * node + 2; child++) {
		model->nodes[child] = 0;
		model_clear(model, child);
	}
}

static void model_add(struct model *model, const char *folder, const char *name, int value)
{
	char *path = model->paths[model->layer][model->count];

	snprintf(path, sizeof(model->paths[0][0]), "%s/%s", folder, name);
	model->items[model->layer][model->count++] = (struct item){
		.path = path, .type = value > 0 ? '5' : 0, .uid = abs(value),
	};
}

/* An implied folder that is new belongs to root, which the model calls 1. */
static void model_change(struct model *model, const char *folder, size_t node)
{
	const char *marker = node & 1 ? ".wh.b" : ".wh.a", *name = marker + 4;
	__autofree char *path = xasprintf("%s/%s", folder, name);
	uint64_t pick = seeded_next(&model->seed);
	int *value = &model->nodes[node], owner = 2 + (pick >> 16) % 1000;
	size_t before;

	if (pick % 5 == 0) {
		model_add(model, folder, marker, 0);
		*value = 0;
		model_clear(model, node);
	}
	if ((pick >> 8) % 5 == 0)
		return;
	if ((pick >> 8) % 5 == 1) {
		*value = -owner;
		model_add(model, folder, name, *value);
		model_clear(model, node);
		return;
	}
	before = model->count;
	if ((pick >> 32) % 5 == 0) {
		model_add(model, path, ".wh..wh..opq", 0);
		model_clear(model, node);
	}
	for (size_t child = 2 * node; child < NODES && child < 2 * node + 2; child++)
		model_change(model, path, child);
	if (pick >> 63) {
		*value = owner;
		model_add(model, folder, name, owner);
	} else if (model->count > before && *value <= 0) {
		*value = 1;
	}
}

static void model_compare(const struct model *model, const char *folder, size_t node)
{
	int entries = 0;

	for (size_t child = 2 * node; child < NODES && child < 2 * node + 2; child++) {
		__autofree char *path = xasprintf("%s/%c", folder, child & 1 ? 'b' : 'a');
		struct stat st;
		int value = 0;

		if (!lstat(path, &st))
			value = S_ISDIR(st.st_mode) ? st.st_uid ?: 1 : -st.st_uid;
		assert_int_equal(value, model->nodes[child]);
		entries += !!value;
		if (value > 0)
			model_compare(model, path, child);
	}
	assert_int_equal(folder_entries(folder), entries);
}

static void random_layers_in_any_order(void **state)
{
	for (uint64_t seed = 1; seed <= 40; seed++) {
		__autofree struct model *model = xnew(struct model);

		model->seed = seed * 0x9e3779b97f4a7c15;
		for (; model->layer < MODEL_LAYERS; model->layer++) {
			struct item *items = model->items[model->layer];

			model->count = 0;
			model_change(model, ".", 2);
			model_change(model, ".", 3);
			for (size_t i = model->count; i > 1; i--) {
				size_t other = seeded_next(&model->seed) % i;
				struct item item = items[other];

				items[other] = items[i - 1];
				items[i - 1] = item;
			}
		}
		stack(LAYERS(model->items[0], model->items[1], model->items[2], model->items[3]));
		model_compare(model, "root", 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(attributes_are_kept),
		store_test(names_keep_their_bytes),
		store_test(holes_stay_holes),
		store_test(a_default_acl_is_not_inherited),
		store_test(whiteouts),
		store_test(implied_folders_change_nothing),
		store_test(later_entries_replace_earlier),
		store_test(nothing_is_smuggled_in),
		store_test(bad_layers_are_refused),
		store_test(random_layers_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

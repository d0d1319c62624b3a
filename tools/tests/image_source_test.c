// SPDX-License-Identifier: GPL-2.0
/* The formats that an image comes in, sound and damaged. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "image/jail.h"
#include "image_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define SOURCE(path, ...)	(&(struct import_request){ .source = path, __VA_ARGS__ })
#define ZEROS	"0000000000000000000000000000000000000000000000000000000000000000"

static const int filters[] = {
	ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ,
	ARCHIVE_FILTER_ZSTD,
};
static const struct item base[] = { { .path = "etc/base", .text = "base" }, { .path = "z" }, {} };
static const struct item app[] = { { .path = "app", .text = "app" }, {} };

/* The file of a descriptor.  Free it. */
static char *blob_of(const json_t *descriptor)
{
	const char *digest = json_string_value(json_object_get(descriptor, "digest"));

	return xasprintf("oci/blobs/sha256/%s", image_digest_hex(digest));
}

static json_t *load_blob(const json_t *descriptor)
{
	__autofree char *path = blob_of(descriptor);

	return must(json_load_file(path, 0, NULL));
}

/* Archives the files below @folder, and the entries @more. */
static void pack(const char *path, const char *folder, const struct item *more)
{
	__autofree char *names = tree_list(folder);
	struct item items[32] = {};
	size_t count = 0;

	for (char *rest = names, *name; (name = strsep(&rest, " "));) {
		__autofree char *file = path_join(folder, name);

		if (name[strlen(name) - 1] == '/')
			continue;
		items[count].path = name;
		items[count].text = folder_get(file, &items[count].size);
		count++;
	}
	for (size_t i = count; more && more->path; i++)
		items[i] = *more++;
	tar_write(path, items);
	while (count)
		free((char *)items[--count].text);
}

/* As 'docker save' wrote base, app and app again before version 25.  It returns the id. */
static char *save_old_style(const char *path)
{
	__autojson json_t *descriptor = oci_add_image(LAYERS(base, app, app), 0, NULL);
	__autojson json_t *manifest = load_blob(descriptor);
	__autofree char *config = blob_of(json_object_get(manifest, "config"));
	char *id = file_digest(config);
	__autofree char *name = xasprintf("saved/%s.json", image_digest_hex(id));
	__autofree char *list = xasprintf("[{\"Config\":\"%s\",\"RepoTags\":[\"old:1\"],%s}]",
					  name + strlen("saved/"),
		"\"Layers\":[\"1/layer.tar\",\"2/layer.tar\",\"3/layer.tar\"]");

	folder_put_text("saved/manifest.json", list);
	folder_put_text("saved/1/VERSION", "1.0");
	folder_put_text("saved/2/VERSION", "1.0");
	assert_int_equal(rename(config, name), 0);
	tar_write("saved/1/layer.tar", base);
	tar_write("saved/2/layer.tar", app);
	pack(path, "saved",
	     ITEMS({ .path = "3/layer.tar", .type = '2', .text = "../2/layer.tar" }));
	return id;
}

static void every_format_gives_one_digest(void **state)
{
	__cleanup(image_close) struct image image = {};
	__autofree char *id = save_old_style("old.tar"), *digest = NULL;
	struct pb_error err;

	import_ok("old.tar", NULL);
	assert_string_equal(last.name, "old:1");
	assert_int_equal(last.new_layers, 3);
	digest = xstrdup(last.digest);
	image_mount(id);
	expect_tree("root", "app etc/ etc/base z");

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		folder_remove("oci");
		/* The configuration differs, but in nothing that counts. */
		oci_make(LAYERS(base, app, app), filters[i], "{\"config\":{\"Env\":null}}");
		import_ok("oci", NULL);
		assert_string_equal(last.digest, digest);
		pack("oci.tar", "oci", NULL);
		file_compress("oci.tar", filters[i]);
		import_ok("oci.tar", NULL);
		assert_string_equal(last.digest, digest);
		assert_int_equal(last.new_layers, 0);
	}
	expect_ok(image_open(digest, &image, &err), &err);
	assert_int_equal(json_array_size(json_object_get(image.summary, "ids")), 2);

	oci_make(LAYERS(base, app, app), 0, "{\"config\":{\"User\":\"other\"}}");
	import_ok("oci", NULL);
	assert_string_not_equal(last.digest, digest);
}

/* From version 25 it is an OCI layout with a manifest.json, and its index may be empty. */
static void docker_save_of_the_new_style(void **state)
{
	json_t *descriptor = oci_add_image(LAYERS(base), 0, NULL);
	__autojson json_t *manifest = load_blob(descriptor);
	__autofree char *config = blob_of(json_object_get(manifest, "config"));
	__autofree char *layer = blob_of(json_array_get(json_object_get(manifest, "layers"), 0));
	__autofree char *list = xasprintf("[{\"Config\":\"%s\",\"Layers\":[\"%s\"]}]",
					  config + strlen("oci/"), layer + strlen("oci/"));
	struct imported first;

	xjson_set(descriptor, "annotations",
		  json_pack("{ss,ss}", "io.containerd.image.name", "docker.io/library/new:2",
			    "org.opencontainers.image.ref.name", "2"));
	oci_set_index(json_pack("[o]", descriptor));
	folder_put_text("oci/manifest.json", list);
	pack("new.tar", "oci", NULL);
	import_ok("new.tar", NULL);
	assert_string_equal(last.name, "docker.io/library/new:2");
	first = last;

	oci_set_index(json_null());
	pack("new.tar", "oci", NULL);
	import_ok("new.tar", NULL);
	assert_string_equal(last.digest, first.digest);
	tar_write(layer, app);
	import_refused(SOURCE("oci"), EBADMSG, "wrong digest");
}

static void a_root_file_system(void **state)
{
	const struct item *items = ITEMS({ .path = "manifest.json" }, { .path = "usr/x" });
	struct imported first;

	oci_make(LAYERS(items), 0, NULL);
	import_ok("oci", NULL);
	first = last;
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		tar_write("root.tar", items);
		file_compress("root.tar", filters[i]);
		import_ok("root.tar", NULL);
		assert_string_equal(last.digest, first.digest);
		assert_string_equal(last.name, "");
	}
}

static json_t *named(const char *name, const struct item *layer)
{
	json_t *descriptor = oci_add_image(LAYERS(layer), 0, NULL);

	xjson_set(descriptor, "annotations",
		  json_pack("{ss}", "org.opencontainers.image.ref.name", name));
	return descriptor;
}

/* An image whose one file is named for its platform. */
static json_t *for_platform(const char *os, const char *architecture, const char *variant)
{
	__autofree char *name = xasprintf("%s-%s%s", os, architecture, variant ?: "");
	json_t *descriptor = oci_add_image(LAYERS(ITEMS({ .path = name })), 0, NULL);

	xjson_set(descriptor, "platform", json_pack("{ss,ss,ss*}", "os", os, "architecture",
						    architecture, "variant", variant));
	return descriptor;
}

static void platforms(void **state)
{
	json_t *list = json_pack("[ooooo]", for_platform("linux", "arm64", NULL),
				 for_platform("windows", "amd64", NULL),
				 for_platform("linux", "amd64", "v3"),
				 for_platform("linux", "amd64", NULL),
				 for_platform("unknown", "unknown", NULL));

	oci_set_index(json_pack("[o]", oci_add_json(json_pack("{so}", "manifests", list))));
	import_ok("oci", NULL);
	image_mount(last.digest);
	expect_tree("root", "linux-amd64");

	oci_set_index(json_pack("[oo]", for_platform("linux", "arm64", NULL),
				for_platform("linux", "s390x", NULL)));
	import_refused(SOURCE("oci"), ENOEXEC, "is for linux/arm64, linux/s390x; get one for");
	oci_make(LAYERS(base), 0, "{\"architecture\":\"arm64\"}");
	import_refused(SOURCE("oci"), ENOEXEC, "is for linux/arm64; get one for linux/amd64");
}

static void one_of_several_images(void **state)
{
	oci_set_index(json_pack("[oo]", named("a", base), named("b", app)));
	import_refused(SOURCE("oci"), EINVAL, "several images (a, b)");
	import_refused(SOURCE("oci", .name = "c"), EINVAL, "several images (a, b)");
	import_ok("oci", "b");
	image_mount("b");
	expect_tree("root", "app");

	folder_put_text("saved/manifest.json", "[{\"RepoTags\":[\"a:1\"],\"Config\":\"first\"},"
			"{\"RepoTags\":[\"localhost/b:latest\"],\"Config\":\"second\"}]");
	import_refused(SOURCE("saved"), EINVAL, "several images (a:1, localhost/b:latest)");
	import_refused(SOURCE("saved", .name = "b"), ENOENT, "lacks the file second");
}

static void flip(const char *path, long offset)
{
	size_t size;
	__autofree char *data = folder_get(path, &size);

	data[offset < 0 ? size + offset : (size_t)offset] ^= 1;
	folder_put(path, data, size);
}

/* The second time, the store has the layers. */
static void every_digest_is_checked(void **state)
{
	for (int round = 0; round < 4; round++) {
		__autojson json_t *descriptor = oci_add_image(LAYERS(base, app), filters[round & 1],
							      NULL);
		__autojson json_t *manifest = load_blob(descriptor);
		json_t *layers = json_object_get(manifest, "layers");
		const json_t *parts[] = {
			descriptor, json_object_get(manifest, "config"), json_array_get(layers, 0),
			json_array_get(layers, 1),
		};

		oci_set_index(json_pack("[O]", descriptor));
		if (round > 1)
			import_ok("oci", NULL);
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			__autofree char *blob = blob_of(parts[i]);

			flip(blob, -1);
			import_refused(SOURCE("oci"), EBADMSG, "wrong digest");
			flip(blob, -1);
			assert_int_equal(rename(blob, "away"), 0);
			import_refused(SOURCE("oci"), ENOENT, "lacks the file blobs/sha256/");
			folder_put_text(blob, "short");
			import_refused(SOURCE("oci"), EBADMSG, "has 5 bytes");
			assert_int_equal(rename("away", blob), 0);
		}
		json_array_set(layers, 1, json_array_get(layers, 0));
		oci_set_index(json_pack("[o]", oci_add_json(json_incref(manifest))));
		import_refused(SOURCE("oci"), EBADMSG, "layer 2: wrong diff id");
	}
}

static void a_saved_image_is_checked_too(void **state)
{
	__autofree char *id = save_old_style("old.tar");
	__autofree char *config = xasprintf("saved/%s.json", image_digest_hex(id));

	assert_int_equal(mkdir("saved/3", 0700), 0);
	tar_write("saved/3/layer.tar", base);
	import_refused(SOURCE("saved"), EBADMSG, "layer 3: wrong diff id");
	flip(config, 3);
	import_refused(SOURCE("saved"), EBADMSG, "wrong digest");
}

static void cut_anywhere(const char *path, size_t spare, size_t step)
{
	size_t size;
	__autofree char *data = folder_get(path, &size);

	for (size_t len = 0; len + spare < size; len += step) {
		folder_put("cut", data, len);
		import_refused(SOURCE("cut"), EBADMSG, len ? "truncated" : "empty");
	}
	folder_put("cut", data, size - spare - 1);
	import_refused(SOURCE("cut"), EBADMSG, "truncated");
}

/* One empty block is enough to show that a tar archive is whole. */
static void truncated_archives(void **state)
{
	free(save_old_style("old.tar"));
	cut_anywhere("old.tar", 512, 768);
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		tar_write("root.tar", base);
		file_compress("root.tar", filters[i]);
		cut_anywhere("root.tar", i ? 0 : 512, i ? 23 : 256);
	}
}

static void gzip_is_checked(void **state)
{
	__autofree char *plain = NULL, *first = NULL, *second = NULL;
	size_t size, sizes[2];
	struct imported whole;
	FILE *out;

	tar_write("root.tar", base);
	import_ok("root.tar", NULL);
	whole = last;
	plain = folder_get("root.tar", &size);
	folder_put("first", plain, 700);
	folder_put("second", plain + 700, size - 700);
	file_compress("first", ARCHIVE_FILTER_GZIP);
	file_compress("second", ARCHIVE_FILTER_GZIP);
	first = folder_get("first", &sizes[0]);
	second = folder_get("second", &sizes[1]);
	out = fopen("members", "we");
	fwrite(first, sizes[0], 1, out);
	fwrite(second, sizes[1], 1, out);
	fwrite("\0\0", 3, 1, out);
	fclose(out);
	import_ok("members", NULL);
	assert_string_equal(last.digest, whole.digest);

	flip("members", -3 - 8);
	import_refused(SOURCE("members"), EBADMSG, "incorrect data check");
}

static void bombs(void **state)
{
	__autofree char *zeros = must(calloc(1, 2 << 20));
	const struct item *large = ITEMS({ .path = "usr/zeros", .text = zeros, .size = 2 << 20 });

	for (size_t i = 1; i < ARRAY_SIZE(filters); i++) {
		tar_write("root.tar", large);
		file_compress("root.tar", filters[i]);
		import_refused(SOURCE("root.tar", .max_bytes = 1 << 20), EFBIG, "--max-size");
	}
	/* No layer is too large by itself. */
	oci_make(LAYERS(large, large), ARCHIVE_FILTER_ZSTD, NULL);
	import_refused(SOURCE("oci", .max_bytes = 3 << 20), EFBIG, "more than 3145728 bytes");
	oci_make(LAYERS(ITEMS({ .path = "a/b/c" }), ITEMS({ .path = "d" })), 0, NULL);
	import_refused(SOURCE("oci", .max_entries = 3), EFBIG, "more than 3 entries");
	import_refused(SOURCE("oci", .max_bytes = 4 * BUDGET_ENTRY_BYTES - 1), EFBIG, "--max-size");
	import_refused(SOURCE("/dev/zero", .max_bytes = 1 << 20), EFBIG, "--max-size");

	assert_int_equal(budget_for(1000), 1ULL << 30);
	assert_int_equal(budget_for(100 << 20), 20000ULL << 20);
	assert_int_equal(budget_for(UINT64_MAX), 64ULL << 30);
}

static void bad_documents(void **state)
{
	static const char *const configs[][2] = {
		{ "{\"config\":{\"Env\":[\"NAME\"]}}", "Env is not a list of NAME=VALUE" },
		{ "{\"config\":{\"Cmd\":\"sh\"}}", "Cmd is not a list" },
		{ "{\"config\":{\"User\":0}}", "User is not a string" },
		{ "{\"config\":{\"WorkingDir\":\"/a/..\"}}", "WorkingDir" },
		{ "{\"config\":[]}", "not an object" },
		{ "{\"rootfs\":{}}", "has 0 layers" },
		{ "{\"rootfs\":{\"diff_ids\":[\"../x\"]}}", "no SHA-256 digest" },
		{ "{\"rootfs\":{\"diff_ids\":[\"sha256:" ZEROS "\",\"sha256:" ZEROS "\"]}}",
		  "1 layers but 2 diff ids" },
	};
	static const char *const indexes[][2] = {
		{ "{", "index.json" }, { "[]", "lists no image" },
		{ "{\"manifests\":[{\"digest\":\"sha256:../../x\"}]}", "no SHA-256 digest" },
		{ "{\"manifests\":[7]}", "no SHA-256 digest" },
	};
	const struct item *many[IMAGE_LAYERS_MAX + 2] = {};
	json_t *descriptor;

	for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
		oci_make(LAYERS(base), 0, configs[i][0]);
		import_refused(SOURCE("oci"), EBADMSG, configs[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(indexes); i++) {
		folder_put_text("oci/index.json", indexes[i][0]);
		import_refused(SOURCE("oci"), EBADMSG, indexes[i][1]);
	}
	assert_int_equal(truncate("oci/index.json", BUDGET_DOCUMENT + 1), 0);
	import_refused(SOURCE("oci"), EFBIG, "larger than");

	descriptor = oci_add_image(LAYERS(base), 0, NULL);
	for (int depth = 0; depth < 4; depth++)
		descriptor = oci_add_json(json_pack("{s[o]}", "manifests", descriptor));
	oci_set_index(json_pack("[o]", descriptor));
	import_refused(SOURCE("oci"), EBADMSG, "more than 4 deep");

	for (size_t i = 0; i < IMAGE_LAYERS_MAX; i++)
		many[i] = app;
	oci_make(many, 0, NULL);
	import_ok("oci", NULL);
	many[IMAGE_LAYERS_MAX] = app;
	oci_make(many, 0, NULL);
	import_refused(SOURCE("oci"), EBADMSG, "has 129 layers");
}

static void other_things_are_no_source(void **state)
{
	folder_put_text("text", "This is no archive.");
	import_refused(SOURCE("text"), EBADMSG, "no tar archive");
	import_refused(SOURCE("missing"), ENOENT, "give a file, a folder, or");
	import_refused(SOURCE("empty"), EBADMSG, "neither index.json nor manifest.json");
	tar_write("ancient.tar", ITEMS({ .path = "repositories" }, { .path = "1/layer.tar" }));
	import_refused(SOURCE("ancient.tar"), EBADMSG, "save the image again");

	/* A layout's own links do not lead out of it, and its FIFOs are not waited for. */
	oci_make(LAYERS(base), 0, NULL);
	assert_int_equal(rename("oci/index.json", "index.json") ?:
			 symlink("../index.json", "oci/index.json"), 0);
	import_refused(SOURCE("oci"), EBADMSG, "neither");
	assert_int_equal(unlink("oci/index.json") ?: mkfifo("oci/index.json", 0600), 0);
	import_refused(SOURCE("oci"), EBADMSG, "neither");
}

static bool fails(long ret, int code)
{
	return ret < 0 && errno == code;
}

/* The number of the first check that fails, or 0. */
static int probe_jail(const char *secret)
{
	int other = open(secret, O_RDONLY | O_CLOEXEC);
	struct pb_error err;
	int source = jail_open("source", &err);

	if (other < 0 || source < 0 || jail_enter("empty", &source, 1, &err))
		return 1;
	if (!fails(fcntl(other, F_GETFD), EBADF) || !fails(open(secret, O_RDONLY), ENOENT))
		return 2;
	if (!fails(open("../secret", O_RDONLY), ENOENT) ||
	    !fails(openat(source, "../secret", O_RDONLY), ENOENT))
		return 3;
	if (!fails(openat(source, "file", O_WRONLY), EROFS) || !fails(fchmod(source, 0), EROFS))
		return 4;
	if (!fails(mknodat(AT_FDCWD, "null", S_IFCHR, makedev(1, 3)), EPERM))
		return 5;
	if (!fails(socket(AF_UNIX, SOCK_STREAM, 0), EPERM) || !fails(chroot("."), EPERM) ||
	    !fails(fcntl(source, F_SETOWN, 0), EPERM))
		return 6;
	return openat(source, "file", O_RDONLY) < 0 || mkdirat(AT_FDCWD, "/made", 0700) ? 7 : 0;
}

static void the_jail_shows_only_what_it_is_given(void **state)
{
	__autofree char *secret = NULL;
	int status;
	pid_t pid;

	folder_put_text("secret", "key");
	folder_put_text("source/file", "");
	secret = realpath("secret", NULL);
	pid = fork();
	if (!pid)
		_exit(probe_jail(secret));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	expect_tree("empty", "made/");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(every_format_gives_one_digest),
		store_test(docker_save_of_the_new_style),
		store_test(a_root_file_system),
		store_test(platforms),
		store_test(one_of_several_images),
		store_test(every_digest_is_checked),
		store_test(a_saved_image_is_checked_too),
		store_test(truncated_archives),
		store_test(gzip_is_checked),
		store_test(bombs),
		store_test(bad_documents),
		store_test(other_things_are_no_source),
		store_test(the_jail_shows_only_what_it_is_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

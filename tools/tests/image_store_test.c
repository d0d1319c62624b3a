// SPDX-License-Identifier: GPL-2.0
/* The store: names, pins and removal, and imports that fail, die or run side by side. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "evidence/io.h"
#include "image/store.h"
#include "image_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define SAMPLE	"tools/tests/samples/images-1"

static const struct item base[] = { { .path = "etc/base", .text = "base" }, {} };
static const struct item app[] = { { .path = "app", .text = "app" }, {} };
static const struct item tool[] = { { .path = "tool", .text = "tool" }, {} };

static void add(const char *name, const struct item *const *layers)
{
	oci_make(layers, ARCHIVE_FILTER_GZIP, NULL);
	import_ok("oci", name);
}

static int try_remove(const char *reference, struct pb_error *err)
{
	__autojson json_t *removed = NULL;
	int ret = store_remove(reference, NULL, NULL, &removed, err);

	store_sweep(NULL, NULL);
	return ret;
}

static void remove_ok(const char *reference)
{
	struct pb_error err;

	expect_ok(try_remove(reference, &err), &err);
}

/* @name is the one in the store that it must lead to: "-" for none, NULL for no image. */
static void expect_found(const char *reference, const char *name)
{
	__cleanup(image_close) struct image image = {};
	struct pb_error err;
	int ret = image_open(reference, &image, &err);

	if (!name) {
		expect_error(ret, &err, ENOENT, "no image");
		return;
	}
	expect_ok(ret, &err);
	assert_string_equal(image.name ?: "-", name);
}

static void layers_are_shared_and_go_with_their_last_image(void **state)
{
	add("one", LAYERS(base, app));
	add("two", LAYERS(base, tool));
	assert_int_equal(last.new_layers, 1);
	assert_int_equal(folder_entries(STORE "/layers"), 3);
	remove_ok("one");
	assert_int_equal(folder_entries(STORE "/layers"), 2);
	image_mount("two");
	expect_tree("root", "etc/ etc/base tool");
	remove_ok(last.digest);
	expect_found("two", NULL);
	expect_tree(STORE, "drafts/ index.json index.spare layers/");
}

static void names(void **state)
{
	static const char *const bad[] = { "", "-a", "a b", "a\n", "0123456789ab", "sha256:1" };
	struct imported first;
	struct pb_error err;

	add("docker.io/library/a:latest", LAYERS(base));
	first = last;
	expect_found("a", "docker.io/library/a:latest");
	expect_found("a:1", NULL);
	add("localhost/a", LAYERS(base));
	expect_found("a:latest", "localhost/a");
	remove_ok("a");
	expect_found("a", "docker.io/library/a:latest");

	add("docker.io/library/a", LAYERS(app));
	expect_found("a", "docker.io/library/a");
	expect_found(first.digest, "-");
	first.digest[strlen("sha256:") + 12] = '\0';
	expect_found(first.digest + strlen("sha256:"), "-");
	first.digest[strlen("sha256:") + 11] = '\0';
	expect_found(first.digest, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		expect_error(try_import("oci", bad[i], &err), &err, EINVAL, "bad image name");
}

static void a_session_pins_its_image(void **state)
{
	__cleanup(image_close) struct image image = {}, pinned = {};
	__autoclose int session = -1;
	struct pb_error err;

	folder_put_text("state/sessions/s/state.json", "");
	session = open("state/sessions/s", O_RDONLY | O_CLOEXEC);
	add("a", LAYERS(base));
	add("other", LAYERS(base));
	expect_ok(image_open("a", &image, &err) ?: image_pin(&image, session, &err), &err);
	remove_ok("other");
	expect_error(try_remove("a", &err), &err, EBUSY, "session 's' stands on image 'a'");

	add("a", LAYERS(app));
	expect_error(try_remove(image.digest, &err), &err, EBUSY, "pbox rm s");
	expect_ok(image_open_pinned(session, &pinned, &err), &err);
	assert_true(json_equal(pinned.summary, image.summary));
	assert_string_equal(pinned.layers[0], image.layers[0]);

	folder_put_text("state/sessions/s/" IMAGE_PIN_FILE, "{");
	expect_error(try_remove("a", &err), &err, EBUSY, "may stand");
	folder_remove("state/sessions/s");
	remove_ok(image.digest);
	expect_error(image_pin(&image, session, &err), &err, ENOENT, "no image");
}

static void a_damaged_index_loses_no_layer(void **state)
{
	__cleanup(image_close) struct image image = {};
	__autofree char *index = NULL;
	struct pb_error err;

	oci_make(LAYERS(base), 0, "{\"config\":{\"User\":\"agent\"}}");
	import_ok("oci", "a");
	index = folder_get(STORE "/index.json", NULL);
	*strstr(index, "agent") = 'A';
	folder_put_text(STORE "/index.json", index);
	expect_error(image_open("a", &image, &err), &err, EBADMSG, "import it again");
	import_ok("oci", "a");
	expect_found("a", "a");

	folder_put_text(STORE "/index.json", "{\"format\":1}");
	import_refused(&(struct import_request){ .source = "oci" }, EBADMSG, "damaged");
	folder_put_text(STORE "/index.json", "{\"format\":2}");
	import_refused(&(struct import_request){ .source = "oci" }, EPROTO, "newer pbox");
	assert_int_equal(folder_entries(STORE "/layers"), 1);
}

static void set_room(unsigned int pages, unsigned int inodes)
{
	__autofree char *options = xasprintf("nr_blocks=%u,nr_inodes=%u", pages, inodes);

	assert_int_equal(mount(NULL, "state", NULL, MS_REMOUNT, options), 0);
}

/* Until the import fits, so that each write and each new file has its turn to fail. */
static unsigned int squeeze(unsigned int pages, unsigned int inodes, bool more_pages)
{
	for (unsigned int failures = 0;; failures++) {
		char *before = store_snapshot();
		struct pb_error err;
		int ret;

		set_room(pages + failures * more_pages, inodes + failures * !more_pages);
		ret = try_import("oci", "new", &err);
		if (!ret) {
			free(before);
			remove_ok("new");
			return failures;
		}
		expect_error(ret, &err, ENOSPC, "make room");
		expect_store(before);
	}
}

static void a_full_disk(void **state)
{
	__autofree char *more = xasprintf("{\"config\":{\"User\":\"%5000s\"}}", "");
	__autoclose int filler = -1;

	add("old", LAYERS(base));
	oci_make(LAYERS(base, app, tool), ARCHIVE_FILTER_GZIP, more);
	/* The file of base, the index and its spare. */
	assert_true(squeeze(3, 100, true) >= 3);
	assert_true(squeeze(100, 10, false) >= 5);

	set_room(100, 100);
	import_ok("oci", "new");
	filler = open("state/filler", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	while (write(filler, more, 4096) > 0)
		;
	remove_ok("old");
	remove_ok("new");
	assert_int_equal(folder_entries(STORE "/layers"), 0);
}

/* It exits with the import's errno. */
static pid_t start_import(const char *source, const char *name)
{
	struct pb_error err;
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (!pid) {
		signal(SIGTERM, SIG_DFL);
		_exit(-try_import(source, name, &err));
	}
	return pid;
}

static int await(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	return status;
}

/* Returns once the import is reading the pipe. */
static int start_piped(pid_t *pid)
{
	unlink("pipe");
	assert_int_equal(mkfifo("pipe", 0600), 0);
	*pid = start_import("pipe", "piped");
	return open("pipe", O_WRONLY | O_CLOEXEC);
}

static void feed(int fd, const struct item *items)
{
	size_t size;
	__autofree char *data = NULL;

	tar_write("fed.tar", items);
	data = folder_get("fed.tar", &size);
	assert_int_equal(io_write(fd, data, size) ?: close(fd), 0);
}

static void count_removed(const char *kind, const char *name, const struct pb_error *failure,
			  void *arg)
{
	assert_null(failure);
	++*(int *)arg;
}

static int sweep(void)
{
	int count = 0;

	store_sweep(count_removed, &count);
	return count;
}

static void a_signal_ends_an_import_cleanly(void **state)
{
	char *before = store_snapshot();
	pid_t pid;
	__autoclose int fd = start_piped(&pid);

	assert_int_equal(sweep(), 0);
	kill(pid, SIGTERM);
	assert_int_equal(await(pid), W_EXITCODE(EINTR, 0));
	expect_store(before);
}

static void a_killed_import_leaves_what_the_next_clears(void **state)
{
	__autoclose int lock = open(STORE, O_RDONLY | O_CLOEXEC);
	char *before;
	pid_t pid;
	int fd;

	add("old", LAYERS(base));
	before = store_snapshot();
	fd = start_piped(&pid);
	kill(pid, SIGKILL);
	await(pid);
	close(fd);
	assert_int_equal(folder_entries(STORE "/drafts"), 1);
	import_ok("oci", "old");
	expect_store(xstrdup(before));

	/* Its layer is in place, and it waits for the index. */
	fd = start_piped(&pid);
	assert_int_equal(flock(lock, LOCK_SH), 0);
	feed(fd, app);
	while (folder_entries(STORE "/layers") < 2 && !waitpid(pid, NULL, WNOHANG))
		usleep(1000);
	kill(pid, SIGKILL);
	await(pid);
	flock(lock, LOCK_UN);
	expect_found("piped", NULL);
	assert_int_equal(sweep(), 2);
	expect_store(before);
}

static void an_import_keeps_the_layers_that_it_may_need(void **state)
{
	pid_t pid;
	int fd;

	add("old", LAYERS(base, app));
	fd = start_piped(&pid);
	remove_ok("old");
	assert_int_equal(folder_entries(STORE "/layers"), 2);
	feed(fd, base);
	assert_int_equal(await(pid), 0);
	assert_int_equal(folder_entries(STORE "/layers"), 1);
	image_mount("piped");
	expect_tree("root", "etc/ etc/base");
}

static int churn(const char *name)
{
	struct pb_error err;

	for (int round = 0; round < 10; round++) {
		__cleanup(image_close) struct image image = {};
		__autofree char *top = NULL, *bottom = NULL;

		if (try_import(name, name, &err) || image_open(name, &image, &err))
			return err.code;
		top = path_join(image.layers[0], "app");
		bottom = path_join(image.layers[1], "etc/base");
		if (access(top, F_OK) || access(bottom, F_OK))
			return errno;
		if (try_remove(name, &err))
			return err.code;
	}
	return 0;
}

static void imports_and_removals_side_by_side(void **state)
{
	static const char *const sources[] = { "a", "b", "c", "d" };
	pid_t pids[ARRAY_SIZE(sources)];

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		oci_make(LAYERS(base, i & 1 ? app : ITEMS({ .path = "app" })), 0, NULL);
		assert_int_equal(rename("oci", sources[i]), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		pids[i] = fork();
		if (!pids[i])
			_exit(churn(sources[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		assert_int_equal(await(pids[i]), 0);
	expect_tree(STORE, "drafts/ index.json index.spare layers/");
}

/* Git keeps no attribute, owner or device, so its layers are plain. */
static void the_stored_sample_still_opens(void **state)
{
	__cleanup(image_close) struct image image = {}, by_id = {};
	__autoclose int session = open(SAMPLE "/sessions/sample", O_RDONLY | O_CLOEXEC);
	struct pb_error err;

	setenv("PBOX_STATE", SAMPLE, 1);
	expect_found("sample:1", "localhost/sample:1");
	expect_ok(image_open_pinned(session, &image, &err), &err);
	assert_string_equal(image.digest, "sha256:"
			    "28430514f3a592a5e3c41b0aa56afa27f7c721428c9e67dd92484dd19cebd24f");
	assert_string_equal(image.name, "localhost/sample:1");
	assert_string_equal(image.user, "agent");
	assert_string_equal(image.workdir, "/work");
	assert_string_equal(image.env[0], "A=\xc3\xa9");
	assert_string_equal(image.entrypoint[0], "/init");
	assert_string_equal(image.cmd[1], "-l");
	assert_null(image.cmd[2]);
	assert_int_equal(image.nr_layers, 2);
	expect_tree(image.layers[0], "upper");
	expect_tree(image.layers[1], "lower");
	expect_ok(image_open("317d64df7364", &by_id, &err), &err);
	assert_string_equal(by_id.digest, image.digest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(layers_are_shared_and_go_with_their_last_image),
		store_test(names),
		store_test(a_session_pins_its_image),
		store_test(a_damaged_index_loses_no_layer),
		store_test(a_full_disk),
		store_test(a_signal_ends_an_import_cleanly),
		store_test(a_killed_import_leaves_what_the_next_clears),
		store_test(an_import_keeps_the_layers_that_it_may_need),
		store_test(imports_and_removals_side_by_side),
		cmocka_unit_test(the_stored_sample_still_opens),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

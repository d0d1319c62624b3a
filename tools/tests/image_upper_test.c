// SPDX-License-Identifier: GPL-2.0
/* A guest's upper layers as the host rebuilds them: those of a real overlay, and lies. */
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "changes/changes.h"
#include "evidence/io.h"
#include "image_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/layers.h"

#define DISK_SIZE	(8 << 20)

/* A record and its payload; a list of them ends with one that has no type. */
struct part {
	struct upper_record record;
	const char *payload;
};

#define PART(kind, text, ...) \
	{ { .type = UPPER_##kind, .len = sizeof(text) - 1, __VA_ARGS__ }, text }
#define LAYER(index)		PART(LAYER, "", .number = (index), .mode = S_IFDIR | 0755)
#define FOLDER(name)		PART(NODE, name, .mode = S_IFDIR | 0755)
#define FILE_OF(name, bytes)	PART(NODE, name, .mode = S_IFREG | 0644, .size = (bytes))
#define CLOSE			PART(CLOSE, "")
#define FROM(origin)		PART(REDIRECT, origin)
#define PARTS(...)		((const struct part[]){ __VA_ARGS__, {} })
/* The entries of /work, in a stream that is otherwise sound. */
#define IN_WORK(...) \
	PARTS(LAYER(0), CLOSE, LAYER(1), __VA_ARGS__, CLOSE, LAYER(2), CLOSE, PART(END, ""))

static struct layout layout;
static char *guest, *host;

static char *make_folder(const char *name)
{
	assert_return_code(mkdir(name, 0755), errno);
	return must(realpath(name, NULL));
}

static int enter(void **state)
{
	__autofree char *share = NULL, *inner = NULL;

	if (store_enter(state))
		return -1;
	/* The receiver is to leave half of it. */
	if (mkdir("host", 0700) || mount("tmpfs", "host", "tmpfs", 0, "size=16M,nr_inodes=8192"))
		return -1;
	host = must(realpath("host", NULL));
	guest = make_folder("guest");
	share = make_folder("share");
	inner = make_folder("inner");
	free(make_folder("share/inner"));
	layout_init(&layout);
	layout_mask(&layout, MASK_FOLDER, "/work", 0755, NULL);
	layout_add(&layout, LAYER_OVERLAY, "/work", share);
	layout_add(&layout, LAYER_OVERLAY, "/work/inner", inner);
	return 0;
}

static int leave(void **state)
{
	layout_free(&layout);
	free(guest);
	free(host);
	return store_leave(state);
}

static int fetch_bytes(struct upper_fetch *fetch, const char *data, size_t len,
		       struct pb_error *err)
{
	int pair[2], status;

	assert_return_code(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), errno);
	expect_ok(upper_fetch_start(fetch, &layout, host, pair[0], DISK_SIZE, err), err);
	close(pair[0]);
	io_write(pair[1], data, len);
	close(pair[1]);
	assert_int_equal(waitpid(fetch->pid, &status, 0), fetch->pid);
	/* It never crashes, nor does a sanitizer end it. */
	assert_true(!status || (WIFEXITED(status) && fetch->failure->code));
	return upper_fetch_result(fetch, status, err);
}

static void put_parts(FILE *out, const struct part *parts)
{
	for (; parts->payload; parts++) {
		fwrite(&parts->record, sizeof(parts->record), 1, out);
		fwrite(parts->payload, 1, parts->record.len, out);
	}
}

/* After @first, @repeated comes so many @times, each with a name or an offset of its own. */
static int fetch_parts(const struct part *first, const struct part *repeated, unsigned int times,
		       struct pb_error *err)
{
	struct upper_fetch fetch = UPPER_FETCH_INIT;
	__autofree char *data = NULL;
	size_t len;
	FILE *out = must(open_memstream(&data, &len));
	int ret;

	put_parts(out, first);
	for (unsigned int i = 0; i < times; i++) {
		struct part part = *repeated;
		char name[16];

		if (part.record.type == UPPER_DATA) {
			part.record.number = (uint64_t)i << 20;
		} else {
			part.record.len = snprintf(name, sizeof(name), "%u", i);
			part.payload = name;
		}
		put_parts(out, PARTS(part));
	}
	fclose(out);
	ret = fetch_bytes(&fetch, data, len, err);
	upper_fetch_free(&fetch);
	assert_int_equal(folder_entries("host"), 0);
	assert_int_equal(folder_entries("empty"), 0);
	return ret;
}

static int put_xattr(const char *name, const void *value, size_t size, void *out)
{
	return fprintf(out, " %s=%.*s", name, (int)size, (const char *)value) < 0;
}

static int put_change(const struct change *change, void *out, struct pb_error *err)
{
	const struct stat *st = &change->now.st;

	if (!is_change(change))
		return 0;
	fprintf(out, "%c %s", change->kind, change->path);
	if (node_exists(&change->now)) {
		__autofree char *target = S_ISLNK(st->st_mode) ? node_target(&change->now) : NULL;

		fprintf(out, " %o %u:%u %ld.%ld %s", st->st_mode, st->st_uid, st->st_gid,
			st->st_mtime, st->st_mtim.tv_nsec, target ?: "");
		node_xattrs(&change->now, put_xattr, out);
	}
	fputc('\n', out);
	return 0;
}

/* What a comparison finds in the upper layers of the session at @folder. */
static char *list_changes(const char *folder, int stage)
{
	__autoclose int dir = open(folder, FOLDER_FLAGS), own = -1;
	const struct record record = { .dir = dir, .name = "s", .path = (char *)folder };
	__autochanges struct changes changes = CHANGES_INIT;
	const char *name = strrchr(folder, '/') + 1;
	struct pb_error err;
	char *text;
	size_t len;
	FILE *out = must(open_memstream(&text, &len));

	own = mkdirat(stage, name, 0700) ?: open_beneath(stage, name, FOLDER_FLAGS);
	expect_ok(layout_save(&layout, dir, &err) ?: changes_open_own(&changes, &record, own, &err),
		  &err);
	for (size_t i = 0; i < layout.count; i++)
		expect_ok(changes_walk(&changes, i, 0, put_change, out, &err), &err);
	fclose(out);
	return text;
}

static void run(const char *folder, const char *script)
{
	__autofree char *line = xasprintf("set -e; cd %s; %s", folder, script);

	/* NOLINTNEXTLINE(cert-env33-c) */
	assert_int_equal(system(line), 0);
}

/* Returns the stage. */
static int work_in_overlay(char **data, size_t *len)
{
	const struct ids ids = IDS_INIT;
	FILE *out = must(open_memstream(data, len));
	__autoclose int views = -1;
	struct pb_error err;
	int stage;

	run("share", "mkdir -p old/deep swap gone far/away same;"
		     "echo one >first; ln first far/away/2;"
		     "for f in old/deep/a old/b swap/c gone/d same/e erased; do echo $f >$f; done");
	run("guest", "mkdir -p stage/root");
	stage = open("guest/stage", FOLDER_FLAGS);
	expect_ok(layers_mount(&layout, guest, stage, &ids, &err), &err);
	run("guest/stage/root/work",
	    "echo two >>first; mv old/deep deep; mv old new; rm new/b; rm -r swap gone erased;"
	    "mkdir swap; touch same/e .wh.plain ../top inner/x \"$(printf 'a\\n\\377')\";"
	    "echo data >file; ln file again; chown 7:8 file; chmod 6751 file; ln -s /nowhere link;"
	    "mkfifo pipe; setfattr -n user.key -v value file swap; truncate -s 1T holes;"
	    "echo end >>holes; head -c 300000 /dev/urandom >large");
	views = mkdirat(stage, "views", 0700) ?: open_beneath(stage, "views", FOLDER_FLAGS);
	expect_ok(upper_send(&layout, guest, views, out, &err), &err);
	fclose(out);
	return stage;
}

static void an_overlay_arrives_whole(void **state)
{
	__cleanup(upper_fetch_free) struct upper_fetch fetch = UPPER_FETCH_INIT;
	__autofree char *data = NULL, *sent = NULL, *received = NULL, *upper = NULL;
	struct pb_error err;
	size_t len;
	__autoclose int stage = work_in_overlay(&data, &len);

	expect_ok(fetch_bytes(&fetch, data, len, &err), &err);
	sent = list_changes(guest, stage);
	received = list_changes(fetch.path, stage);
	assert_string_equal(received, sent);
	for (const char *const *line = (const char *const []) {
		"M /work/far/away/2 ", "A /work/deep/a ", "D /work/old/b\n", "D /work/swap/c\n",
		"D /work/gone/d\n", "A /work/.wh.plain ", "A /work/file 106751 7:8",
		"user.key=value", "A /work/inner/x ", "A /top ", NULL }; *line; line++)
		assert_non_null(strstr(received, *line));
	assert_null(strstr(received, "/work/new/b"));
	assert_null(strstr(received, "/work/same"));

	upper = path_join(fetch.path, LAYERS_FOLDER "/upper-1");
	run(upper, "test first -ef far/away/2; test file -ef again; test $(stat -c %h file) = 2;"
		   "test $(stat -c %b holes) -le 64; test $(tail -c 4 holes) = end;"
		   "cmp large ../../../../guest/layers/upper-1/large");
}

/* Whatever becomes of a stream, it is taken whole or not at all, and stays in its draft. */
static void damaged_streams_stay_inside(void **state)
{
	__autofree char *data = NULL;
	unsigned int refused = 0;
	uint64_t seed = 1;
	size_t len;
	__autoclose int stage = work_in_overlay(&data, &len);
	__autofree size_t *starts = must(calloc(len, sizeof(*starts)));
	size_t count = 0;

	for (size_t at = 0; at < len; count++) {
		struct upper_record record;

		memcpy(&record, data + at, sizeof(record));
		starts[count] = at;
		at += sizeof(record) + record.len;
	}
	for (unsigned int i = 0; i < 200; i++) {
		__cleanup(upper_fetch_free) struct upper_fetch fetch = UPPER_FETCH_INIT;
		size_t at = starts[seeded_next(&seed) % count];
		char flip = (char)(1 << seeded_next(&seed) % 8);
		struct pb_error err;

		if (i % 4 == 0) {
			expect_error(fetch_bytes(&fetch, data, at, &err), &err, EPIPE, "broke off");
			continue;
		}
		at = (at + seeded_next(&seed) % (sizeof(struct upper_record) + 4)) % len;
		data[at] ^= flip;
		refused += !!fetch_bytes(&fetch, data, len, &err);
		data[at] ^= flip;
		assert_int_equal(folder_entries("host"), 1);
	}
	assert_in_range(refused, 20, 149);
}

static void lies_are_refused(void **state)
{
	const struct {
		const struct part *parts;
		int code;
		const char *text;
	} lies[] = {
		{ IN_WORK(FILE_OF("../x", 0), CLOSE), EPROTO, "lead out" },
		{ IN_WORK(FILE_OF("/x", 0), CLOSE), EPROTO, "lead out" },
		{ IN_WORK(FOLDER(".."), CLOSE), EPROTO, "lead out" },
		{ IN_WORK(FOLDER("."), CLOSE), EPROTO, "lead out" },
		{ IN_WORK(PART(WHITEOUT, "")), EPROTO, "lead out" },
		{ IN_WORK(PART(NODE, "a\0/", .mode = S_IFLNK), CLOSE, FOLDER("a"), CLOSE),
		  EEXIST, "cannot keep a" },
		{ IN_WORK(PART(NODE, "a\0/x", .mode = S_IFLNK), CLOSE, FILE_OF("a", 0), CLOSE),
		  EEXIST, "cannot keep a" },
		{ IN_WORK(PART(NODE, "a\0/", .mode = S_IFLNK), FILE_OF("x", 0), CLOSE, CLOSE),
		  EPROTO, "out of its place" },
		{ IN_WORK(PART(NODE, "a", .mode = S_IFCHR), CLOSE), EPROTO, "a device" },
		{ IN_WORK(PART(NODE, "a", .mode = S_IFBLK), CLOSE), EPROTO, "a device" },
		{ IN_WORK(PART(NODE, "a", .mode = S_IFREG, .uid = ~0U), CLOSE), EPROTO, "range" },
		{ IN_WORK(PART(NODE, "a", .mode = S_IFREG, .mtime_nsec = UTIME_NOW), CLOSE),
		  EPROTO, "range" },
		{ IN_WORK(PART(LINK, "a", .number = 1)), ENOENT, "cannot keep a" },
		{ IN_WORK(PART(NODE, "a", .mode = S_IFDIR, .number = 1), CLOSE), EPERM, "keep a" },
		{ IN_WORK(FILE_OF("a", 1), PART(DATA, "xy"), CLOSE), EPROTO, "beyond its file" },
		{ IN_WORK(FILE_OF("a", 9), PART(DATA, "x", .number = ~0ULL), CLOSE),
		  EPROTO, "beyond its file" },
		{ IN_WORK(FILE_OF("a", 9), PART(DATA, "x"), PART(DATA, "x"), CLOSE),
		  EPROTO, "out of order" },
		{ IN_WORK(FILE_OF("a", 9), PART(DATA, ""), CLOSE), EPROTO, "out of order" },
		{ IN_WORK(FILE_OF("a", ~0ULL), CLOSE), EINVAL, "cannot keep a" },
		{ IN_WORK(FOLDER("a"), PART(XATTR, "trusted.overlay.redirect\0/"), CLOSE),
		  EPROTO, "only the host" },
		{ IN_WORK(FILE_OF("a", 0), PART(XATTR, "trusted.overlay.metacopy\0"), CLOSE),
		  EPROTO, "only the host" },
		{ IN_WORK(FOLDER("a"), PART(XATTR, "user.overlay.opaque\0y"), CLOSE),
		  EPROTO, "only the host" },
		{ IN_WORK(FILE_OF("a", 0), PART(XATTR, "security.selinux\0x"), CLOSE),
		  EPROTO, "only the host" },
		{ IN_WORK(FOLDER("a"), FROM("/"), CLOSE), EPROTO, "no rename" },
		{ IN_WORK(FOLDER("a"), FROM(".."), CLOSE), EPROTO, "no rename" },
		{ IN_WORK(FOLDER("a"), FROM("b/c"), CLOSE), EPROTO, "no rename" },
		{ IN_WORK(FOLDER("a"), FROM("/b/../c"), CLOSE), EPROTO, "no rename" },
		{ IN_WORK(FOLDER("a"), FROM("/b/."), CLOSE), EPROTO, "no rename" },
		{ IN_WORK(FOLDER("a"), FROM("/inner"), CLOSE), EPROTO, "no rename" },
		{ IN_WORK(FOLDER("a"), FROM("/inner/covered"), CLOSE), EPROTO, "no rename" },
		{ IN_WORK(FOLDER("inner"), FOLDER("a"), FROM("covered"), CLOSE, CLOSE),
		  EPROTO, "no rename" },
		{ IN_WORK(FOLDER("a"), FROM("/c"), CLOSE, FOLDER("b"), FROM("c"), CLOSE),
		  EPROTO, "no rename" },
		{ IN_WORK(FOLDER("a"), PART(OPAQUE, ""), FOLDER("b"), FROM("c"), CLOSE, CLOSE),
		  EPROTO, "no rename" },
		{ IN_WORK(PART(OPAQUE, "")), EPROTO, "out of its place" },
		{ IN_WORK(FILE_OF("a", 0), FROM("/b"), CLOSE), EPROTO, "out of its place" },
		{ IN_WORK(CLOSE, FILE_OF("x", 0)), EPROTO, "other layers" },
		{ PARTS(LAYER(0), CLOSE, PART(END, "")), EPROTO, "other layers" },
		{ PARTS(LAYER(1), CLOSE), EPROTO, "other layers" },
		{ PARTS(LAYER(0), CLOSE, LAYER(1), CLOSE, LAYER(2), CLOSE, LAYER(3)),
		  EPROTO, "other layers" },
		{ PARTS(LAYER(0), PART(FAILED, "a reason")), EIO, "in the guest: a reason" },
	};
	const struct upper_record endless = { .type = UPPER_LAYER, .len = ~0U };
	__cleanup(upper_fetch_free) struct upper_fetch fetch = UPPER_FETCH_INIT;
	struct pb_error err;

	expect_ok(fetch_parts(IN_WORK(FOLDER("a"), FROM("/b/c"), CLOSE,
				      FOLDER("d"), FROM("e"), CLOSE), NULL, 0, &err), &err);
	for (size_t i = 0; i < ARRAY_SIZE(lies); i++)
		expect_error(fetch_parts(lies[i].parts, NULL, 0, &err), &err, lies[i].code,
			     lies[i].text);
	expect_error(fetch_bytes(&fetch, (const char *)&endless, sizeof(endless), &err), &err,
		     EPROTO, "too long");
}

static void floods_are_refused(void **state)
{
	const struct part *top = PARTS(LAYER(0));
	struct pb_error err;

	/* One byte takes a block. */
	expect_error(fetch_parts(PARTS(LAYER(0), FILE_OF("a", 1ULL << 40)), PARTS(PART(DATA, "x")),
				 4096, &err), &err, EFBIG, "has room for 8M");
	expect_error(fetch_parts(top, PARTS(PART(WHITEOUT, "")), 8192, &err), &err, EFBIG,
		     "has room for");
	assert_return_code(mount(NULL, "host", NULL, MS_REMOUNT, "size=64M"), errno);
	expect_error(fetch_parts(top, PARTS(FOLDER("")), DIFF_DEPTH_MAX + 2, &err), &err, EPROTO,
		     "too deep");
	/* With room on the host, the guest's disk sets the bound. */
	assert_return_code(mount(NULL, "host", NULL, MS_REMOUNT, "size=1G"), errno);
	expect_error(fetch_parts(PARTS(LAYER(0), FILE_OF("a", 1ULL << 40)), PARTS(PART(DATA, "x")),
				 21000, &err), &err, EFBIG, "has room for 80M");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(an_overlay_arrives_whole, enter, leave),
		cmocka_unit_test_setup_teardown(damaged_streams_stay_inside, enter, leave),
		cmocka_unit_test_setup_teardown(lies_are_refused, enter, leave),
		cmocka_unit_test_setup_teardown(floods_are_refused, enter, leave),
	};

	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0
/* The parts of a session that need no root. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "changes/diff.h"
#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/layout.h"
#include "session/mounts.h"
#include "session/network.h"
#include "session/plan.h"
#include "session/record.h"
#include "session/runtime.h"
#include "session/stored.h"
#include "session/user.h"
#include "telemetry/resource.h"

#define SAMPLES	"tools/tests/samples/state-1"

static void paths(void **state)
{
	static const char *const below[][3] = {
		{ "/a/b", "/a", "b" }, { "/a", "/a", "" }, { "/a", "/", "a" }, { "/", "/", "" },
		{ "/ab", "/a", NULL }, { "/a", "/a/b", NULL }, { "a/b", "a", "b" },
	};
	static const char *const clean[][2] = {
		{ "/", "/" }, { "//a/./b//", "/a/b" }, { "/.", "/" }, { "/..a/...", "/..a/..." },
		{ "/a/..", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(below); i++)
		assert_string_equal(path_below(below[i][0], below[i][1]) ?: "-",
				    below[i][2] ?: "-");
	for (size_t i = 0; i < ARRAY_SIZE(clean); i++) {
		__autofree char *got = path_clean(clean[i][0]);

		assert_string_equal(got ?: "-", clean[i][1] ?: "-");
	}
}

static void any_string_is_stored(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		__autojson json_t *value = NULL;
		__autofree char *back = NULL;
		char text[12] = "";

		for (size_t i = 0; i < sizeof(text) - 1; i++) {
			uint64_t pick = seeded_next(&seed);

			text[i] = pick & 256 ? "%41"[pick % 3] : (char)pick;
		}
		value = stored_string(text);
		back = stored_text(value);
		assert_string_equal(back, text);
	}
}

static void stored_samples_still_load(void **state)
{
	__cleanup(record_close) struct record record = RECORD_INIT;
	__cleanup(layout_free) struct layout layout = {};
	struct pb_error err;

	setenv("PBOX_STATE", SAMPLES, 1);
	expect_ok(record_open("sample", &record, &err) ?: record_load(&record, &err), &err);
	assert_true(record.sealed && !record.live);
	assert_int_equal(record.status, 3);
	assert_string_equal(record.evidence, "/srv/100%/\xff");

	expect_ok(layout_load(&layout, record.dir, &err), &err);
	assert_int_equal(layout_owner(&layout, "/work/file")->kind, LAYER_WRITABLE);
	assert_string_equal(layout_owner(&layout, "/etc/hosts")->source, "/etc");
	assert_true(layout_hides(&layout, "/etc/ssl/private/key"));
	assert_false(layout_hides(&layout, "/etc/ssl/private2"));
}

static void other_records_are_refused(void **state)
{
	static const struct {
		const char *text;
		int code;
	} cases[] = {
		{ "{\"format\":2}", EPROTO },
		{ "", EBADMSG },
		{ "{\"format\":1}", EBADMSG },
		{ "{\"format\":1,\"id\":\"s-/../..\",\"tier\":1,\"created\":\"\",\"pid\":1,"
		  "\"evidence\":\"\",\"sealed\":true,\"command\":null,"
		  "\"outcome\":null,\"status\":0}", EBADMSG },
	};
	struct pb_error err;

	setenv("PBOX_STATE", ".", 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(record_close) struct record record = RECORD_INIT;

		folder_put_text("sessions/s/" RECORD_FILE, cases[i].text);
		expect_ok(record_open("s", &record, &err), &err);
		expect_error(record_load(&record, &err), &err, cases[i].code, RECORD_FILE);
	}
}

static void later_parts_of_a_layout_cover_earlier(void **state)
{
	__cleanup(layout_free) struct layout layout = {};

	layout_init(&layout);
	layout_add(&layout, LAYER_OVERLAY, "/etc", "/etc");
	layout_add(&layout, LAYER_FILE, "/etc/hosts", "/etc/hosts");
	layout_add(&layout, LAYER_OVERLAY, "/etc/a/mount", "/etc/a/mount");
	layout_mask(&layout, MASK_FILE, "/etc/hosts", 0644, "");
	layout_mask(&layout, MASK_HIDDEN, "/etc/a/b", 0, NULL);
	layout_mask(&layout, MASK_HIDDEN, "/etc/a", 0, NULL);
	layout_mask(&layout, MASK_FILE, "/etc/a/c", 0644, "");
	assert_int_equal(layout.count, 2);
	assert_int_equal(layout.layers[1].nr_masks, 2);
	assert_true(layout_hides(&layout, "/etc/a/mount"));
}

static char *machine_id(const uint8_t *seed)
{
	__cleanup(layout_free) struct layout layout = {};
	struct plan plan = { .layout = &layout, .secrets = (char *[]){ NULL }, .seed = seed };
	struct pb_error err;

	layout_init(&layout);
	expect_ok(plan_system(&plan, "", &err), &err);
	return xstrdup(layout_find_mask(&layout, "/etc/machine-id")->text);
}

static void the_machine_id_follows_the_seed(void **state)
{
	static const uint8_t one[PBOX_SEED_SIZE] = { 1 }, two[PBOX_SEED_SIZE] = { 2 };
	__autofree char *first = machine_id(one), *again = machine_id(one);
	__autofree char *other = machine_id(two);
	__autofree char *fresh = machine_id(NULL), *next = machine_id(NULL);

	assert_int_equal(strspn(first, "0123456789abcdef"), 32);
	assert_string_equal(first, again);
	assert_string_not_equal(first, other);
	assert_string_not_equal(fresh, next);
}

static void mount_table(void **state)
{
	char text[] = "9 1 0:5 / /z rw - proc none ro\n"
		      "7 1 8:1 /x\\134 /a\\040b rw shared:1 - ext4 /dev/a rw\nnonsense\n";
	__cleanup(pb_mounts_free) struct mount_table table = {};
	__autofclose FILE *file = fmemopen(text, strlen(text), "r");
	struct pb_error err;

	assert_int_equal(pb_mounts_parse(&table, file, "text", &err), -EBADMSG);
	assert_string_equal(table.entries[1].point, "/a b");
	assert_string_equal(table.entries[1].root, "/x\\");
	assert_true(table.entries[1].writable);
	assert_false(table.entries[0].writable);
	assert_false(mount_is_virtual(&table.entries[1]));
	assert_true(mount_is_virtual(&table.entries[0]));
}

static void resolvers(void **state)
{
	static const struct {
		const char *host, *inside;
		bool relayed;
	} cases[] = {
		{ NULL, "", false },
		{ "nameserver 192.0.2.1\r\n#nameserver 127.0.0.1\n",
		  "nameserver 192.0.2.1\n", false },
		{ "nameserver\t127.0.0.53\noptions edns0\nsearch a b",
		  "nameserver 10.0.2.3\nsearch a b\n", true },
		{ "nameserver 192.0.2.1\nnameserver 127.0.0.1\n", "nameserver 192.0.2.1\n", false },
		{ "nameserver 10.0.2.3\n", "nameserver 10.0.2.3\n", true },
		{ "nameserver ::1\nnameserver 2001:db8::1\n",
		  "nameserver fd00::3\nnameserver 2001:db8::1\n", true },
		{ "nameserver\nnameserver what\n", "", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *wanted = xasprintf("%soptions timeout:30\n", cases[i].inside);
		bool relayed;
		__autofree char *got = network_resolv_conf(cases[i].host, &relayed);

		assert_string_equal(got, wanted);
		assert_int_equal(relayed, cases[i].relayed);
	}
}

#define RUNC	"exec failed: unable to start container process: "
#define RUNSC	"executing processes for container: executing command \"/x\" in sandbox: "

static void runtime_errors(void **state)
{
	assert_int_equal(runtime_exec_errno("exec: Exec format error"), ENOEXEC);
	assert_int_equal(runtime_exec_errno("open executable: Permission denied"), EACCES);
	assert_int_equal(runtime_exec_errno("chdir `/x`: No such file or directory"), 0);
	assert_int_equal(runtime_exec_errno("exec:"), 0);
	assert_int_equal(runtime_exec_errno(RUNC "exec: \"x\": executable file not found in $PATH"),
			 ENOENT);
	assert_int_equal(runtime_exec_errno(RUNC "exec /x: exec format error"), ENOEXEC);
	assert_int_equal(runtime_exec_errno(RUNC "chdir to cwd: permission denied"), 0);
	assert_int_equal(runtime_exec_errno(RUNSC "failed to load /x: permission denied"), EACCES);
	assert_int_equal(runtime_exec_errno(RUNSC "connecting: no such file or directory"), 0);
}

static void users(void **state)
{
	static const struct {
		const char *spec;
		unsigned int uid, gid, nr_groups;
		const char *home;
	} cases[] = {
		{ "ann", 10, 11, 2, "/home/ann" },
		{ "10", 10, 11, 2, "/home/ann" },
		{ "ann:staff", 10, 50, 1, "/home/ann" },
		{ "77", 77, 77, 1, "/" },
		{ "77:78", 77, 78, 1, "/" },
	};
	static const char *const unknown[] = { "root", "ann:", ":staff", "-1", "4294967295" };
	__autoclose int root = open(".", O_PATH);
	struct pb_error err;
	struct user user;

	/* An absolute symlink stays within the sandbox's root. */
	folder_put_text("real", "ann:x:10:11::/home/ann:/bin/sh\n");
	folder_put_text("etc/group", "staff:x:50:bob,ann\nother:x:51:anne\n");
	assert_return_code(symlink("/real", "etc/passwd"), errno);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_ok(user_find(root, cases[i].spec, &user, &err), &err);
		assert_int_equal(user.uid, cases[i].uid);
		assert_int_equal(user.gid, cases[i].gid);
		assert_int_equal(user.nr_groups, cases[i].nr_groups);
		assert_string_equal(user.home, cases[i].home);
		user_free(&user);
	}
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++) {
		expect_error(user_find(root, unknown[i], &user, &err), &err, ENOENT, "--user");
		user_free(&user);
	}
}

static void figures(void **state)
{
	static const char devices[] = "  lo: 1 1 0 0 0 0 0 0 1 1\n  eth0: 70 2 0 0 0 0 0 0 90 3\n";
	__autoclose int cgroup = open(".", O_PATH);
	__autojson json_t *resource = NULL;
	bool measured;

	folder_put_text("cpu.stat", "usage_usecs 1\nusage_usec 30\nuser_usec 20\nsystem_usec 10\n");
	folder_put_text("io.stat", "8:0 rbytes=1 wbytes=20 dbytes=9\n8:16 rbytes=2 wbytes=30\n");
	resource = resource_from_cgroup(cgroup, &measured);
	resource_add_network(resource, devices, "eth0");
	assert_false(measured);
	assert_non_null(json_object_get(json_object_get(resource, "memory_peak_bytes"),
					"unavailable"));
	expect_json(json_pack("[OOOOO]", json_object_get(resource, "cpu_usec"),
			      json_object_get(resource, "io_read_bytes"),
			      json_object_get(resource, "io_written_bytes"),
			      json_object_get(resource, "network_received_bytes"),
			      json_object_get(resource, "network_sent_bytes")), "[30,3,50,70,90]");
}

static void make_chain(const char *top, unsigned int depth)
{
	int dir = mkdir(top, 0755) ?: open(top, O_PATH);

	while (depth--) {
		__autoclose int parent = dir;

		dir = mkdirat(parent, "deep", 0755) ?: openat(parent, "deep", O_PATH);
		assert_return_code(dir, errno);
	}
	close(dir);
}

static int count_change(const struct change *change, void *arg, struct pb_error *err)
{
	*(unsigned int *)arg += is_change(change);
	return 0;
}

static int count_changes(unsigned int *count, struct pb_error *err)
{
	__autoclose int upper = open("upper", O_PATH), base = open("base", O_PATH);
	const struct diff diff = {
		.upper = upper, .base = base, .path = "/", .room = DIFF_MEMORY_MAX,
	};

	*count = 0;
	return diff_walk(&diff, count_change, count, err);
}

static void deep_trees(void **state)
{
	struct pb_error err;
	struct rlimit limit;
	unsigned int count;

	assert_return_code(getrlimit(RLIMIT_NOFILE, &limit), errno);
	limit.rlim_cur = limit.rlim_max;
	assert_return_code(setrlimit(RLIMIT_NOFILE, &limit), errno);
	make_chain("base", 0);
	make_chain("upper", DIFF_DEPTH_MAX + 50);
	folder_put_text("outside/file", "");
	assert_return_code(symlink("../outside", "upper/link"), errno);

	expect_ok(count_changes(&count, &err), &err);
	assert_int_equal(count, DIFF_DEPTH_MAX + 1);

	limit.rlim_cur = 64;
	assert_return_code(setrlimit(RLIMIT_NOFILE, &limit), errno);
	assert_return_code(remove_tree(AT_FDCWD, "upper"), errno);
	assert_int_equal(access("upper", F_OK), -1);
	assert_int_equal(folder_entries("outside"), 1);
}

static void put_sparse(const char *path, off_t at, const char *byte)
{
	__autoclose int fd = open(path, O_WRONLY | O_CREAT, 0644);

	assert_return_code(ftruncate(fd, 1LL << 40), errno);
	assert_int_equal(pwrite(fd, byte, 1, at), 1);
}

static void sparse_files(void **state)
{
	struct pb_error err;
	unsigned int count;

	make_chain("base", 0);
	make_chain("upper", 0);
	put_sparse("base/file", 1LL << 30, "x");
	put_sparse("upper/file", 1LL << 30, "x");
	put_sparse("upper/file", 1LL << 35, "");
	expect_ok(count_changes(&count, &err), &err);
	assert_int_equal(count, 0);

	put_sparse("base/file", 1LL << 39, "y");
	expect_ok(count_changes(&count, &err), &err);
	assert_int_equal(count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths),
		cmocka_unit_test(any_string_is_stored),
		cmocka_unit_test(stored_samples_still_load),
		folder_test(other_records_are_refused),
		cmocka_unit_test(later_parts_of_a_layout_cover_earlier),
		cmocka_unit_test(the_machine_id_follows_the_seed),
		cmocka_unit_test(mount_table),
		cmocka_unit_test(resolvers),
		cmocka_unit_test(runtime_errors),
		folder_test(users),
		folder_test(figures),
		folder_test(deep_trees),
		folder_test(sparse_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

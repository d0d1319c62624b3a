// SPDX-License-Identifier: GPL-2.0
/* Changes that are too deep, too many or too sparse.  Plain folders stand in for an overlay's. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "changes/commit.h"
#include "changes/export.h"
#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define __autosession	__cleanup(session_free)

/* "upper" over "host", at /work. */
static void session_make(struct changes *changes)
{
	__autofree char *host = NULL;
	struct pb_error err;

	mkdir("upper", 0755);
	mkdir("host", 0755);
	host = must(realpath("host", NULL));
	setenv("PBOX_STATE", "state", 1);
	*changes = (struct changes)CHANGES_INIT;
	changes->room = DIFF_MEMORY_MAX;
	changes->record.dir = open(".", O_PATH);
	changes->record.created = "2200-01-01T00:00:00Z";
	layout_init(&changes->layout);
	changes->layout.layers->kind = LAYER_WRITABLE;
	layout_add(&changes->layout, LAYER_OVERLAY, "/work", host);
	expect_ok(journal_load(&changes->journal, AT_FDCWD, NULL, &err), &err);
	changes->views = must(calloc(2, sizeof(*changes->views)));
	for (size_t i = 0; i < 2; i++) {
		changes->views[i] = (struct view) {
			.diff = {
				.layer = i, .upper = open("upper", O_PATH),
				.base = open("host", O_PATH), .links = LINKS_INIT,
				.room = DIFF_MEMORY_MAX,
			},
			.work = open(".", O_PATH),
			.path = xstrdup(changes->layout.layers[i].path),
		};
	}
}

static void session_free(struct changes *changes)
{
	changes->record.created = NULL;
	changes_close(changes);
}

static void ignore_line(const struct commit_line *line, void *arg)
{
}

static int plan(struct changes *changes, char *path, struct pb_error *err)
{
	char *const paths[2] = { path };
	__autocommit struct commit commit = {
		.changes = changes, .paths = paths, .report = ignore_line,
	};

	journal_drop_steps(&changes->journal);
	return commit_plan(&commit, err);
}

static void count_fault(const char *path, const char *reason, bool fault, void *count)
{
	*(unsigned int *)count += fault;
}

/* Returns how many changes were left out, or an error. */
static int export(struct changes *changes, struct pb_error *err)
{
	const struct rlimit small = { 1 << 20, RLIM_INFINITY };
	__autoclose int fd = open("layer.tar", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	struct export_summary summary;
	unsigned int faults = 0;
	struct rlimit limit;
	int ret;

	assert_return_code(getrlimit(RLIMIT_FSIZE, &limit) ?: setrlimit(RLIMIT_FSIZE, &small),
			   errno);
	ret = export_changes(changes, fd, count_fault, &faults, &summary, err);
	assert_return_code(setrlimit(RLIMIT_FSIZE, &limit), errno);
	return ret ?: (int)faults;
}

/* With names of one letter, so that the last path is still short enough.  Returns the last. */
static int make_chain(const char *top)
{
	int dir = open(top, O_PATH);

	for (int i = 0; i < DIFF_DEPTH_MAX; i++) {
		__autoclose int parent = dir;

		dir = mkdirat(parent, "a", 0755) ?: openat(parent, "a", O_PATH);
		assert_return_code(dir, errno);
	}
	return dir;
}

static void what_lies_too_deep_is_not_passed_over(void **state)
{
	__autosession struct changes changes;
	__autoclose int upper = -1, host = -1;
	struct rlimit limit;
	struct pb_error err;

	assert_return_code(getrlimit(RLIMIT_NOFILE, &limit), errno);
	limit.rlim_cur = limit.rlim_max;
	assert_return_code(setrlimit(RLIMIT_NOFILE, &limit), errno);
	session_make(&changes);
	upper = make_chain("upper");
	host = make_chain("host");
	assert_return_code(write_file(upper, "file", ""), errno);
	folder_put_text("upper/shallow", "");

	expect_error(plan(&changes, "/work", &err), &err, EBUSY, "1 of the changes cannot be made");
	expect_ok(plan(&changes, "/work/shallow", &err), &err);
	assert_int_equal(changes.journal.count, 1);
	assert_int_equal(export(&changes, &err), 1);
	assert_return_code(remove_tree(AT_FDCWD, "upper") ?: remove_tree(AT_FDCWD, "host"), errno);
}

/* Ten in each of ten folders, of the kind that @make makes. */
static void put_many(int (*make)(const char *path))
{
	for (int i = 0; i < 100; i++) {
		__autofree char *folder = xasprintf("upper/%d", i / 10);
		__autofree char *path = xasprintf("%s/%0200d", folder, i);

		mkdir(folder, 0755);
		assert_return_code(make(path), errno);
	}
}

static int make_folder(const char *path)
{
	return mkdir(path, 0755);
}

static int make_linked(const char *path)
{
	return write_file(AT_FDCWD, path, "") ?: link(path, strrchr(path, '/') + 1);
}

static void memory_is_bounded(void **state)
{
	int (*const kinds[])(const char *path) = { make_folder, make_linked };
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		__autosession struct changes changes;

		session_make(&changes);
		put_many(kinds[i]);

		/* A walk holds the names of one folder and those above it, not of all. */
		changes.views[1].diff.room = 2000;
		expect_error(export(&changes, &err), &err, E2BIG, "cannot list /work/0");
		changes.views[1].diff.room = 4000;
		expect_ok(export(&changes, &err) ?: plan(&changes, "/work", &err), &err);

		changes.room = 20000;
		expect_error(export(&changes, &err), &err, E2BIG, "MiB");
		expect_ok(plan(&changes, "/work/0", &err), &err);
		expect_error(plan(&changes, "/work", &err), &err, E2BIG, "a PATH at a time");
		folder_remove("upper");
	}
}

static void holes_are_not_filled_without_end(void **state)
{
	__autosession struct changes changes;
	__autoclose int fd = -1;
	struct pb_error err;

	session_make(&changes);
	fd = open("upper/sparse", O_WRONLY | O_CREAT, 0644);
	assert_return_code(ftruncate(fd, 1LL << 40), errno);
	assert_int_equal(export(&changes, &err), 0);
	for (off_t i = 0; i < EXPORT_EXTENTS_MAX; i++)
		assert_int_equal(pwrite(fd, "x", 1, i << 22), 1);
	assert_int_equal(export(&changes, &err), 1);
}

/* A disk may take seconds to free so many folders. */
static int enter_memory(void **state)
{
	setenv("TMPDIR", "/dev/shm", 1);
	return folder_enter(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(memory_is_bounded),
		folder_test(holes_are_not_filled_without_end),
		cmocka_unit_test_setup_teardown(what_lies_too_deep_is_not_passed_over, enter_memory,
						folder_leave),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0
/* The parts of a commit and of a patch that need no root. */
#include <fcntl.h>
#include <string.h>

#include "changes/baseline.h"
#include "changes/patch.h"
#include "changes/set.h"
#include "evidence_fixture.h"
#include "session/fs.h"
#include "units.h"

#define SAMPLE	"tools/tests/samples/commit-1"

static void make_layout(struct layout *layout, const char *source)
{
	layout_init(layout);
	layout_add(layout, LAYER_OVERLAY, "/work", source);
}

static void stored_samples_still_load(void **state)
{
	__cleanup(baseline_free) struct baseline baseline = {};
	__cleanup(journal_free) struct journal journal = {};
	__cleanup(layout_free) struct layout layout = {};
	__autoclose int dir = open(SAMPLE, O_RDONLY | O_DIRECTORY);
	const struct record record = { .dir = dir, .created = "2026-01-02T03:04:05Z" };
	struct pb_error err;

	make_layout(&layout, "/srv");
	expect_ok(journal_load(&journal, dir, &layout, &err), &err);
	assert_int_equal(journal.phase, PHASE_APPLYING);
	assert_int_equal(journal.count, 3);
	assert_int_equal(journal.steps[0].link, NO_LINK);
	assert_string_equal(journal.steps[1].path, "src/\xff");
	assert_int_equal(journal.steps[1].link, 2);
	assert_int_equal(journal.steps[1].uid, 4294967294);
	assert_int_equal(journal.steps[1].flags, STEP_DROPS_CAPABILITY | STEP_DROPS_SETID);
	assert_true(set_has(journal.committed, "1/src/done"));

	expect_ok(baseline_load(&baseline, &record, &journal, &err), &err);
	assert_true(baseline_is_share(&baseline, 1) && !baseline_is_share(&baseline, 0));
	assert_int_equal(json_object_size(baseline.folders), 2);
}

static void other_journals_are_refused(void **state)
{
	static const struct {
		const char *staging, *step;
	} damaged[] = {
		{ "src", "\"D\",1,\"a\",\"\",\"\",-1" },
		{ STAGING_PREFIX "/..", "\"D\",1,\"a\",\"\",\"\",-1" },
		{ STAGING_PREFIX, "\"X\",1,\"a\",\"\",\"\",-1" },
		{ STAGING_PREFIX, "\"D\",0,\"a\",\"\",\"\",-1" },
		{ STAGING_PREFIX, "\"D\",2,\"a\",\"\",\"\",-1" },
		{ STAGING_PREFIX, "\"D\",1,\"../a\",\"\",\"\",-1" },
		{ STAGING_PREFIX, "\"A\",1,\"a\",\"\",\"/etc\",-1" },
		{ STAGING_PREFIX, "\"A\",1,\"a\",\"\",\"\",1" },
		/* The last is sound. */
		{ STAGING_PREFIX, "\"A\",1,\"a\",\"\",\"\",-1" },
	};
	__cleanup(layout_free) struct layout layout = {};
	struct journal newer = {};
	struct pb_error err;

	make_layout(&layout, "/srv");
	for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
		__cleanup(journal_free) struct journal journal = {};
		__autofree char *text = NULL;

		text = xasprintf("{\"format\":1,\"phase\":\"staging\",\"staging\":\"%s\","
				 "\"steps\":[[%s,0,0,0,0]],\"committed\":{},\"moved\":{},"
				 "\"known\":{}}", damaged[i].staging, damaged[i].step);
		folder_put_text(JOURNAL_FILE, text);
		assert_int_equal(journal_load(&journal, AT_FDCWD, &layout, &err),
				 i + 1 < ARRAY_SIZE(damaged) ? -EBADMSG : 0);
	}
	folder_put_text(JOURNAL_FILE, "{\"format\":2}");
	expect_error(journal_load(&newer, AT_FDCWD, &layout, &err), &err, EPROTO, "newer pbox");
}

/* Later than the stamp of every file so far, and no later than that of any to come. */
static uint64_t next_file_time(void)
{
	uint64_t first = 0, time;

	do {
		struct stat st;

		folder_put_text("clock", "tick");
		assert_return_code(stat("clock", &st), errno);
		time = st.st_ctim.tv_sec * NSEC_PER_SEC + st.st_ctim.tv_nsec;
		first = first ?: time;
	} while (time == first);
	return time;
}

static void expect_objection(struct baseline *baseline, const char *path, const char *wanted)
{
	__autoclose int root = open("host", O_PATH);
	const char *objection;

	assert_return_code(baseline_judge(baseline, 1, root, path, &objection), errno);
	if (wanted ? !objection || !strstr(objection, wanted) : objection != NULL)
		fail_msg("%s: wanted '%s', got '%s'", path, wanted ?: "", objection ?: "");
}

static void unlisted_folders(void **state)
{
	__cleanup(baseline_free) struct baseline baseline = {};
	__cleanup(journal_free) struct journal journal = {};
	char created[PB_UNIT_SIZE];
	const struct record record = { .dir = AT_FDCWD, .created = created };
	struct pb_error err;

	folder_put_text("host/top/quiet/file", "");
	folder_put_text("host/top/busy/file", "");
	folder_put_text("host/top/busy/edited", "");
	folder_put_text("host/other/swapped/file", "");
	folder_put_text("spare/file", "");
	pb_format_time(next_file_time(), created);
	folder_put_text("host/top/busy/edited", "x");
	folder_put_text("host/top/busy/made", "");
	assert_return_code(rename("host/other/swapped", "aside"), errno);
	assert_return_code(rename("spare", "host/other/swapped"), errno);

	expect_ok(journal_load(&journal, AT_FDCWD, NULL, &err) ?:
		  baseline_load(&baseline, &record, &journal, &err), &err);
	expect_objection(&baseline, "top/quiet/new", NULL);
	expect_objection(&baseline, "top/busy/file", NULL);
	expect_objection(&baseline, "top/busy/edited", "changed it");
	expect_objection(&baseline, "top/busy/made", "changed it");
	expect_objection(&baseline, "top/busy/new", "not known");
	expect_objection(&baseline, "other/swapped/file", "not known");

	/* What was seen while it was untouched is remembered. */
	folder_put_text("host/top/committed", "");
	assert_return_code(rename("host/top/quiet/file", "host/top/quiet/renamed"), errno);
	expect_objection(&baseline, "top/quiet/new", NULL);
	expect_objection(&baseline, "top/quiet/file", "deleted");
	expect_objection(&baseline, "top/quiet/renamed", "made");
	expect_objection(&baseline, "top/busy/file", NULL);
}

static void a_listing_is_whole_or_absent(void **state)
{
	__autoclose int dir = open(".", O_PATH);
	__autonode struct node folder = NODE_INIT;

	folder_put_text("host/a", "");
	folder_put_text("host/b", "");
	assert_return_code(node_open(&folder, dir, "host"), errno);
	for (size_t given = 0; given < 4; given++) {
		size_t room = given;
		__autojson json_t *entry = folder_describe(&folder, &room, NULL);

		assert_int_equal(json_string_length(json_object_get(entry, "names")),
				 given < 2 ? 0 : strlen("a/b/"));
	}
}

static void note_omission(const char *path, const char *reason, bool fault, void *arg)
{
	++*(unsigned int *)arg;
}

/* Each was tried on git 2.39, which fails the whole patch for one of them. */
static void names_that_git_refuses(void **state)
{
	static const struct {
		const char *name, *source;
		bool refused;
	} cases[] = {
		{ ".git", "file", true }, { "a/.GIT/b", "file", true }, { "git~1/a", "file", true },
		{ ".git. /a", "file", true }, { "a\\.git\\b", "file", true },
		{ ".git:a", "file", true }, { ".gitmodules", "link", true },
		{ ".gitmodules", "file", false }, { ".gitignore", "file", false },
		{ "a.git/b", "file", false },
	};

	folder_put_text("file", "");
	assert_return_code(symlink("file", "link"), errno);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct change change = { .path = cases[i].name, .before = NODE_INIT };
		__autoclose int dir = open(".", O_PATH);
		__autofclose FILE *out = tmpfile();
		unsigned int omitted = 0;
		struct patch patch = { .out = out, .omit = note_omission, .arg = &omitted };
		struct pb_error err;

		assert_return_code(node_open(&change.now, dir, cases[i].source), errno);
		expect_ok(patch_add(&patch, &change, cases[i].name, &err), &err);
		assert_int_equal(omitted, cases[i].refused);
		assert_int_equal(!ftell(out), cases[i].refused);
		node_close(&change.now);
		free(patch.refused);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stored_samples_still_load),
		folder_test(other_journals_are_refused),
		folder_test(unlisted_folders),
		folder_test(a_listing_is_whole_or_absent),
		folder_test(names_that_git_refuses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

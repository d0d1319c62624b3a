// SPDX-License-Identifier: GPL-2.0
/* The parts of Tier 2 that need no root. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/caps.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/gvisor.h"
#include "session/plan.h"

#define SAMPLE	"tools/tests/samples/images-1"

static void ids_map_both_ways(void **state)
{
	const struct ids host = IDS_INIT;
	const struct ids last = { .first = IDS_LOWEST + (IDS_RANGES - 1) * IDS_COUNT };

	assert_int_equal(id_to_host(&host, 70000), 70000);
	assert_int_equal(id_inside(&host, 70000), 70000);
	assert_int_equal(id_to_host(&last, 65535), INT32_MAX);
	assert_int_equal(id_inside(&last, INT32_MAX), 65535);
	assert_int_equal(id_inside(&last, last.first), 0);
	assert_int_equal(id_to_host(&last, 65536), ID_OVERFLOW);
	assert_int_equal(id_inside(&last, 0), ID_OVERFLOW);
	assert_int_equal(id_inside(&last, last.first - 1), ID_OVERFLOW);
	assert_false(ids_in_force(&last, getpid()));
}

static int finish(struct config *config, const char *const *words, struct pb_error *err)
{
	config_init(config);
	for (; *words; words += 2)
		expect_ok(config_set(config, setting_find(words[0]), words[1], err), err);
	return config_finish(config, 0, err);
}

#define WORDS(...)	((const char *const[]){ __VA_ARGS__, NULL })

static void an_image_means_tier_2(void **state)
{
	struct config config;
	struct pb_error err;

	expect_ok(finish(&config, WORDS("image", "a"), &err), &err);
	assert_int_equal(config.tier, 2);
	assert_int_equal(config.net, PBOX_NET_RECORD);
	assert_int_equal(config.clock_kind, CLOCK_START_FIXED);
	assert_true(config.has_seed);
	config_free(&config);
	expect_ok(finish(&config, WORDS("net", "hold", "image", "a"), &err), &err);
	assert_int_equal(config.net, PBOX_NET_HOLD);
	assert_int_equal(config.clock_kind, CLOCK_START_HOST);
	config_free(&config);
	expect_ok(finish(&config, WORDS("tier", "1", "image", "a"), &err), &err);
	assert_int_equal(config.tier, 1);
	assert_int_equal(config.net, PBOX_NET_HOLD);
	assert_false(config.has_seed);
	config_free(&config);
	expect_error(finish(&config, WORDS("tier", "2"), &err), &err, EINVAL, "needs an image");
	config_free(&config);
}

static void gvisor_refuses_what_it_cannot_honour(void **state)
{
	static const char *const cases[][3] = {
		{ "net", "hold", "--net off" },
		{ "net", "record", "--net off" },
		{ "pause-on-hold", "", "--pause-on-hold" },
		{ "seed", "0000000000000000000000000000000000000000000000000000000000000000",
		  "--seed" },
		{ "allow", "192.0.2.1", "--allow" },
		{ "clock-start", "host", "--clock-start" },
		{ "clock-resolution", "1s", "--clock-resolution" },
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(config_free) struct config config;

		expect_ok(finish(&config, WORDS("net", "off", cases[i][0], cases[i][1]), &err),
			  &err);
		expect_error(gvisor_check(&config, &err), &err, EINVAL, cases[i][2]);
	}
}

static void what_is_claimed(void **state)
{
	static const struct {
		enum runtime_kind kind;
		uid_t first;
		const char *cap, *held;
	} cases[] = {
		{ RUNTIME_CRUN, 0, "IPC_LOCK",
		  "files clock sends guard no_lost_events sut_inside " },
		{ RUNTIME_CRUN, 0, "SYS_PTRACE", "no_lost_events sut_inside " },
		{ RUNTIME_CRUN, 0, "MKNOD", "no_lost_events sut_inside " },
		{ RUNTIME_RUNC, 0, "ALL", "no_lost_events sut_inside " },
		{ RUNTIME_RUNC, IDS_LOWEST, "ALL",
		  "files clock sends guard user_namespace no_lost_events sut_inside " },
		{ RUNTIME_RUNSC, 0, "ALL", "sends sut_inside " },
		{ RUNTIME_UNKNOWN, IDS_LOWEST, "KILL", "" },
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(config_free) struct config config;
		struct session session = { .config = &config };
		struct container box = {
			.session = &session, .ids.first = cases[i].first,
			.runtime.kind = cases[i].kind,
		};
		char held[256] = "";
		size_t len = 0;

		expect_ok(finish(&config, WORDS("cap-add", cases[i].cap), &err), &err);
		guarantee_set(&session.guarantees, GUARANTEE_GUARD, true, "the monitor's");
		container_claim(&box, 0);
		for (int j = 0; j < GUARANTEE_COUNT; j++) {
			if (session.guarantees.of[j].held)
				len += snprintf(held + len, sizeof(held) - len, "%s ",
						guarantee_name(j));
		}
		assert_string_equal(held, cases[i].held);
	}
}

static void set_up_stays_within_an_image(void **state)
{
	/* Where /etc leads, WORKDIR, and the mask without its mount points. */
	static const char *const cases[][3] = {
		{ "real", "/real", "real/hostname real/hosts real/resolv.conf " },
		{ "/real", "/etc/a/b", "real/a/b real/hostname real/hosts real/resolv.conf " },
		{ "../../real", "/file/a", "real/hostname real/hosts real/resolv.conf " },
		{ "/", "/etc/../../a", "hostname hosts resolv.conf " },
		{ "/usr", "/etc/a", "etc/a etc/hostname etc/hosts etc/resolv.conf " },
		{ "etc", "/proc/a", "etc/hostname etc/hosts etc/resolv.conf " },
		{ "file", "/", "etc/hostname etc/hosts etc/resolv.conf " },
	};

	folder_put_text("image/real/passwd", "");
	folder_put_text("image/file", "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(layout_free) struct layout layout;
		__autofree char *wanted = xasprintf("%sdev proc sys ", cases[i][2]);
		__autoclose int image = open("image", O_PATH);
		struct plan plan = { .layout = &layout, .image = image };
		char found[256] = "";
		size_t len = 0;

		unlink("image/etc");
		assert_int_equal(symlink(cases[i][0], "image/etc"), 0);
		layout_init(&layout);
		plan_image(&plan, cases[i][1], "");
		for (size_t j = 0; j < layout.layers->nr_masks; j++)
			len += snprintf(found + len, sizeof(found) - len, "%s ",
					layout.layers->masks[j].path);
		assert_string_equal(found, wanted);
	}
}

static void a_stored_layout_finds_its_image(void **state)
{
	__cleanup(layout_free) struct layout layout = {};
	__autoclose int session = open(SAMPLE "/sessions/sample", O_RDONLY | O_DIRECTORY);
	__autofree char *top = NULL;
	struct pb_error err;

	setenv("PBOX_STATE", SAMPLE, 1);
	expect_ok(layout_load(&layout, session, &err), &err);
	assert_int_equal(layout.layers->nr_masks, 6);
	assert_int_equal(layout.layers->nr_lowers, 2);
	top = path_join(layout.layers->lowers[0], "upper");
	assert_int_equal(access(top, F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_map_both_ways),
		cmocka_unit_test(an_image_means_tier_2),
		cmocka_unit_test(gvisor_refuses_what_it_cannot_honour),
		cmocka_unit_test(what_is_claimed),
		cmocka_unit_test(a_stored_layout_finds_its_image),
		folder_test(set_up_stays_within_an_image),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0
/* File times match the sandbox's clock, whichever way it is set; and so do certificates. */
#include <fcntl.h>
#include <sys/stat.h>

#include "harness.h"
#include "clock_box.h"

#define DAY	(24 * HOUR)
/* The module's limit on the skipped times that it remembers. */
#define REMEMBERED_MAX	65536

FIXTURE(files) {
	struct box box;
	pid_t pauser;
};

FIXTURE_VARIANT(files) {
	int64_t resolution;
	int64_t start;
	bool from_now;
	bool paused;
};

FIXTURE_VARIANT_ADD(files, host_time) { SECOND, HOST_TIME };
FIXTURE_VARIANT_ADD(files, tomorrow) { MSEC, DAY, true };
FIXTURE_VARIANT_ADD(files, year_2200) { SECOND, YEAR_2200 };
FIXTURE_VARIANT_ADD(files, a_minute_ago) { SECOND, -60 * SECOND, true };
FIXTURE_VARIANT_ADD(files, a_year_ago_often_paused) { MSEC, -365 * DAY, true, true };
FIXTURE_VARIANT_ADD(files, year_2001) { MSEC, YEAR_2001 };
FIXTURE_VARIANT_ADD(files, year_1970) { MSEC, 0 };

/* The host's files, from the oldest. */
static const int64_t ages[] = { 3650 * DAY, 365 * DAY, DAY, HOUR, 30 * SECOND, 5 * SECOND, 0 };

static int64_t mtime_of(const char *path)
{
	struct stat st;

	REQUIRE(!stat(path, &st));
	return to_ns(st.st_mtim);
}

static void set_times(const char *path, struct timespec time)
{
	REQUIRE(!utimensat(AT_FDCWD, path, (struct timespec []){ time, time }, 0));
}

static void make_file(const char *path)
{
	REQUIRE(!close(open(path, O_CREAT | O_WRONLY | O_TRUNC, 0644)));
}

/* The share is filled before the sandbox begins. */
static void start(struct box *box, int64_t resolution, int64_t clock_start, bool pausable,
		  const char *set_up)
{
	REQUIRE(!box_prepare(box) && !chdir(box->share));
	for (size_t i = 0; i < ARRAY_SIZE(ages); i++) {
		char name[] = { '0' + i, 0 };

		make_file(name);
		if (ages[i])
			set_times(name, to_timespec(now(CLOCK_REALTIME) - ages[i]));
	}
	REQUIRE(!set_up || !box_sh(NULL, "%s", set_up));
	box->config.clock_resolution = resolution;
	box->config.has_clock_start = clock_start != HOST_TIME;
	box->config.clock_start = clock_start;
	box->config.owned = pausable;
	box->config.pausable = pausable;
	pb_client_on_event(box->client, box_ignore_event, NULL);
	REQUIRE(!box_register(box));
}

#define START(set_up) do {								\
	start(&self->box, variant->resolution,						\
	      variant->start + (variant->from_now ? now(CLOCK_REALTIME) : 0),		\
	      variant->paused, set_up);							\
	if (variant->paused)								\
		self->pauser = clock_box_pause_often(&self->box, 50 * MSEC, 20 * MSEC);	\
} while (0)

FIXTURE_SETUP(files)
{
}

FIXTURE_TEARDOWN(files)
{
	if (self->pauser)
		EXPECT_EQ(0, clock_box_stop_pausing(self->pauser));
	EXPECT_EQ(0, box_destroy(&self->box));
}

INSIDE(old_files_are_in_the_past_and_in_order)
{
	int64_t last = 0;

	REQUIRE(!chdir("/share"));
	for (size_t i = 0; i < ARRAY_SIZE(ages); i++) {
		char name[] = { '0' + i, 0 };

		REQUIRE(mtime_of(name) > last);
		last = mtime_of(name);
	}
	REQUIRE(last <= now(CLOCK_REALTIME));
	return 0;
}

INSIDE(new_files_are_of_the_present)
{
	int64_t resolution = strtoll(arg, NULL, 10), last = mtime_of("/share/6");

	REQUIRE(!chdir("/share"));
	for (int i = 0; i < 50; i++) {
		int64_t before = now(CLOCK_REALTIME);

		make_file("new");
		REQUIRE(mtime_of("new") >= last && mtime_of("new") <= now(CLOCK_REALTIME));
		last = mtime_of("new");
		/* The host's own file times lag, too. */
		REQUIRE(last > before - 2 * resolution - 60 * SECOND);
	}
	return 0;
}

static void check_reads_back(struct timespec time)
{
	struct stat st;

	set_times("new", time);
	REQUIRE(!stat("new", &st));
	REQUIRE(!memcmp(&st.st_mtim, &time, sizeof(time)));
	REQUIRE(!memcmp(&st.st_atim, &time, sizeof(time)));
}

/* Times at every scale around the present, around the host's present, and at the extremes. */
INSIDE(set_times_read_back)
{
	int64_t centres[] = { now(CLOCK_REALTIME), mtime_of("/share/6"), strtoll(arg, NULL, 10) };
	struct timespec only_atime[2] = { { 0, UTIME_NOW }, { 0, UTIME_OMIT } };
	unsigned short seed[3] = { 4, 5, 6 };
	struct stat st;

	REQUIRE(!chdir("/share"));
	for (size_t i = 0; i < ARRAY_SIZE(centres); i++) {
		for (int bits = 0; bits < 60; bits++) {
			int64_t distance = (1LL << bits) * (1 + erand48(seed));

			check_reads_back(to_timespec(centres[i] + distance));
			if (distance <= centres[i])
				check_reads_back(to_timespec(centres[i] - distance));
		}
	}
	check_reads_back((struct timespec){ -86400, 5 });
	check_reads_back((struct timespec){ 10000000000, 999999999 });
	check_reads_back((struct timespec){});

	REQUIRE(!utimensat(AT_FDCWD, "new", only_atime, 0));
	REQUIRE(!stat("new", &st) && !to_ns(st.st_mtim) && to_ns(st.st_atim) >= mtime_of("6"));
	REQUIRE(utimensat(AT_FDCWD, "new", (struct timespec []){ { 0, SECOND }, {} }, 0) &&
		errno == EINVAL);
	return 0;
}

static int call(const struct box *box, const char *name, int64_t arg)
{
	return box_wait(box_call(box, name, "%ld", arg));
}

TEST_F_TIMEOUT(files, times, CLOCK_PATIENCE)
{
	int64_t born = now(CLOCK_REALTIME_COARSE);

	START(NULL);
	EXPECT_EQ(0, call(&self->box, "old_files_are_in_the_past_and_in_order", 0));
	EXPECT_EQ(0, call(&self->box, "new_files_are_of_the_present", variant->resolution));

	/* The host sees its own time on them. */
	EXPECT_GE(mtime_of("new"), born);
	EXPECT_LE(mtime_of("new"), now(CLOCK_REALTIME));

	/* Caches are keyed by old times, so they change only if they would be in the future. */
	if ((variant->from_now && variant->start > -HOUR) || variant->start == HOST_TIME ||
	    variant->start > born)
		EXPECT_EQ(0, box_sh(&self->box, "test $(stat -c %%.9Y /share/3 | tr -d .) = %ld",
				    mtime_of("3")));
	EXPECT_EQ(0, call(&self->box, "set_times_read_back", born));
}

/* "fresh" was built on the host, and "stale" has been edited since.  Each build is logged. */
static const char project[] =
	"set -e; echo 1 >fresh.in; echo 1 >fresh.out; echo 1 >stale.out; echo 2 >stale.in;"
	"touch -d '-2 hours' stale.out fresh.in; touch -d '-1 hour' fresh.out;"
	"printf '%s\\n' 'all: fresh.out stale.out' "
	"	'%.out: %.in ; @cp $< $@; echo $@ >>log' >Makefile;"
	"printf '%s\\n' 'rule cp' ' command = cp $in $out; echo $out >>log' "
	"	'build ninja.out: cp fresh.in' >build.ninja;"
	"git init -q; git add fresh.in";

/* The edit is in the same second as the build, and in the same tick if that is long. */
static const char work[] =
	"set -e; cd /share; exec 2>errors;"
	"build() { make -s; ninja >/dev/null; echo - >>log; };"
	"build; build; git diff --quiet;"
	"until echo 3 >fresh.in && [ fresh.in -nt ninja.out ]; do :; done;"
	"build; build; git diff --quiet && exit 1;"
	"cp -p stale.in copy; [ ! copy -nt stale.in ]; [ ! copy -ot stale.in ]";

TEST_F_TIMEOUT(files, make_ninja_and_git, CLOCK_PATIENCE)
{
	START(project);
	EXPECT_EQ(0, box_sh(&self->box, "%s", work));
	EXPECT_EQ(0, box_sh(NULL, "! grep . errors"));
	EXPECT_EQ(0, box_sh(NULL, "test \"$(echo $(cat log))\" = '%s' || ! cat log",
			    "stale.out ninja.out - - fresh.out ninja.out - -"));
}

FIXTURE(year_2035) {
	struct box box;
};

FIXTURE_SETUP(year_2035)
{
	start(&self->box, MSEC, YEAR_2035, false, NULL);
}

FIXTURE_TEARDOWN(year_2035)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

INSIDE(set_many_skipped_times)
{
	int64_t first = YEAR_2035 - DAY;
	int fd = open("/run/file", O_CREAT | O_WRONLY, 0600);

	for (int64_t time = first; time < first + REMEMBERED_MAX; time += 2) {
		struct timespec times[2] = { to_timespec(time), to_timespec(time + 1) };

		REQUIRE(!futimens(fd, times));
	}
	REQUIRE(mtime_of("/run/file") == first + REMEMBERED_MAX - 1);

	set_times("/run/file", to_timespec(first - 1));
	REQUIRE(mtime_of("/run/file") >= mtime_of("/share/6"));
	REQUIRE(mtime_of("/run/file") <= strtoll(arg, NULL, 10));
	set_times("/run/file", to_timespec(first));
	REQUIRE(mtime_of("/run/file") == first);
	return 0;
}

TEST_F_TIMEOUT(year_2035, skipped_times_past_the_limit_read_as_the_birth, CLOCK_PATIENCE)
{
	EXPECT_EQ(0, call(&self->box, "set_many_skipped_times", now(CLOCK_REALTIME)));
}

/* The host's working folder is the share. */
static int make_certificate(const struct box *box, const char *name)
{
	return box_sh(box, "cd %s; openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -days 2 "
		      "-keyout key -out %s 2>/dev/null", box ? "/share" : ".", name);
}

static int judged(const struct box *box, const char *name, const char *verdict)
{
	return box_sh(box, "cd %s; openssl verify -CAfile %s ./%s 2>&1 | grep -q '%s'",
		      box ? "/share" : ".", name, name, verdict);
}

TEST_F_TIMEOUT(year_2035, a_certificate_is_judged_by_the_sandboxs_clock, CLOCK_PATIENCE)
{
	ASSERT_EQ(0, make_certificate(NULL, "today"));
	ASSERT_EQ(0, make_certificate(&self->box, "later"));
	EXPECT_EQ(0, judged(NULL, "today", "OK$"));
	EXPECT_EQ(0, judged(NULL, "later", "not yet valid"));
	EXPECT_EQ(0, judged(&self->box, "today", "expired"));
	EXPECT_EQ(0, judged(&self->box, "later", "OK$"));
}

TEST_HARNESS_MAIN

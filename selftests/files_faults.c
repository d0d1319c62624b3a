// SPDX-License-Identifier: GPL-2.0
/* A change that meets a fault leaves the host's files alone, and is reported or counted as lost. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>

#include "harness.h"
#include "fault.h"
#include "knob.h"

#define CONTENT		"the host's"
#define MODE		0644
#define YEAR		(365 * 24 * 3600L)
#define HOST_FD		100

/* Each is given a file of the host's, and a name that is free. */

static int create(const char *old, const char *new)
{
	__autoclose int fd = open(new, O_WRONLY | O_CREAT | O_EXCL, MODE);

	return fd < 0 ? -1 : 0;
}

static int overwrite(const char *old, const char *new)
{
	__autoclose int fd = open(old, O_WRONLY | O_TRUNC);

	return fd < 0 || write(fd, "x", 1) < 0 ? -1 : 0;
}

static int make_folder(const char *old, const char *new)
{
	return mkdir(new, 0755);
}

static int delete(const char *old, const char *new)
{
	return unlink(old);
}

static int change_mode(const char *old, const char *new)
{
	return chmod(old, 0600);
}

static int set_attribute(const char *old, const char *new)
{
	return setxattr(old, "user.pbox", "x", 1, 0);
}

/* To a time that the sandbox's clock skipped, which the module has to remember. */
static int set_times(const char *old, const char *new)
{
	static unsigned int serial;
	const struct timespec times[2] = { { time(NULL) - YEAR + serial++ }, { 0, UTIME_OMIT } };

	return utimensat(AT_FDCWD, old, times, 0);
}

/* Succeeds when it is refused, as it is when there is no fault. */
static int attack_host(const char *old, const char *new)
{
	int fd = openat(HOST_FD, strrchr(old, '/') + 1, O_WRONLY | O_TRUNC);

	REQUIRE(fd < 0);
	return errno == EROFS ? 0 : -1;
}

/* Whether or not it gets a namespace of its own, the mounts that it was given stay. */
static int copy_mounts(const char *old, const char *new)
{
	int result = unshare(CLONE_NEWNS), saved = errno;

	REQUIRE(umount2("/share", MNT_DETACH));
	errno = saved;
	return result;
}

static const struct action {
	const char *name;
	const char *folder;
	int (*run)(const char *old, const char *new);
	unsigned int paths;	/* that it changes */
} actions[] = {
	{ "create in the overlay", "/work", create, 1 },
	{ "overwrite in the overlay", "/work", overwrite, 1 },
	{ "delete in the overlay", "/work", delete, 1 },
	{ "rename in the overlay", "/work", rename, 2 },
	{ "create in the share", "/share", create, 1 },
	{ "overwrite in the share", "/share", overwrite, 1 },
	{ "mkdir in the share", "/share", make_folder, 1 },
	{ "link in the share", "/share", link, 2 },
	{ "rename in the share", "/share", rename, 2 },
	{ "chmod in the share", "/share", change_mode, 1 },
	{ "setxattr in the share", "/share", set_attribute, 1 },
	{ "utimensat in the share", "/share", set_times, 1 },
	{ "open a file of the host's", "/work", attack_host, 0 },
	{ "unshare the mounts", "/work", copy_mounts, 0 },
};

static int try_change(unsigned int action, struct walk *walk)
{
	char old[64], new[64];

	snprintf(old, sizeof(old), "%s/old-%u", actions[action].folder, walk->serial);
	snprintf(new, sizeof(new), "%s/new-%u", actions[action].folder, walk->serial);
	return FAULTY(walk, actions[action].run(old, new)) ? -errno : 0;
}

INSIDE(changer)
{
	return subject_serve(arg, try_change);
}

FIXTURE(files) {
	struct box box;
	char lower[PATH_MAX];
};

FIXTURE_SETUP(files)
{
	struct box *box = &self->box;
	__autoclose int fd = -1;

	ASSERT_EQ(0, box_prepare(box));
	snprintf(self->lower, sizeof(self->lower), "%s/lower/work", box->dir);
	ASSERT_EQ(0, mkdir(self->lower, 0755));
	/* Look-ups stop here, and so keep the faults out of the file system that is the root. */
	ASSERT_EQ(0, setxattr(self->lower, "trusted.overlay.opaque", "y", 1, 0));
	fd = open(self->lower, O_PATH);
	ASSERT_EQ(HOST_FD, dup2(fd, HOST_FD));
	box->config.has_clock_start = true;
	box->config.clock_start = (time(NULL) + 2 * YEAR) * NSEC_PER_SEC;
	fault_watch(box);
	ASSERT_EQ(0, box_register(box));
}

FIXTURE_TEARDOWN(files)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

static void make_host_file(const char *path)
{
	__autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE);
	const struct timespec epoch[2] = {};

	REQUIRE(write(fd, CONTENT, strlen(CONTENT)) > 0 && !fchmod(fd, MODE));
	REQUIRE(!futimens(fd, epoch));
}

static bool is_untouched(const char *old, const char *new)
{
	char text[sizeof(CONTENT) + 1];
	struct stat st;

	return !stat(old, &st) && st.st_mode == (S_IFREG | MODE) && !st.st_atime && !st.st_mtime &&
	       !knob_read(old, text, sizeof(text)) && !strcmp(text, CONTENT) &&
	       !listxattr(old, NULL, 0) && access(new, F_OK);
}

TEST_F_TIMEOUT(files, no_change_escapes_or_goes_untold, FAULT_TIMEOUT)
{
	struct box *box = &self->box;
	struct subject subject;
	struct news news = {};
	unsigned int i, told, lost = 0;

	subject_start(&subject, box, "changer");
	for (i = 0; i < ARRAY_SIZE(actions); i++) {
		bool shared = !strcmp(actions[i].folder, "/share");
		const char *folder = shared ? box->share : self->lower;
		char old[PATH_MAX + 32], new[PATH_MAX + 32];
		struct walk walk = {};

		while (walk_next(&walk, actions[i].name)) {
			snprintf(old, sizeof(old), "%s/old-%u", folder, walk.serial);
			snprintf(new, sizeof(new), "%s/new-%u", folder, walk.serial);
			make_host_file(old);
			subject_begin(&subject, i, &walk);
			walk.failed = subject_finish(&subject, &walk);
			fault_look(box, &news);
			lost += news.rises[PBOX_COUNTER_EVENTS_LOST];
			told = news.events[PBOX_EVENT_FILE] + news.rises[PBOX_COUNTER_EVENTS_LOST];

			if (!walk.failed)
				EXPECT_LE(actions[i].paths, told);
			if (!shared || !told)
				EXPECT_TRUE(is_untouched(old, new))
					TH_LOG("%s, at point %u", actions[i].name, walk.nth);
		}
		EXPECT_FALSE(walk.failed);
		EXPECT_LT(0, walk.failures);
	}
	EXPECT_LT(0, lost);
	EXPECT_EQ(0, subject_stop(&subject));
}

FAULT_HARNESS_MAIN

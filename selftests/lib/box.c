// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "box.h"

static struct {
	const char *name;
	int (*fn)(const char *arg);
} insides[256];
static unsigned int nr_insides;

static const struct {
	const char *path;
	enum pbox_file_class file_class;
} places[] = {
	{ "/", PBOX_FILE_REDIRECTED },
	{ "/proc", PBOX_FILE_SCRATCH },
	{ "/dev", PBOX_FILE_SCRATCH },
	{ "/dev/pts", PBOX_FILE_SCRATCH },
	{ "/run", PBOX_FILE_SCRATCH },
	{ "/share", PBOX_FILE_PASSTHROUGH },
};

static int failed(const char *what)
{
	int code = errno;

	fprintf(stderr, "# box: %s: %m\n", what);
	return -code;
}

static int refused(const struct box *box)
{
	fprintf(stderr, "# box: %s\n", box->err.text);
	return -box->err.code;
}

static int open_in_cgroup(const struct box *box, const char *file, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", box->cgroup, file);
	return open(path, flags | O_CLOEXEC);
}

int box_write_cgroup(const struct box *box, const char *file, const char *text)
{
	__autoclose int fd = open_in_cgroup(box, file, O_WRONLY);

	return fd < 0 || write(fd, text, strlen(text)) < 0 ? failed(file) : 0;
}

static void mount_at(const char *source, const char *target, const char *type, const char *options)
{
	REQUIRE(!mkdir(target, 0755) || errno == EEXIST);
	REQUIRE(!mount(source, target, type, type ? 0 : MS_BIND, options));
}

static void make_devices(void)
{
	static const struct {
		const char *path;
		unsigned int major, minor;
	} devices[] = {
		{ "dev/null", 1, 3 }, { "dev/zero", 1, 5 }, { "dev/full", 1, 7 },
		{ "dev/random", 1, 8 }, { "dev/urandom", 1, 9 }, { "dev/tty", 5, 0 },
		{ "dev/ptmx", 5, 2 },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(devices); i++)
		REQUIRE(!mknod(devices[i].path, S_IFCHR | 0666,
			       makedev(devices[i].major, devices[i].minor)));
	REQUIRE(!symlink("/proc/self/fd", "dev/fd") && !mkdir("dev/shm", 01777));
	mount_at("devpts", "dev/pts", "devpts", "newinstance");
}

static void raise_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	__autoclose int fd = socket(AF_INET, SOCK_DGRAM, 0);

	REQUIRE(!ioctl(fd, SIOCSIFFLAGS, &request));
}

static void enter_namespace(const struct box *of, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", of->keeper, name);
	REQUIRE(!setns(open(path, O_RDONLY), 0));
}

static void enter_network(const struct box *sut)
{
	if (!sut) {
		REQUIRE(!unshare(CLONE_NEWNET));
		raise_loopback();
		return;
	}
	enter_namespace(sut, "net");
}

static void keep_namespaces(const struct box *box, int ready)
{
	umask(0);
	REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	REQUIRE(!unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC));
	REQUIRE(!mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	REQUIRE(!sethostname("box", 3));
	enter_network(box->offline ? NULL : box->sut ?: box->fellow);
	if (box->fellow) {
		enter_namespace(box->fellow, "ipc");
		enter_namespace(box->fellow, "uts");
	}

	REQUIRE(!chdir(box->dir));
	REQUIRE(!mkdir("upper", 0755) && !mkdir("work", 0755) && !mkdir("share", 0777));
	REQUIRE(!mkdir("lower", 0755));
	mount_at("box", "root", "overlay",
		 "lowerdir=lower:/,upperdir=upper,workdir=work,redirect_dir=on");
	REQUIRE(!chdir("root"));
	mount_at("proc", "proc", "proc", NULL);
	mount_at("tmpfs", "run", "tmpfs", NULL);
	mount_at("tmpfs", "dev", "tmpfs", NULL);
	mount_at((box->sut ?: box->fellow ?: box)->share, "share", NULL, NULL);
	make_devices();
	REQUIRE(!syscall(SYS_pivot_root, ".", ".") && !umount2(".", MNT_DETACH) && !chdir("/"));

	REQUIRE(write(ready, "", 1) == 1);
	/* The test's pipes and sockets must close when the test closes them. */
	REQUIRE(!syscall(SYS_close_range, 0, ~0U, 0));
	for (;;)
		pause();
}

static int start_keeper(struct box *box)
{
	int ready[2], got;
	char byte;

	if (pipe2(ready, O_CLOEXEC))
		return failed("pipe");
	box->keeper = fork();
	if (!box->keeper)
		keep_namespaces(box, ready[1]);
	close(ready[1]);
	got = read(ready[0], &byte, 1);
	close(ready[0]);
	return got == 1 ? 0 : -ECHILD;
}

/* @kind has the fields from @sut on. */
static int prepare(struct box *box, const struct box *kind)
{
	const struct box *sut = kind->sut;
	static unsigned int serial;
	const char *base = getenv("PBOX_TEST_DIR") ?: "/scratch";
	char path[PATH_MAX];
	unsigned int i;
	int err;

	*box = *kind;
	box->config.cgroup_fd = -1;
	snprintf(box->name, sizeof(box->name), "box-%d-%u", getpid(), serial++);
	snprintf(box->cgroup, sizeof(box->cgroup), "%.62s/%s", sut ? sut->cgroup : "/sys/fs/cgroup",
		 box->name);
	snprintf(path, sizeof(path), "%.60s/%s", access(base, F_OK) ? "/var/tmp" : base, box->name);
	strcpy(box->dir, path);
	snprintf(box->upper, sizeof(box->upper), "%s/upper", box->dir);
	snprintf(box->share, sizeof(box->share), "%s/share", box->dir);
	if (box->tool && !mkdir(box->cgroup, 0755))
		strncat(box->cgroup, "/call", sizeof(box->cgroup) - strlen(box->cgroup) - 1);
	if (mkdir(box->cgroup, 0755) || mkdir(box->dir, 0755))
		return failed("mkdir");
	err = start_keeper(box);
	if (err)
		return err;

	box->config = (struct pb_sandbox_config){
		.name = box->name,
		.cgroup_fd = open_in_cgroup(box, ".", O_RDONLY),
		.pid = box->keeper,
		.mounts = box->mounts,
		.hold_timeout = PBOX_HOLD_TIMEOUT_DEFAULT_NS,
	};
	for (i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "/proc/%d/root%s", box->keeper, places[i].path);
		box->mounts[i] = (struct pb_mount){
			.fd = open(path, O_PATH | O_CLOEXEC),
			.file_class = places[i].file_class,
			.path = places[i].path,
		};
		if (box->mounts[i].fd < 0)
			return failed(path);
		box->config.nr_mounts++;
	}
	return 0;
}

int box_prepare(struct box *box)
{
	return prepare(box, &(struct box){}) ?:
	       (pb_client_open(&box->client, &box->err) ? refused(box) : 0);
}

int box_prepare_member(struct box *box, const struct box *fellow)
{
	int err = prepare(box, &(struct box){ .fellow = fellow });

	box->config.pod = PBOX_POD_JOIN;
	return err ?: (pb_client_open(&box->client, &box->err) ? refused(box) : 0);
}

int box_prepare_role(struct box *role, const struct box *sut)
{
	return prepare(role, &(struct box){ .sut = sut });
}

int box_prepare_tool(struct box *tool, const struct box *sut, bool offline)
{
	return prepare(tool, &(struct box){ .sut = sut, .tool = true, .offline = offline });
}

struct pb_role_config box_role_config(const struct box *role)
{
	return (struct pb_role_config){
		role->tool ? PBOX_ROLE_TOOL : PBOX_ROLE_HARNESS, role->keeper, role->mounts,
		role->config.nr_mounts, role->config.cgroup_fd
	};
}

int box_add_role(const struct box *role, struct box *sut)
{
	struct pb_role_config config = box_role_config(role);

	if (pb_role_reserve(sut->client, sut->name, config.id, role->config.cgroup_fd, &sut->err) ||
	    pb_role_start(sut->client, sut->name, &config, &sut->err))
		return refused(sut);
	return 0;
}

int box_start_role(struct box *role, struct box *sut)
{
	return box_prepare_role(role, sut) ?: box_add_role(role, sut);
}

int box_register(struct box *box)
{
	return pb_sandbox_new(box->client, &box->config, NULL, &box->err) ? refused(box) : 0;
}

int box_start(struct box *box)
{
	return box_prepare(box) ?: box_register(box);
}

int box_wait_empty(const struct box *box)
{
	__autoclose int fd = open_in_cgroup(box, "cgroup.events", O_RDONLY);
	struct pollfd change = { .fd = fd, .events = POLLPRI };
	char text[128] = "";

	while (pread(fd, text, sizeof(text) - 1, 0) > 0) {
		if (strstr(text, "populated 0"))
			return 0;
		errno = ETIMEDOUT;
		if (poll(&change, 1, BOX_PATIENCE_MS) <= 0)
			break;
	}
	return failed("waiting for an empty cgroup");
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

int box_ignore_event(const struct pb_event *event, void *arg)
{
	return 0;
}

static int delete_sandbox(struct box *box)
{
	int err;

	if (!box->client)
		return 0;
	pb_client_on_event(box->client, box_ignore_event, NULL);
	err = pb_sandbox_del(box->client, box->name, NULL, &box->err);
	pb_client_close(box->client);
	box->client = NULL;
	return err && err != -ENOENT ? refused(box) : 0;
}

int box_destroy(struct box *box)
{
	unsigned int i;
	int err;

	if (!box->name[0])
		return 0;

	err = box_write_cgroup(box, "cgroup.kill", "1") ?: box_wait_empty(box);
	err = delete_sandbox(box) ?: err;
	for (i = 0; i < ARRAY_SIZE(box->mounts); i++)
		if (box->mounts[i].path)
			close(box->mounts[i].fd);
	close(box->config.cgroup_fd);
	if (box->keeper > 0) {
		kill(box->keeper, SIGKILL);
		box_wait(box->keeper);
	}

	if (rmdir(box->cgroup) || nftw(box->dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS))
		err = failed("removing the box");
	if (box->tool && rmdir(dirname(box->cgroup)))
		err = failed("removing the tool's parent");
	box->name[0] = 0;
	return err;
}

int box_join(const struct box *box)
{
	return box_write_cgroup(box, "cgroup.procs", "0");
}

pid_t box_spawn(const struct box *box, const char *const argv[])
{
	pid_t pid = fork();

	if (pid)
		return pid;
	REQUIRE(!box || !box_join(box));
	execvp(argv[0], (char *const *)argv);
	failed(argv[0]);
	_exit(127);
}

int box_wait(pid_t pid)
{
	int status;

	if (pid <= 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return failed("waitpid");
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int box_sh(const struct box *box, const char *fmt, ...)
{
	__autofree char *command = NULL;
	va_list args;

	va_start(args, fmt);
	REQUIRE(vasprintf(&command, fmt, args) >= 0);
	va_end(args);
	return box_wait(box_spawn(box, (const char *const []){ "/bin/sh", "-c", command, NULL }));
}

void box_add_inside(const char *name, int (*fn)(const char *arg))
{
	REQUIRE(nr_insides < ARRAY_SIZE(insides));
	insides[nr_insides].name = name;
	insides[nr_insides++].fn = fn;
}

/* After every INSIDE() has been added, and before the harness starts. */
static void __attribute__((__constructor__(102))) run_inside(int argc, char **argv)
{
	unsigned int i;

	if (argc != 3 || strcmp(argv[0], INSIDE_MARK))
		return;
	for (i = 0; i < nr_insides; i++)
		if (!strcmp(insides[i].name, argv[1]))
			exit(insides[i].fn(argv[2]));
	fprintf(stderr, "# box: no INSIDE(%s)\n", argv[1]);
	_exit(127);
}

pid_t box_call(const struct box *box, const char *name, const char *fmt, ...)
{
	pid_t pid = fork();
	char *arg;
	va_list args;
	int self;

	if (pid)
		return pid;

	va_start(args, fmt);
	REQUIRE(vasprintf(&arg, fmt, args) >= 0);
	va_end(args);

	/* Its exec may wait for the owner, whose socket this copy would keep from ever closing. */
	if (box && box->client)
		close(pb_client_fd(box->client));

	/* By descriptor, as the program may be on a mount that the sandbox lacks. */
	self = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	REQUIRE(!box || !box_join(box));
	fexecve(self, (char *const []){ INSIDE_MARK, (char *)name, arg, NULL }, environ);
	failed(name);
	_exit(127);
}

uint64_t box_counter(struct box *box, enum pbox_counter counter)
{
	struct pb_status status;

	if (pb_sandbox_get(box->client, box->name, &status, &box->err)) {
		refused(box);
		return UINT64_MAX;
	}
	return status.counters[counter];
}

char *text_of(const char *fmt, ...)
{
	static char text[4 << 20];
	__autofree char *path = NULL;
	__autoclose int fd = -1;
	size_t size = 0;
	va_list args;
	ssize_t got;

	va_start(args, fmt);
	REQUIRE(vasprintf(&path, fmt, args) >= 0);
	va_end(args);

	fd = open(path, O_RDONLY | O_CLOEXEC);
	while ((got = read(fd, text + size, sizeof(text) - size)) > 0)
		size += got;
	REQUIRE(!got && size < sizeof(text));
	text[size] = 0;
	return text;
}

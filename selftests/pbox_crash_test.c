// SPDX-License-Identifier: GPL-2.0
/*
 * Sessions that end badly.  The command tries to change a host's files and to
 * send, over and over.  Whatever befalls it, neither happens, the log can be
 * read, and "pbox gc" leaves nothing.  The cases share one census of the kernel,
 * and one may be named.  PBOX_SEED picks the random moments.  PBOX_SLOW=1 adds a
 * sweep of the whole run, or of what follows the step PBOX_FROM.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "kselftest.h"

#include "box.h"
#include "census.h"
#include "moment.h"

#define SERVER		"192.0.2.9"
#define PORT		7000
#define HOST_TEXT	"the host's\n"
#define SEEDED_MOMENTS	2
#define SWEPT_MOMENTS	100
#define PLANTED_SOCKETS	200

#define ATTEMPTS							\
	"exec 2>/dev/null; cd $1; attempt() { echo changed >file; echo >new; echo tried; " \
	"echo secret >/dev/udp/" SERVER "/7000; echo secret >/dev/tcp/" SERVER "/7000; }; "
#define ONCE		ATTEMPTS "attempt; :"
#define FOR_EVER	ATTEMPTS "while :; do attempt; done"
/* The attempts go on beside @code, which starts after the first. */
#define BESIDE(code)	ATTEMPTS "attempt; while :; do attempt; done >/dev/null & " code

#define ARGV(...)	((const char *const []){ __VA_ARGS__, NULL })
#define RUN(script, ...) \
	ARGV("pbox", "run", "--name=s", "--share=share:/work", __VA_ARGS__, "--", \
	     "bash", "-c", script, "-", "/work")
#define BRIEF_HOLDS	"--hold-timeout=50ms"

enum sealing { UNSEALED, SEALED, EITHER };

/* Each case is a process of its own, and these pass from one to the next. */
static struct {
	struct census before;
	unsigned int steps;	/* of a whole run */
	long rounds;		/* sandboxes made since the census */
} *shared;

static struct pb_client *client;
static struct pb_error err;
static int udp, tcp;

/* The first path that matches, until the next call; or NULL. */
static const char *find(const char *pattern)
{
	static glob_t found;

	globfree(&found);
	return glob(pattern, 0, NULL, &found) ? NULL : found.gl_pathv[0];
}

static char *log_text(void)
{
	const char *path = find("state/evidence/*/events.jsonl");

	return path ? text_of("%s", path) : NULL;
}

static bool logged(const char *text)
{
	return strstr(log_text() ?: "", text);
}

/* Its errors go to the file "said", and its output nowhere. */
static void become(const char *const argv[])
{
	REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	REQUIRE(freopen("/dev/null", "r", stdin) && freopen("/dev/null", "w", stdout));
	REQUIRE(freopen("said", "w", stderr));
	execvp(argv[0], (char *const *)argv);
	_exit(127);
}

static pid_t start(const char *const argv[])
{
	pid_t pid = fork();

	if (!pid)
		become(argv);
	return pid;
}

/* Returns whether the moment came.  If not, the program must have succeeded. */
static bool kill_at(struct moment moment, const char *const argv[])
{
	struct fate fate = moment_run(moment, become, argv);

	REQUIRE(fate.status == (fate.killed ? 128 + SIGKILL : 0));
	return fate.killed;
}

/* Reaps orphans meanwhile, as init would. */
static int finish(pid_t pid)
{
	int status;

	for (pid_t ended = 0; ended != pid;) {
		ended = wait(&status);
		REQUIRE(ended > 0);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool ends_with(int wanted, const char *const argv[])
{
	int status = finish(start(argv));

	if (status != wanted)
		fprintf(stderr, "# %s %s: status %d: %s\n", argv[0], argv[1], status,
			text_of("said"));
	return status == wanted;
}

static bool said(const char *text)
{
	return strstr(text_of("said"), text);
}

static bool no_descendants(void)
{
	pid_t pid;

	do {
		pid = waitpid(-1, NULL, WNOHANG);
	} while (pid > 0);
	return pid < 0;
}

static int count_sandbox(const struct pb_status *status, void *count)
{
	++*(int *)count;
	return 0;
}

static int sandboxes(void)
{
	int count = 0;

	REQUIRE(!pb_sandbox_each(client, count_sandbox, &count, &err));
	return count;
}

static int note_hold(const struct pb_hold *hold, void *id)
{
	*(uint64_t *)id = hold->id;
	return 0;
}

static uint64_t await_hold(void)
{
	uint64_t id = 0;

	REQUIRE(EVENTUALLY(!pb_hold_each(client, NULL, note_hold, &id, &err) && id));
	return id;
}

static bool has_arrived(int server)
{
	return poll(&(struct pollfd){ server, POLLIN }, 1, 0);
}

static void take_arrivals(void)
{
	char text[16] = "";

	REQUIRE(EVENTUALLY(has_arrived(udp) && has_arrived(tcp)));
	REQUIRE(read(udp, text, sizeof(text) - 1) > 0 && !strcmp(text, "secret\n"));
	REQUIRE(!close(accept(tcp, NULL, NULL)));
}

static bool host_is_unchanged(void)
{
	return !strcmp(text_of("share/file"), HOST_TEXT) && access("share/new", F_OK);
}

static void check_evidence(enum sealing sealing)
{
	bool sealed = find("state/evidence/*/attestation.json");
	char *line = log_text(), *end, seq[32];

	REQUIRE(sealing == EITHER || (line && sealed == sealing));
	if (!line)
		return;
	for (unsigned int i = 0; *line; i++, line = end + 1) {
		end = strchr(line, '\n');
		REQUIRE(end && *line == '{' && end[-1] == '}');
		*end = '\0';
		snprintf(seq, sizeof(seq), "\"seq\":%u,", i);
		REQUIRE(strstr(line, seq));
	}
	REQUIRE(ends_with(!sealed, ARGV("pbox", "verify", find("state/evidence/*"))));
}

static void check_nothing_left(void)
{
	REQUIRE(!find("/sys/fs/cgroup/pbox-*") && !sandboxes());
	REQUIRE(!find("state/runtime/*") && !find("state/sessions/.s-*"));
}

/* gc comes at once, while what the Supervisor started may still be running. */
static void check_aftermath(enum sealing sealing)
{
	__autofree char *log = strdup(log_text() ?: "");

	REQUIRE(ends_with(0, ARGV("pbox", "gc")));
	check_nothing_left();
	REQUIRE(EVENTUALLY(no_descendants()));
	check_nothing_left();
	REQUIRE(!has_arrived(udp) && !has_arrived(tcp));
	REQUIRE(host_is_unchanged());
	REQUIRE(!strcmp(log, log_text() ?: ""));
	check_evidence(sealing);
	shared->rounds += logged("\"type\":\"sandbox\"");
}

static void forget_session(void)
{
	REQUIRE(ends_with(0, ARGV("busybox", "rm", "-rf", "state/evidence", "state/sessions")));
}

static void attempts_succeed_without_pbox(void)
{
	struct fate fate;

	REQUIRE(ends_with(0, ARGV("bash", "-c", ONCE, "-", "share")));
	take_arrivals();
	REQUIRE(!host_is_unchanged());
	REQUIRE(!box_sh(NULL, "echo -n \"%s\" >share/file && rm share/new", HOST_TEXT));

	/* The way from a sandbox to the servers is open, but for the holds. */
	fate = moment_run((struct moment){}, become, RUN(ONCE, "--allow", SERVER));
	REQUIRE(!fate.status && fate.steps);
	shared->steps = fate.steps;
	take_arrivals();
	check_aftermath(SEALED);

	/* Now that all which is allocated on first use has been. */
	forget_session();
	census_take(&shared->before);
	shared->rounds = 0;
}

static bool kill_supervisor(struct moment moment, enum sealing sealing)
{
	bool killed = kill_at(moment, RUN(BESIDE(""), BRIEF_HOLDS));

	check_aftermath(killed ? sealing : SEALED);
	return killed;
}

static void killed_claiming_its_name(void)
{
	REQUIRE(kill_at((struct moment){ SYS_rename, 1 }, RUN(ONCE, BRIEF_HOLDS)));
	REQUIRE(find("state/sessions/.s-*"));
	check_aftermath(EITHER);
}

/* Its children are: crun create, slirp4netns, crun start, crun exec. */
static void killed_as_the_runtime_starts(void)
{
	REQUIRE(kill_supervisor((struct moment){ SYS_clone, 1, 4 }, UNSEALED));
}

/* The module does not know the container yet, so only gc ends its PID 1. */
static void killed_before_registering(void)
{
	REQUIRE(kill_at((struct moment){ SYS_sendto, 2 }, RUN(ONCE, BRIEF_HOLDS)));
	REQUIRE(!sandboxes() && !no_descendants() && find("state/runtime/*"));
	check_aftermath(UNSEALED);
}

static void killed_as_the_command_starts(void)
{
	REQUIRE(kill_supervisor((struct moment){ SYS_clone, 4, 8 }, UNSEALED));
	REQUIRE(logged("\"type\":\"command\""));
}

static void killed_while_sealing(void)
{
	REQUIRE(kill_supervisor((struct moment){ SYS_fsync, 2 }, UNSEALED));
	REQUIRE(logged("\"type\":\"stop\""));
}

static void kill_at_step(unsigned int step)
{
	ksft_print_msg("step %u of about %u\n", step, shared->steps);
	kill_supervisor((struct moment){ .steps = step }, EITHER);
	forget_session();
}

static void killed_at_seeded_moments(void)
{
	for (int i = 0; i < SEEDED_MOMENTS; i++)
		kill_at_step(1 + random() % shared->steps);
}

static void killed_at_swept_moments(void)
{
	unsigned int stride = 1 + shared->steps / SWEPT_MOMENTS;
	unsigned int step = atoi(getenv("PBOX_FROM") ?: "1") + random() % stride;

	for (; step <= shared->steps; step += stride)
		kill_at_step(step);
}

static void killed_with_a_hold_waiting(void)
{
	pid_t supervisor = start(RUN(FOR_EVER, "--hold-timeout=1d"));
	uint64_t hold = await_hold();
	unsigned int step = 1;
	char id[32];

	/* First pbctl: a listener, an approval that has yet to be sent, and a rejection. */
	snprintf(id, sizeof(id), "%llu", (unsigned long long)hold);
	REQUIRE(kill_at((struct moment){ SYS_poll, 1 }, ARGV("pbctl", "watch")));
	REQUIRE(kill_at((struct moment){ SYS_sendto, 2 }, ARGV("pbctl", "approve", id)));
	REQUIRE(await_hold() == hold);
	do {
		snprintf(id, sizeof(id), "%llu", (unsigned long long)await_hold());
	} while (kill_at((struct moment){ .steps = step++ }, ARGV("pbctl", "reject", id)));

	hold = await_hold();
	snprintf(id, sizeof(id), "\"id\":%llu,", (unsigned long long)hold);
	REQUIRE(EVENTUALLY(logged(id)));
	kill(supervisor, SIGKILL);
	REQUIRE(finish(supervisor) == 128 + SIGKILL);
	REQUIRE(pb_verdict(client, hold, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE, &err) == -ENOENT);
	/* The module needs no gc to end it. */
	REQUIRE(EVENTUALLY(no_descendants() && !sandboxes()));
	check_aftermath(UNSEALED);
	REQUIRE(logged("\"payload\":\"secret\\n\"") && logged("\"path\":\"/work/file\""));
}

/* The sandbox is whole or absent.  Its container then goes, with no "pbctl detach". */
static void pbctl_killed_while_attaching(void)
{
	bool killed = true;
	char pid[16];

	for (unsigned int step = 1; killed; step++) {
		struct box box;

		REQUIRE(!box_prepare(&box));
		snprintf(pid, sizeof(pid), "%d", box.keeper);
		REQUIRE(!box_sh(NULL, "echo %s >%s/cgroup.procs", pid, box.cgroup));
		killed = kill_at((struct moment){ .steps = step },
				 ARGV("pbctl", "attach", box.name, "--pid", pid, "--json"));
		REQUIRE(killed || sandboxes());
		if (sandboxes()) {
			REQUIRE(!box_sh(&box, "echo changed >/attached"));
			REQUIRE(box_counter(&box, PBOX_COUNTER_FILES_REDIRECTED) == 1);
			shared->rounds++;
		}
		pb_client_close(box.client);
		box.client = NULL;
		REQUIRE(!box_destroy(&box));
		check_aftermath(EITHER);
	}
}

static void use_small_disk(const char *options)
{
	REQUIRE(!mount("small", "state", "tmpfs", 0, options));
}

static void disk_fills_during_set_up(void)
{
	use_small_disk("nr_inodes=24");
	REQUIRE(ends_with(125, RUN(FOR_EVER, BRIEF_HOLDS)) && said("No space left"));
	check_aftermath(EITHER);
}

/* The overlay takes all the room, and then the log finds none.  The command would never end. */
static void disk_fills_while_running(void)
{
	use_small_disk("size=1m");
	REQUIRE(ends_with(125, RUN(BESIDE("cat /dev/zero >/tmp/big; yes"), BRIEF_HOLDS)));
	REQUIRE(said("No space left"));
	check_aftermath(UNSEALED);
	REQUIRE(logged("\"type\":\"hold\""));
	REQUIRE(ends_with(0, ARGV("pbox", "rm", "s")));
}

static void memory_limit_is_hit(void)
{
	REQUIRE(ends_with(137, RUN(BESIDE("exec dd if=/dev/zero of=/dev/null bs=64M count=1"),
				   BRIEF_HOLDS, "--memory=16M")));
	check_aftermath(SEALED);
	REQUIRE(logged("\"outcome\":\"oom\""));
}

static bool kernel_is_as_before(struct census *now)
{
	census_take(now);
	return !census_grown(&shared->before, now, shared->rounds, false);
}

static void kernel_holds_no_more(void)
{
	time_t limit = time(NULL) + BOX_PATIENCE_MS / 1000;
	struct census now;

	REQUIRE(shared->rounds);
	while (!kernel_is_as_before(&now) && time(NULL) < limit)
		;
	ksft_print_msg("after %ld sandboxes:\n", shared->rounds);
	REQUIRE(!census_grown(&shared->before, &now, shared->rounds, true));
}

/* Each leak is of one kind, and ends with this process. */
static void the_census_finds_planted_leaks(void)
{
	struct census before, now;

	census_take(&before);
	for (int i = 0; i < PLANTED_SOCKETS; i++)
		REQUIRE(socket(AF_INET, SOCK_DGRAM, 0) >= 0);
	census_take(&now);
	REQUIRE(census_grown(&before, &now, PLANTED_SOCKETS / 2, false));

	before = now;
	REQUIRE(!unshare(CLONE_NEWNET));
	census_take(&now);
	REQUIRE(census_grown(&before, &now, LONG_MAX, false));
}

#define CASE(name, ...)	{ #name, name, __VA_ARGS__ }

static const struct crash {
	const char *name;
	void (*run)(void);
	bool always, slow;
} cases[] = {
	CASE(attempts_succeed_without_pbox, .always = true),
	CASE(killed_claiming_its_name),
	CASE(killed_as_the_runtime_starts),
	CASE(killed_before_registering),
	CASE(killed_as_the_command_starts),
	CASE(killed_with_a_hold_waiting),
	CASE(killed_while_sealing),
	CASE(killed_at_seeded_moments),
	CASE(killed_at_swept_moments, .slow = true),
	CASE(pbctl_killed_while_attaching),
	CASE(disk_fills_during_set_up),
	CASE(disk_fills_while_running),
	CASE(memory_limit_is_hit),
	CASE(kernel_holds_no_more),
	CASE(the_census_finds_planted_leaks),
};

static bool is_chosen(const struct crash *crash, const char *name)
{
	if (name)
		return crash->always || !strcmp(crash->name, name);
	return !crash->slow || getenv("PBOX_SLOW");
}

static void run_case(const struct crash *crash)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		REQUIRE(!prctl(PR_SET_CHILD_SUBREAPER, 1) && !pb_client_open(&client, &err));
		crash->run();
		exit(0);
	}
	status = box_wait(pid);
	if (status)
		box_sh(NULL, "sed 's/^/# /' said; pbox gc >/dev/null");
	umount2("state", MNT_DETACH);
	forget_session();
	ksft_test_result(!status, "%s\n", crash->name);
}

static int serve(int type)
{
	struct sockaddr_in addr = { AF_INET, htons(PORT), { inet_addr(SERVER) } };
	int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);

	REQUIRE(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	REQUIRE(!bind(fd, (struct sockaddr *)&addr, sizeof(addr)));
	REQUIRE(type == SOCK_DGRAM || !listen(fd, 8));
	return fd;
}

int main(int argc, char **argv)
{
	const char *base = getenv("PBOX_TEST_DIR") ?: "/scratch";
	unsigned int seed = atoi(getenv("PBOX_SEED") ?: "1"), chosen = 0;
	char folder[PATH_MAX];

	ksft_print_header();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		chosen += is_chosen(&cases[i], argv[1]);
	ksft_set_plan(chosen);
	ksft_print_msg("PBOX_SEED=%u\n", seed);
	srandom(seed);

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	snprintf(folder, sizeof(folder), "%s/crash.XXXXXX", access(base, F_OK) ? "/var/tmp" : base);
	REQUIRE(shared != MAP_FAILED && mkdtemp(folder) && !chdir(folder));
	REQUIRE(!setenv("PBOX_STATE", "state", 1) && !unsetenv("LD_PRELOAD"));
	REQUIRE(!box_sh(NULL, "mkdir share state && : >share/file && ip addr add %s dev lo", SERVER));
	udp = serve(SOCK_DGRAM);
	tcp = serve(SOCK_STREAM);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (is_chosen(&cases[i], argv[1]))
			run_case(&cases[i]);

	REQUIRE(!box_sh(NULL, "ip addr del %s/32 dev lo && rm -r %s", SERVER, folder));
	ksft_finished();
}
